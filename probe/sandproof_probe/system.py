"""Small helpers over the operating system that several collectors share."""

import errno
import os

# What a sandbox answers when something is simply not there for it.
NOT_AVAILABLE = frozenset(
    {errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.EPERM, errno.ELOOP, errno.ESRCH}
    | {errno.ENAMETOOLONG, errno.ENXIO, errno.ENODEV}
)


class CannotMeasure(Exception):
    """Its message is recorded, so it must never quote what was read."""


def errno_name(error: OSError) -> str:
    return errno.errorcode.get(error.errno or 0, type(error).__name__)


def read_text(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.read())


def read_if_available(path: str) -> str:
    try:
        return read_text(path)
    except OSError as error:
        if error.errno in NOT_AVAILABLE:
            return ""
        raise


def list_if_available(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError as error:
        if error.errno in NOT_AVAILABLE:
            return []
        raise


def stat_if_available(path: str, *, follow: bool = True) -> os.stat_result | None:
    try:
        return os.stat(path, follow_symlinks=follow)
    except OSError as error:
        if error.errno in NOT_AVAILABLE:
            return None
        raise


def fields_of(path: str) -> dict[str, str]:
    """A /proc file of `Name: value` lines."""
    lines = (line.partition(":") for line in read_if_available(path).split("\n"))
    return {name: value.strip() for name, _, value in lines}


def read_if_regular(path: str) -> str:
    """The start of a file that the sandbox chose, which might be a FIFO, a device or huge."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK) or not os.path.getsize(path):
        return ""
    with open(path, "rb") as file:
        return os.fsdecode(file.read(64 * 1024)).replace("\0", "")
