"""Reads and packs a Python installation for a probe to carry. It is never run here."""

import gzip
import io
import re
import tarfile
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.segments import InterpSegment

from sandproof.packaging.launcher import launcher_for
from sandproof.packaging.targets import PYTHONS, Target
from sandproof_schema.support.errors import UsageError

_LEFT_OUT = (
    *("__pycache__", "site-packages", "dist-packages", "sitecustomize.py", "config-*", "*.a"),
    *("test", "tests", "_test*", "ensurepip", "idlelib", "lib2to3", "pydoc_data", "venv"),
    *("tkinter", "_tkinter*", "turtledemo"),
)
_LINKER_NAME = re.compile(r"ld-[\w.-]+")
_MACHINES = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64"}


class Interpreter:
    """A prefix with bin/python3.X, lib/python3.X and any shared libraries in lib."""

    def __init__(self, prefix: Path) -> None:
        self._prefix = prefix
        versions = [v for v in PYTHONS if _is_library(prefix / f"lib/python{v}")]
        if len(versions) != 1:
            raise self._unusable(
                f"must hold one standard library, lib/python{PYTHONS[0]} to {PYTHONS[-1]}"
            )
        self._library = prefix / f"lib/python{versions[0]}"
        self._program = prefix / "bin" / self._library.name
        if not self._program.exists():
            self._program = prefix / "bin/python3"
        arch, self._linker = self._read_program()
        self.target = Target(versions[0], arch, "musl" if "musl" in self._linker else "glibc")

    def launcher(self) -> bytes:
        """The script and the packed installation."""
        packed = io.BytesIO()
        try:
            with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as tar:
                _add(tar, "bin/python3", self._program.resolve())
                for file in (*self._shared_libraries(), *_files_below(self._library)):
                    _add(tar, file.relative_to(self._prefix).as_posix(), file)
        except OSError as error:
            raise self._unusable(f"cannot be read: {error.filename}: {error.strerror}") from None
        carried = (self._prefix / "lib" / self._linker).is_file()
        compressed = gzip.compress(packed.getvalue(), compresslevel=6, mtime=0)
        return launcher_for(compressed, self._linker if carried else "")

    def _shared_libraries(self) -> list[Path]:
        return sorted(file for file in self._library.parent.glob("*.so*") if file.is_file())

    def _read_program(self) -> tuple[str, str]:
        """Its processor, and the name of its dynamic linker."""
        try:
            elf = ELFFile(io.BytesIO(self._program.read_bytes()))
            arch = _MACHINES[elf["e_machine"]]
            named = [
                one.get_interp_name()
                for one in elf.iter_segments()
                if isinstance(one, InterpSegment)
            ]
        except OSError as error:
            raise self._unusable(f"has no usable bin/python3: {error.strerror}") from None
        except (ELFError, KeyError, ValueError, OverflowError):
            raise self._unusable("has no bin/python3 for Linux on x86_64 or aarch64") from None
        if not named:
            raise self._unusable("holds a static Python, which cannot load native modules")
        if not _LINKER_NAME.fullmatch(linker := Path(named[0]).name):
            raise self._unusable("holds a Python with an unknown dynamic linker")
        return arch, linker

    def _unusable(self, reason: str) -> UsageError:
        return UsageError(f"--interpreter: {self._prefix} {reason}")


def _is_library(folder: Path) -> bool:
    # A virtual environment has the folder too, but not the library.
    return (folder / "os.py").is_file()


def _files_below(folder: Path) -> Iterator[Path]:
    for entry in sorted(folder.iterdir()):
        if any(fnmatchcase(entry.name, pattern) for pattern in _LEFT_OUT):
            continue
        if entry.is_file():
            yield entry
        elif entry.is_dir() and not entry.is_symlink():
            yield from _files_below(entry)


def _add(tar: tarfile.TarFile, name: str, file: Path) -> None:
    # A fresh TarInfo has no owner and no time, which keeps the build reproducible.
    member, real = tarfile.TarInfo(name), file.resolve()
    if file.is_symlink() and real.parent == file.parent.resolve() and ".so" in real.name:
        member.type, member.linkname = tarfile.SYMTYPE, real.name
        tar.addfile(member)
    else:
        content = file.read_bytes()
        member.size, member.mode = len(content), 0o755
        tar.addfile(member, io.BytesIO(content))
