"""Trims a Python installation to what the probe needs. It is read here, and never run."""

import io
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.segments import InterpSegment

from sandproof.packaging.targets import PYTHONS, Target
from sandproof_schema.support.errors import UsageError
from sandproof_schema.support.own_python import LINKER, PROGRAM

# A file's path below the installation's prefix, and its content.
Tree = dict[str, bytes]

_LEFT_OUT = re.compile(
    r"(site|dist)-packages|config-|sitecustomize|_sysconfigdata_\w*conda|_?_?test|_ctypes_test|_?xx"
    r"|_?(tkinter|turtle|curses|sqlite|g?dbm|lzma|bz2|zstd|multiprocessing|pyrepl|interp|lsprof)"
    r"|ensurepip|idlelib|lib2to3|distutils|pydoc|doctest|unittest|venv|wsgiref|xml|compression/zstd"
    r"|_codecs_|_multibyte|encodings/(cp(?!437)|mac|iso|euc|koi|gb|big5|shift)|_pydecimal|_uuid"
    r"|_elementtree|pyexpat|readline|nis\.|_crypt|(oss)?audio|_asyncio|_remote_debugging"
)
# Loaded by name: by the C library, or by the probe's native modules.
_ALSO_NEEDED = (
    *("libnss_dns.so.2", "libnss_files.so.2"),
    *("libgcc_s.so.1", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"),
)
_MACHINES = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64"}
_MODULE = re.compile(r"lib/python3\.\d+/(?:lib-dynload/)?(.*\.(?:py|pyc|so))")
_BYTECODE = re.compile(r"(.*)/__pycache__/([^.]+)\.cpython-\d+\.pyc")


class Interpreter(NamedTuple):
    target: Target
    files: Tree


class _Installed(Mapping[str, bytes]):
    """A prefix on disk, read only as far as it is asked for."""

    def __init__(self, prefix: Path, patterns: Iterable[str]) -> None:
        found = (file for pattern in patterns for file in prefix.glob(pattern) if file.is_file())
        # Its bytecode may be stale.
        self._files = {
            file.relative_to(prefix).as_posix(): file for file in found if file.suffix != ".pyc"
        }

    def __getitem__(self, name: str) -> bytes:
        return self._files[name].read_bytes()

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


def installed_in(prefix: Path) -> Interpreter:
    """`prefix` has bin/python3.X, lib/python3.X and any shared libraries in lib."""
    try:
        return trimmed(_Installed(prefix, ("bin/python3*", "lib/*.so*", "lib/python3.*/**/*")))
    except OSError as error:
        reason = f"cannot be read: {error.filename}: {error.strerror}"
    except (ELFError, KeyError, ValueError, OverflowError):
        reason = "has no bin/python3 for Linux on x86_64 or aarch64"
    except UsageError as error:
        reason = str(error)
    raise UsageError(f"--interpreter: {prefix} {reason}")


def trimmed(whole: Mapping[str, bytes]) -> Interpreter:
    # A virtual environment has the folder too, but not the library.
    versions = [one for one in PYTHONS if f"lib/python{one}/os.py" in whole]
    if len(versions) != 1:
        raise UsageError(f"must hold one standard library, lib/python{PYTHONS[0]} to {PYTHONS[-1]}")
    library = f"lib/python{versions[0]}/"
    if not (program := whole.get(f"bin/python{versions[0]}") or whole.get("bin/python3")):
        raise UsageError("has no usable bin/python3")
    elf = ELFFile(io.BytesIO(program))
    arch = _MACHINES[elf["e_machine"]]
    named = [one.get_interp_name() for one in elf.iter_segments() if isinstance(one, InterpSegment)]
    if not named:
        raise UsageError("holds a static Python, which cannot load native modules")
    linker = f"lib/{posixpath.basename(named[0])}"

    files = {PROGRAM: program, **_modules(whole, library)}
    wanted = [*filter(is_native, files), *(f"lib/{name}" for name in _ALSO_NEEDED)]
    everything = {name: whole[name] for name in whole if re.fullmatch(r"lib/[^/]+", name)} | files
    files |= {name: everything[name] for name in with_libraries(wanted, everything)}
    # Under one name on every processor. A library that asks for it finds it loaded already.
    files.pop(linker, None)
    if linker in whole:
        files[LINKER] = whole[linker]
    files = {name: _stripped(data) if is_native(name) else data for name, data in files.items()}
    return Interpreter(Target(versions[0], arch, "musl" if "musl" in linker else "glibc"), files)


def is_native(name: str) -> bool:
    return not name.endswith((".py", ".pyc"))


def with_libraries(names: Iterable[str], files: Tree) -> set[str]:
    """Those of `names` that are in `files`, and all there that they are linked to."""
    found, wanted = set(), list(names)
    while wanted:
        if (name := wanted.pop()) in files and name not in found:
            found.add(name)
            for segment in ELFFile(io.BytesIO(files[name])).iter_segments("PT_DYNAMIC"):
                assert isinstance(segment, DynamicSegment)
                wanted += (f"lib/{vars(tag)['needed']}" for tag in segment.iter_tags("DT_NEEDED"))
    return found


def _modules(whole: Mapping[str, bytes], library: str) -> Tree:
    """Where there is bytecode, it takes the place of the source."""
    kept: dict[str, str] = {}
    for name in sorted(whole, key=lambda one: one.endswith(".pyc")):
        module = name.startswith(library) and "__pycache__" not in name and _MODULE.fullmatch(name)
        compiled = _BYTECODE.fullmatch(name)
        if compiled and kept.pop(f"{compiled[1]}/{compiled[2]}.py", None):
            kept[f"{compiled[1]}/{compiled[2]}.pyc"] = name
        elif module and not _LEFT_OUT.match(module[1]):
            kept[name] = name
    return {name: whole[source] for name, source in kept.items()}


def _stripped(code: bytes) -> bytes:
    """Only what is loaded: debugging symbols are most of a file, and come after that."""
    segments = ELFFile(io.BytesIO(code)).iter_segments()
    kept = bytearray(code[: max(one["p_offset"] + one["p_filesz"] for one in segments)])
    # The header's fields for the table of sections, which is cut off.
    kept[0x28:0x30], kept[0x3C:0x40] = bytes(8), bytes(4)
    return bytes(kept)
