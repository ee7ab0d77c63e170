"""Reads files. None is the kernel's word that the task cannot have one; other failures raise."""

import errno
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

T = TypeVar("T")

# What a sandbox answers when something is simply not there for it.
NOT_AVAILABLE = frozenset(
    {errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.EPERM, errno.ELOOP, errno.ESRCH}
    | {errno.ENAMETOOLONG, errno.ENXIO, errno.ENODEV}
)
_SETTINGS_BYTES = 64 * 1024
# The kernel takes 4,095, and the probe may add a name of its own.
_PATH_BYTES = 4000


class CannotMeasure(Exception):
    """Makes an observation Unmeasured. Its message is recorded, so it never quotes a file."""

    def __init__(self, reason: str, cause: OSError | None = None) -> None:
        super().__init__(reason)
        self.errno = errno_name(cause) if cause else None


def errno_name(error: OSError) -> str:
    return errno.errorcode.get(error.errno or 0, type(error).__name__)


def read_text(path: str, most: int = -1) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.read(most))


def is_too_long(path: str) -> bool:
    return len(os.fsencode(path)) > _PATH_BYTES


@contextmanager
def opened(path: str, flags: int, folder: int | None = None) -> Iterator[int]:
    """A descriptor for reading. A path too long for the kernel is opened in parts."""
    rest, descriptor = os.fsencode(path), None
    try:
        while rest:
            end = rest.rfind(b"/", 0, _PATH_BYTES) if len(rest) > _PATH_BYTES else len(rest)
            part, rest, above = rest[:end], rest[end + 1 :], descriptor
            start = folder if above is None else above
            descriptor = os.open(part, os.O_PATH if rest else flags, dir_fd=start)
            if above is not None:
                os.close(above)
        assert descriptor is not None
        yield descriptor
    finally:
        if descriptor is not None:
            os.close(descriptor)


def if_available(read: Callable[[str], T], path: str) -> T | None:
    try:
        return read(path)
    except OSError as error:
        if error.errno in NOT_AVAILABLE:
            return None
        raise


def stat_if_available(path: str, *, follow: bool = True) -> os.stat_result | None:
    return if_available(os.stat if follow else os.lstat, path)


def is_socket(path: str) -> bool:
    with suppress(OSError):
        return stat.S_ISSOCK(os.stat(path).st_mode)
    return False


def available_text(path: str, most: int = -1) -> str:
    """The text that the task can read there, or none."""
    return if_available(lambda one: read_text(one, most), path) or ""


def available_names(folder: str) -> list[str]:
    """The names that the task can learn by listing the folder."""
    return sorted(if_available(os.listdir, folder) or ())


def holds_any(folder: str, names: Iterable[str]) -> bool:
    return any(os.access(f"{folder}/{name}", os.F_OK) for name in names)


def size_of(path: str) -> int:
    """A regular file's size. It is 0 for anything else, which could block if it were opened."""
    status = stat_if_available(path)
    return status.st_size if status and stat.S_ISREG(status.st_mode) else 0


def settings_in(path: str, most: int = _SETTINGS_BYTES) -> str:
    """What a program would get from a file of settings, which may be a FIFO, a device or huge."""
    return available_text(path, most).replace("\0", "") if size_of(path) else ""
