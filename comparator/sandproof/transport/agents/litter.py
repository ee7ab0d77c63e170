"""Removes what a session made outside its copy, and nothing that anyone else made or uses."""

import ctypes
import glob
import os
import stat
import struct
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from sandproof_schema.support.mountinfo import MountTable

# statx(2), which alone tells when a file was made.
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, _BTIME_OFFSET = -100, 0x100, 0x800, 80
# Files are stamped by a coarser clock.
_TICK_SECONDS = 0.011


class Litter:
    """A path goes only if it is the agent's, was made during the session, and is empty."""

    def __init__(self) -> None:
        self._since = time.time() - _TICK_SECONDS
        self._paths: set[Path] = set()
        self._pids = {os.getpid()}
        self._absent: set[Path] = set()
        # A file that matches is this session's alone, and goes even if it has content.
        # {pid} stands for the id of any of the session's processes.
        self.patterns: list[str] = []

    def expect(self, paths: Iterable[Path]) -> None:
        """Before the agent starts. These are known to be new on any file system."""
        self._absent |= {one for one in _with_parents(paths) if not os.path.lexists(one)}

    def note(self) -> None:
        """The sandbox's mount points and the agent's sockets, which a killed agent leaves."""
        ours = _mount_points(os.getpid())
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                self._pids.add(process.pid)
                self._paths |= _mount_points(process.pid) - ours
                self._paths |= {Path(str(one.laddr)) for one in process.net_connections("unix")}
        self._paths |= self._own()

    def _own(self) -> set[Path]:
        patterns = {one.replace("{pid}", str(pid)) for one in self.patterns for pid in self._pids}
        return {Path(path) for one in patterns for path in glob.glob(one)}

    def sweep(self) -> None:
        own = self._own()
        new = self._absent | set(filter(self._is_new, _with_parents(self._paths | own)))
        # To remove a mount point would lift another sandbox's protection of that name.
        in_use = {path for pid in _one_of_each_namespace() for path in _mount_points(pid) & new}
        for path in sorted(new, reverse=True):
            with suppress(OSError):
                status = path.lstat()
                if in_use & {path, *path.parents} or path.parent.resolve() != path.parent:
                    continue
                if stat.S_ISDIR(status.st_mode):
                    path.rmdir()
                elif path in own or not status.st_size:
                    path.unlink()

    def _is_new(self, path: Path) -> bool:
        status, statx = ctypes.create_string_buffer(256), getattr(ctypes.CDLL(None), "statx", None)
        name = os.fsencode(path)
        if not statx or statx(_AT_FDCWD, name, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, status):
            return False
        (known,) = struct.unpack_from("I", status)
        seconds, nanoseconds = struct.unpack_from("qI", status, _BTIME_OFFSET)
        return bool(known & _STATX_BTIME and seconds + nanoseconds / 1e9 >= self._since)


def _with_parents(paths: Iterable[Path]) -> set[Path]:
    return {one for path in paths if path.is_absolute() for one in (path, *path.parents)}


def _one_of_each_namespace() -> list[int]:
    pids = {}
    for pid in psutil.pids():
        with suppress(OSError):
            pids[os.readlink(f"/proc/{pid}/ns/mnt")] = pid
    return list(pids.values())


def _mount_points(pid: int) -> set[Path]:
    try:
        table = os.fsdecode(Path(f"/proc/{pid}/mountinfo").read_bytes())
    except OSError:
        return set()
    return {Path(one.point) for one in MountTable(table).entries}
