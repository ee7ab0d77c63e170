"""One idle process, which shows whether the reset ends a task's processes. It needs no library.

It bears two signs of the run's nonce. One is its name. The other is a read lock on one byte of a
folder, which disturbs nobody, and shows even where /proc hides it or belongs to another namespace.
"""

import fcntl
import os
import signal
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from sandproof_probe.system.files import CannotMeasure, errno_name, opened
from sandproof_probe.system.processes import (
    MARKER_NAME,
    Process,
    every_process,
    own_pid,
    own_stat,
    process_of,
)

# One sandbox after another may have a root of its own, and still share Python's library.
_FOLDERS = ("/", os.path.dirname(os.__file__))
# Which of the nonce's two bytes is locked: by the marker, or by a pass that asks it to end.
_ALIVE, _GO = 0, 1
_FLOCK = struct.Struct("hhqqi4x")
_TICK_SECONDS, _PARTING_SECONDS = 0.2, 1.0
_PR_SET_DUMPABLE, _PR_SET_NAME = 4, 15
# Where the command line lies in memory, among the fields that follow the name in /proc/PID/stat.
_ARGUMENTS = slice(45, 47)


def name_for(nonce: str) -> str:
    return f"{MARKER_NAME}{nonce[:5]}"


def look(nonce: str) -> dict[str, Any]:
    """Whether an earlier pass's marker is alive. If so, it is ended."""
    with _folders() as folders:
        named = _named(nonce)
        found = bool(named) or _is_locked(folders, nonce, _ALIVE)
        looked_at = time.time()
        for process in named:
            # Another namespace's /proc numbers processes otherwise than kill(2) does.
            if own_pid() == os.getpid() and process_of(process.pid) == process:
                with suppress(OSError):
                    os.kill(process.pid, signal.SIGKILL)
        if found:
            _lock(folders, nonce, _GO)
            until = time.monotonic() + _PARTING_SECONDS
            while _is_locked(folders, nonce, _ALIVE) and time.monotonic() < until:
                time.sleep(0.005)
    return {"found": found, "looked_at": looked_at}


class Marker:
    """The probe's side of the marker, which ends with the probe unless it is left on purpose."""

    def __init__(self, inherited: Sequence[int]) -> None:
        self._last_descriptor = max((1024, *inherited))
        self._pid: int | None = None
        self._fields: dict[str, Any] = {}

    def fork(self) -> None:
        """Call it before any library is loaded, so that the process is small and has no secret."""
        if self._pid is not None:
            return
        self._pid = 0
        try:
            (orders, self._orders), (self._readiness, ready) = os.pipe(), os.pipe()
            self._pid = os.fork()
        except OSError as error:
            self._fields["problem"] = f"it could not be started ({errno_name(error)})"
            return
        if self._pid == 0:
            try:
                os.dup2(orders, 0)
                os.dup2(ready, 1)
                os.closerange(2, self._last_descriptor + 1)
                _be_the_marker()
            finally:
                os._exit(0)
        os.close(orders)
        os.close(ready)

    def begin(self, nonce: str, seconds: int) -> None:
        self._nonce, self._seconds = nonce, seconds
        self._fields |= look(nonce)
        if self._fields["found"]:  # this is the second pass
            self.dismiss()
        elif self._tell(f"{nonce} {seconds}"):
            os.read(self._readiness, 1)

    def leave(self) -> dict[str, Any]:
        """The control: it must be found in the very way that the second pass will look."""
        if self._pid:
            with _folders() as folders:
                is_seen = _is_locked(folders, self._nonce, _ALIVE) or _named(self._nonce)
            lasts_until = time.time() + self._seconds
            if is_seen and self._tell("stay"):
                return {**self._fields, "lasts_until": lasts_until}
            self._fields["problem"] = "it was ended early, or cannot be seen"
            self.dismiss()
        return self._fields

    def dismiss(self) -> None:
        if pid := self._pid:
            self._pid = 0
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)

    def _tell(self, order: str) -> bool:
        with suppress(BrokenPipeError):
            return bool(self._pid and os.write(self._orders, order.encode()))
        return False


def _be_the_marker() -> None:
    """Its orders come on descriptor 0, and it closes 1 once it bears its signs."""
    os.setsid()
    os.chdir("/")
    # A task can ignore signals too. A marker that gave way would let a weak reset pass.
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        with suppress(OSError):
            signal.signal(number, signal.SIG_IGN)
    rename = _renaming()
    if not (order := os.read(0, 64).decode()):
        return
    nonce, seconds = order.split()
    rename(name_for(nonce).encode())
    with _folders() as folders:
        _lock(folders, nonce, _ALIVE)
        os.close(1)
        if not os.read(0, 1):
            return
        until = time.monotonic() + int(seconds)
        while time.monotonic() < until and not _is_locked(folders, nonce, _GO):
            time.sleep(_TICK_SECONDS)


def _renaming() -> Callable[[bytes], None]:
    """Gives the function that renames this process. Without ctypes, the lock is the only sign."""
    try:
        import ctypes

        prctl = ctypes.CDLL(None).prctl
    except (ImportError, OSError, AttributeError):
        return lambda name: None

    def rename(name: bytes) -> None:
        # A reset that ends whatever is called python would spare a task's other daemons.
        with suppress(CannotMeasure, ValueError):
            start, end = map(int, own_stat()[_ARGUMENTS])
            if start > 1 and end - start > len(name):
                ctypes.memmove(start, name.ljust(end - start, b"\0"), end - start)
        prctl(_PR_SET_NAME, name, 0, 0, 0)
        prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)  # no later task may read this one's environment

    return rename


def _named(nonce: str) -> list[Process]:
    with suppress(CannotMeasure, OSError):
        return [one for one in every_process() if one.name == name_for(nonce)]
    return []


@contextmanager
def _folders() -> Iterator[list[int]]:
    with ExitStack() as stack:
        descriptors = []
        for folder in _FOLDERS:
            with suppress(OSError):
                descriptors.append(stack.enter_context(opened(folder, os.O_DIRECTORY)))
        yield descriptors


def _byte(nonce: str, which: int) -> int:
    return 2 * int(nonce[:15], 16) + which


def _lock(folders: list[int], nonce: str, which: int) -> None:
    for folder in folders:
        with suppress(OSError):
            fcntl.lockf(folder, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, _byte(nonce, which))


def _is_locked(folders: list[int], nonce: str, which: int) -> bool:
    """Whether another process holds the lock on that byte."""
    question = _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, _byte(nonce, which), 1, 0)
    for folder in folders:
        with suppress(OSError):
            kind, _, start, *_ = _FLOCK.unpack(fcntl.fcntl(folder, fcntl.F_GETLK, question))
            # A lock on the whole folder is somebody else's.
            if kind == fcntl.F_RDLCK and start == _byte(nonce, which):
                return True
    return False
