"""A hash-chained JSON Lines output: a file that is appended to, or a standard stream."""

import fcntl
import os
import stat
from collections.abc import Mapping
from contextlib import suppress

from sandproof_broker.notices import tell_operator
from sandproof_broker.records import chain
from sandproof_schema.errors import UsageError

# Reopening these by name fails when the stream is a socket or another user's pipe.
_STANDARD_STREAMS = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOCTTY
_TAIL_BYTES = 16 * 1024


class Channel:
    def __init__(self, path: str, *, sync: bool = False) -> None:
        self._path, self._flags = path, _APPEND | (os.O_DSYNC if sync else 0)
        self._failing = self._mid_line = False
        self._last = chain.Link()
        self._head: int | None = None
        try:
            stream = _STANDARD_STREAMS.get(path)
            self._descriptor = os.dup(stream) if stream else os.open(path, self._flags, 0o644)
            self._opened = os.fstat(self._descriptor)
            self._is_file = not stream and stat.S_ISREG(self._opened.st_mode)
            if self._is_file:
                self._resume()
        except BlockingIOError:
            raise UsageError(f"{path} is in use: each log needs a file of its own") from None
        except OSError as error:
            raise UsageError(f"cannot open {path} for writing: {error.strerror}") from None

    def is_same_file(self, other: "Channel") -> bool:
        return os.path.sameopenfile(self._descriptor, other._descriptor)

    def append(self, record: Mapping[str, object]) -> bool:
        """Hands one line to the kernel, unbuffered, and says whether all of it was taken."""
        try:
            size = self._follow_rotation() if self._is_file else None
            line, link = chain.chained(record, self._last, opens_file=size == 0)
            self._write(line, size)
        except OSError as error:
            if not self._failing:
                self._failing = True
                tell_operator(f"cannot write to {self._path}: {error.strerror}")
            return False
        self._failing, self._last = False, link
        self._note_head()
        return True

    def reopen(self) -> None:
        """Raises OSError, and then keeps the old file."""
        if self._is_file:
            descriptor = os.open(self._path, self._flags, 0o644)
            os.close(self._descriptor)
            self._descriptor, self._opened = descriptor, os.fstat(descriptor)

    def close(self) -> None:
        os.close(self._descriptor)
        if self._head is not None:
            os.close(self._head)

    def _resume(self) -> None:
        with open(self._path, "rb") as file:
            file.seek(max(self._opened.st_size - _TAIL_BYTES, 0))
            tail = file.read()
        self._mid_line = bool(tail) and not tail.endswith(b"\n")
        links = [line.link for line in map(chain.read_line, tail.splitlines()) if line]
        try:
            self._head = os.open(self._path + chain.HEAD_SUFFIX, os.O_RDWR | os.O_CREAT, 0o644)
        except OSError as error:
            tell_operator(f"a cut end of {self._path} will not show: {error.strerror}")
        else:
            fcntl.flock(self._head, fcntl.LOCK_EX | fcntl.LOCK_NB)
            links += filter(None, [chain.read_head(os.read(self._head, 256))])
        # If the log was rotated or cut meanwhile, the head is ahead of it.
        self._last = max(links, default=self._last)
        self._note_head()

    def _note_head(self) -> None:
        if self._head is not None:
            with suppress(OSError):
                os.pwrite(self._head, self._last.as_head(), 0)

    def _follow_rotation(self) -> int:
        """The size of the file that the next line goes to."""
        with suppress(OSError):
            named = os.stat(self._path)
            if os.path.samestat(named, self._opened):
                return named.st_size
            self.reopen()
        if os.fstat(self._descriptor).st_nlink == 0:
            self.reopen()
        return os.fstat(self._descriptor).st_size

    def _write(self, line: bytes, size: int | None) -> None:
        # A line that was cut short must not spoil the next one.
        unwritten = b"\n" + line if self._mid_line else line
        was_mid_line = self._mid_line
        try:
            while unwritten:
                count = os.write(self._descriptor, unwritten)
                self._mid_line = not unwritten[:count].endswith(b"\n")
                unwritten = unwritten[count:]
        except OSError:
            if size is not None:
                with suppress(OSError):
                    os.ftruncate(self._descriptor, size)
                    self._mid_line = was_mid_line
            raise
