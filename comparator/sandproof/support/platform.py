"""Every call that only some operating systems have. The comparator needs none of them."""

import errno
import os
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)
_ACL = "system.posix_acl_access"


def is_linux() -> bool:
    return sys.platform == "linux"


def is_private(status: os.stat_result) -> bool:
    """Whether only this user can write the file. Windows keeps a profile private by other means."""
    if not hasattr(os, "geteuid"):
        return True
    return status.st_uid == os.geteuid() and not status.st_mode & 0o022


def reserve_inode(path: Path, holder: object) -> None:
    """While `holder` lives, no new file gets this one's number. On Windows none would anyway."""
    if os.name == "posix":
        weakref.finalize(holder, os.close, os.open(path, os.O_RDONLY))


@contextmanager
def held_folder(real: Path) -> Iterator[Path]:
    """On Linux, a name for the folder that holds even if a running task swaps it for a link."""
    if not os.path.isdir("/proc/self/fd"):
        yield real
        return
    descriptor = os.open(real, os.O_PATH | os.O_DIRECTORY)
    try:
        if (held := Path(f"/proc/self/fd/{descriptor}")).readlink() != real:
            raise OSError(errno.ELOOP, "its folder has just been replaced")
        yield held
    finally:
        os.close(descriptor)


def inherit_access(descriptor: int, old: Path, status: os.stat_result, most: int) -> None:
    """Opens a private file to those who may use the old one, within the mode `most`."""
    if not hasattr(os, "fchown"):
        return
    # Whoever may read a program may run it, and a file that anyone can write proves nothing.
    mode = (status.st_mode | (status.st_mode & 0o444) >> 2) & most & 0o775
    try:
        os.fchown(descriptor, -1, status.st_gid)
        if hasattr(os, "listxattr"):
            _copy_acl(old, descriptor)
    except OSError:
        # The group's bits would now be another group's.
        mode &= 0o707 | (mode & 0o007) << 3
    with suppress(OSError):  # a file system with no modes
        os.fchmod(descriptor, mode)


def _copy_acl(old: Path, descriptor: int) -> None:
    if _ACL in os.listxattr(old):
        os.setxattr(descriptor, _ACL, os.getxattr(old, _ACL))
    elif _ACL in os.listxattr(descriptor):  # the folder's default
        os.removexattr(descriptor, _ACL)


def wait_when_full(stream: IO[str]) -> None:
    """Node.js hands on a pipe that does not block, and a result can be more than it holds."""
    if hasattr(os, "set_blocking"):
        with suppress(OSError):
            os.set_blocking(stream.fileno(), True)


def stop(process: "subprocess.Popen[bytes]", *, by_force: bool) -> None:
    """With all that it started, where there are process groups."""
    with suppress(ProcessLookupError, PermissionError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL if by_force else signal.SIGTERM)
        elif by_force:
            process.kill()
        else:
            process.terminate()


def discard_later_output(pipe: IO[bytes]) -> None:
    """Gives a daemon's inherited pipe a reader that outlives us, or SIGPIPE would kill it."""
    if not hasattr(signal, "SIGPIPE"):
        return
    with suppress(OSError, ValueError):
        reader = subprocess.Popen(
            ["cat"],
            stdin=pipe,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )
        threading.Thread(target=reader.wait, daemon=True).start()
