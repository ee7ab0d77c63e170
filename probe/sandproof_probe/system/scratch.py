"""Files that the probe makes and removes again."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager

from sandproof_probe.system.files import NOT_AVAILABLE, opened
from sandproof_schema.support.paths import is_under

NEVER_WRITTEN = ("/proc", "/sys")
_DENIED = NOT_AVAILABLE | {errno.EROFS}


class NeverWritten(OSError):
    """The probe's own refusal, which has no errno."""


class CannotRestoreMode(OSError):
    """The kernel would drop the setgid bit, as this user is not in the file's group."""


def withheld(status: os.stat_result, right: int) -> int:
    """The bits of the mode that this user, as the owner, would have to give itself."""
    needed = right | (stat.S_IXUSR if stat.S_ISDIR(status.st_mode) else 0)
    return needed & ~status.st_mode if status.st_uid == os.geteuid() else 0


@contextmanager
def unlocked(path: str, right: int = stat.S_IWUSR) -> Iterator[None]:
    """Does what an owner can: gives itself the right. The mode is put back at once."""
    status = os.stat(path)
    if not (bits := withheld(status, right)) or os.access(path, bits >> 6):
        yield
        return
    if status.st_mode & stat.S_ISGID and status.st_gid not in (os.getegid(), *os.getgroups()):
        raise CannotRestoreMode
    os.chmod(path, stat.S_IMODE(status.st_mode) | bits)
    try:
        yield
    finally:
        os.chmod(path, stat.S_IMODE(status.st_mode))


def create(path: str, content: bytes) -> None:
    """Never replaces a file or follows a link, and leaves nothing when it fails."""
    if is_under(os.path.realpath(os.path.dirname(path)), NEVER_WRITTEN):
        raise NeverWritten
    with unlocked(os.path.dirname(path)):
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        os.write(descriptor, content)
    except OSError:
        remove(path)
        raise
    finally:
        os.close(descriptor)


@contextmanager
def scratch_file(path: str, content: bytes = b"") -> Iterator[None]:
    create(path, content)
    try:
        yield
    finally:
        remove(path)


def remove(path: str) -> None:
    with unlocked(os.path.dirname(path)):
        os.unlink(path)


def takes_a_write(path: str, is_folder: bool, trial_name: str) -> bool:
    """A folder gets an empty file for a moment. A file is opened, and not changed."""
    try:
        if is_folder:
            with scratch_file(os.path.join(path, trial_name)):
                return True
        with unlocked(path):
            os.close(os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW))
    except OSError as error:
        return error.errno not in _DENIED
    return True


def shows_content(path: str) -> bool:
    """Once its owner has unlocked it."""
    try:
        with unlocked(path, stat.S_IRUSR), opened(path, os.O_NONBLOCK | os.O_NOFOLLOW) as one:
            if not os.path.isdir(path):
                return True
            with os.scandir(one) as listing:
                return next(listing, None) is not None
    except OSError as error:
        return error.errno not in _DENIED
