"""Writing a result so that nobody reads half of it, and no task chooses where it goes."""

import errno
import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sandproof.support import platform
from sandproof_schema.support.errors import UsageError, WriteError

PRIVATE, ORDINARY, PROGRAM = 0o600, 0o666, 0o777
# No sandbox is given these to write in. Any other folder may be some task's, and a link there
# looks the same whoever made it: a task may run as the user, or as root.
_SYSTEM_FOLDERS = frozenset(map(Path, ("/", "/dev", "/proc", "/home", "/var", "/Users")))


def write_atomically(
    path: Path,
    data: bytes,
    *,
    mode: int = PRIVATE,
    aside: Callable[[], Path] | None = None,
) -> None:
    """Replace `path` with `data`, or leave it as it was and raise WriteError.

    The umask applies to a new file's `mode`. One that is replaced is open to nobody new.
    A pipe, a character device or a descriptor such as /dev/stdout is written to in place.
    With `aside`, whatever has that name is moved to where `aside()` says, and passes nothing on.
    """
    try:
        if (descriptor := _descriptor(path)) is not None:
            sys.stdout.flush()
            with open(descriptor, "wb", closefd=False) as stream:
                stream.write(data)
            return
        real = unlinked(path.parent) / path.name if aside else unlinked(path)
        with platform.held_folder(real.parent) as folder:
            _write(folder / real.name, data, mode, aside)
    except OSError as error:
        raise WriteError(f"cannot write {path}: {error.strerror}") from error


def unlinked(path: Path) -> Path:
    """Its real path. Raises UsageError if a link that a task could have made is on the way."""
    if _descriptor(path) is not None:
        return path
    # The user has already walked through those that lead to the current folder.
    walked = Path(os.environ.get("PWD", "/"))
    top, *steps = reversed((path, *path.parents))
    real = Path(os.path.realpath(top))
    # Resolved as it is checked: a second walk would follow a link that a task has made since.
    for step in steps:
        folder, real = real, Path(os.path.normpath(real / step.name))
        if not os.path.islink(real):
            continue
        if folder not in _SYSTEM_FOLDERS and not walked.is_relative_to(step):
            raise UsageError(
                f"cannot write {path}: {step} is a link, which a task could have made; "
                "if it is yours, give the path that it leads to"
            )
        real = Path(os.path.realpath(real))
    return real


def would_replace(path: Path) -> bool:
    return os.path.isfile(path) and _descriptor(path) is None


def _is_systems(link: Path) -> bool:
    return Path(os.path.realpath(link.parent)) in _SYSTEM_FOLDERS


def _descriptor(path: Path) -> int | None:
    """The descriptor that a path such as /dev/stdout names. Its file must not be replaced."""
    if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
        return int(path.name)
    is_alias = os.path.islink(path) and _is_systems(path)
    return _descriptor(path.parent / path.readlink()) if is_alias else None


def _write(path: Path, data: bytes, mode: int, aside: Callable[[], Path] | None) -> None:
    old = None
    with suppress(FileNotFoundError):
        old = None if aside else path.lstat()
    if old is None or stat.S_ISREG(old.st_mode):
        _replace(path, data, mode, old, aside)
    elif stat.S_ISBLK(old.st_mode):
        raise OSError(errno.EINVAL, "it is a disk")
    else:
        with open(os.open(path, os.O_WRONLY | platform.NO_FOLLOW), "wb") as stream:
            stream.write(data)


def _replace(
    path: Path,
    data: bytes,
    mode: int,
    old: os.stat_result | None,
    aside: Callable[[], Path] | None,
) -> None:
    # Not tempfile: its files are 0600, and the umask cannot be read without changing it.
    temporary = path.with_name(f".sandproof-{os.urandom(8).hex()}.tmp")
    try:
        with open(
            temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if old else mode)
        ) as stream:
            if old:
                platform.inherit_access(stream.fileno(), path, old, mode | ORDINARY)
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if aside and os.path.lexists(path):
            path.replace(aside())
        temporary.replace(path)
    except BaseException:
        with suppress(OSError):
            temporary.unlink()
        raise
