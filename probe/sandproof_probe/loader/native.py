"""Loads native modules from the archive, even where every mount is read-only or noexec."""

import os
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from types import ModuleType
from zipfile import BadZipFile, ZipFile

from sandproof_probe.loader.manifest import AbiIndex

# Makes an empty file, and gives its descriptor and its path.
_ScratchFile = Callable[[], AbstractContextManager[tuple[int, str]]]

_FALLBACK_FOLDERS = ("/tmp", "/dev/shm", "/var/tmp", ".")
_MEMFD_SYSCALLS = {"x86_64": 319, "aarch64": 279}
_MFD_CLOEXEC = 1


class NativeImporter:
    """Finds the archive's native modules, and unpacks each only when it is imported."""

    def __init__(self, archive: ZipFile, index: AbiIndex) -> None:
        self._archive = archive
        self._members, self._bundled = index["modules"], index["bundled"]
        self.failure: str | None = None

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._members:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]  # importlib.abc is slow to import.

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        reasons = []
        for place, scratch_file in _scratch_files():
            try:
                with ExitStack() as files:
                    path = self._unpack(spec.name, scratch_file, files)
                    spec.origin, spec.has_location = path, True
                    return ExtensionFileLoader(spec.name, path).create_module(spec)
            except OSError as error:
                reasons.append(f"{place}: {error.strerror or error}")
            except ImportError as error:
                reasons.append(f"{place}: {str(error).removeprefix(f'{spec.origin}: ')}")
            except (BadZipFile, zlib.error):
                reasons.append("the probe file is damaged")
                break
        self.failure = f"no way to load the native module {spec.name} ({'; '.join(reasons)})"
        # Not ImportError: a collector would catch that and carry on without the library.
        raise SystemExit

    def exec_module(self, module: ModuleType) -> None:
        ExtensionFileLoader(module.__name__, "").exec_module(module)

    def _unpack(self, name: str, scratch_file: _ScratchFile, files: ExitStack) -> str:
        def write(member: str, libraries: dict[str, str]) -> str:
            descriptor, path = files.enter_context(scratch_file())
            with self._archive.open(member) as packed, open(descriptor, "wb", closefd=False) as out:
                if libraries:
                    out.write(_relink(packed.read(), libraries))
                else:
                    shutil.copyfileobj(packed, out)
            return path

        paths = {library: write(member, {}) for library, member in self._bundled[name].items()}
        return write(self._members[name], paths)


def _relink(code: bytes, paths: dict[str, str]) -> bytes:
    """Make a module ask for its bundled libraries by path. musl cannot match a preloaded one."""
    for library, path in paths.items():
        old, new = os.fsencode(library) + b"\0", os.fsencode(path) + b"\0"
        if len(new) > len(old):
            raise OSError("its path is too long to replace a library's name")
        code = code.replace(old, new.ljust(len(old), b"\0"))
    return code


def _scratch_files() -> Iterator[tuple[str, _ScratchFile]]:
    yield "memfd", _memory_file
    for folder in dict.fromkeys((os.environ.get("TMPDIR"), *_FALLBACK_FOLDERS)):
        if folder:
            yield folder, partial(_temporary_file, folder)


@contextmanager
def _memory_file() -> Iterator[tuple[int, str]]:
    # Never closed once loaded: dlopen caches by path, and the number would be used again.
    descriptor = memfd_create("sandproof")
    try:
        yield descriptor, f"/proc/self/fd/{descriptor}"
    except BaseException:
        os.close(descriptor)
        raise


@contextmanager
def _temporary_file(folder: str) -> Iterator[tuple[int, str]]:
    # Short, because the path may have to fit where a library's name was.
    path = os.path.join(folder, f".sp{os.urandom(5).hex()}")
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o700)
    try:
        yield descriptor, path
    finally:
        os.close(descriptor)
        os.unlink(path)


def memfd_create(name: str) -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create(name)

    # A Python built against an old libc lacks the function, though the kernel has the call.
    import ctypes

    number = _MEMFD_SYSCALLS.get(os.uname().machine)
    if number is None:
        raise OSError("this Python cannot make one on this processor")
    descriptor: int = ctypes.CDLL(None, use_errno=True).syscall(number, name.encode(), _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor
