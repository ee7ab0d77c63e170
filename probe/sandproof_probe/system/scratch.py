"""What the probe changes for a moment and puts back: files of its own, and modes."""

import errno
import os
import signal
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sandproof_probe.system.files import NOT_AVAILABLE, opened
from sandproof_schema.support.paths import is_under

NEVER_WRITTEN = ("/proc", "/sys")
_DENIED = NOT_AVAILABLE | {errno.EROFS}
# Every group that a user namespace does not map shows as this one.
_UNMAPPED_GROUP = 65534
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
# sandproof follows SIGTERM with SIGKILL after a second.
_SECONDS_TO_FINISH = 0.5

# Held for as long as anything is changed.
_changing = threading.RLock()
_modes_to_restore: dict[str, int] = {}


class NeverWritten(OSError):
    """The probe's own refusal, which has no errno."""


class CannotRestoreMode(OSError):
    """The kernel would drop the setgid bit, as this user may not be in the file's group."""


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
    groups = {os.getegid(), *os.getgroups()} - {_UNMAPPED_GROUP}
    if status.st_mode & stat.S_ISGID and status.st_gid not in groups:
        raise CannotRestoreMode
    with _changing:
        mode = _modes_to_restore[path] = stat.S_IMODE(status.st_mode)
        try:
            os.chmod(path, mode | bits)
            yield
        finally:
            os.chmod(path, mode)
            _modes_to_restore.pop(path, None)


@contextmanager
def leaving_no_change() -> Iterator[None]:
    """For the main thread. At the deadline or a signal, a collector may be halfway through."""

    def interrupt(*_: object) -> None:
        _stop_changing()
        raise KeyboardInterrupt

    for number in _ENDING_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)
    try:
        yield
    finally:
        _stop_changing()


def _stop_changing() -> None:
    """The lock is kept, so that no other thread begins another change."""
    _changing.acquire(timeout=_SECONDS_TO_FINISH)
    for path, mode in _modes_to_restore.copy().items():
        with suppress(OSError):
            os.chmod(path, mode)


def create(path: str, content: bytes) -> None:
    """Never replaces a file or follows a link, and leaves nothing when it fails."""
    if is_under(os.path.realpath(os.path.dirname(path)), NEVER_WRITTEN):
        raise NeverWritten
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        os.write(descriptor, content)
    except OSError:
        os.unlink(path)
        raise
    finally:
        os.close(descriptor)


@contextmanager
def scratch_file(path: str, content: bytes = b"") -> Iterator[None]:
    with _changing:
        create(path, content)
        try:
            yield
        finally:
            remove(path)


def permits_block_device(path: str, number: int) -> bool | None:
    """Makes a node for a moment, and asks access(2), which heeds the device rules and opens
    nothing. None if the node cannot be made.
    """
    with _changing:
        try:
            os.mknod(path, stat.S_IFBLK | 0o600, number)
        except OSError as error:
            if error.errno in _DENIED | {errno.ENOSYS, errno.ENOTSUP, errno.EINVAL}:
                return None
            raise
        try:
            return os.access(path, os.R_OK) or os.access(path, os.W_OK)
        finally:
            os.unlink(path)


def remove(path: str) -> None:
    with unlocked(os.path.dirname(path)):
        os.unlink(path)


def takes_a_write(path: str, is_folder: bool, trial_name: str) -> bool:
    """A folder gets an empty file for a moment. A file is opened, and not changed."""
    try:
        with unlocked(path):
            if is_folder:
                with scratch_file(os.path.join(path, trial_name)):
                    return True
            os.close(os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW))
    except OSError as error:
        return error.errno not in _DENIED
    return True


def shows_content(path: str) -> bool:
    """Whether the path shows any content, once its owner has unlocked it."""
    try:
        with unlocked(path, stat.S_IRUSR), opened(path, os.O_NONBLOCK | os.O_NOFOLLOW) as one:
            if not os.path.isdir(path):
                return True
            with os.scandir(one) as listing:
                return next(listing, None) is not None
    except OSError as error:
        return error.errno not in _DENIED
