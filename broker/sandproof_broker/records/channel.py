"""A hash-chained JSON Lines output: a file that is appended to, or a standard stream."""

import fcntl
import os
import stat
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from sandproof_broker.notices import tell_operator
from sandproof_broker.records import chain, head
from sandproof_broker.records.resumption import resume
from sandproof_schema.support.errors import UsageError

# Reopening these by name fails when the stream is a socket or another user's pipe.
_STANDARD_STREAMS = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOCTTY
# A log tells who asked for what. The group may read it, and its head, to ship or verify it.
_MODE = 0o640


class Channel:
    def __init__(self, path: str, *, sync: bool = False, key: bytes | None = None) -> None:
        self._path, self._sync, self.key = path, os.O_DSYNC if sync else 0, key
        self._failing = self._mid_line = False
        self._head: int | None = None
        self.last, self.debt = chain.Link(), head.Debt()
        # Whether the service that last wrote here stopped uncleanly, and its last record.
        self.was_interrupted = False
        self.inherited: chain.Line | None = None
        try:
            stream = _STANDARD_STREAMS.get(path)
            self._descriptor = os.dup(stream) if stream else self._open()
            self._opened = os.fstat(self._descriptor)
            self.file = Path(path) if not stream and stat.S_ISREG(self._opened.st_mode) else None
            with ExitStack() as on_failure:
                on_failure.callback(self._release)
                if self.file:
                    self._resume(self.file)
                on_failure.pop_all()
        except BlockingIOError:
            raise UsageError(f"{path} is in use: each log needs a file of its own") from None
        except OSError as error:
            name = error.filename or path
            raise UsageError(f"cannot open {name} for writing: {error.strerror}") from None

    def is_same_file(self, other: "Channel") -> bool:
        return os.path.sameopenfile(self._descriptor, other._descriptor)

    def append(self, record: Mapping[str, object]) -> bool:
        """Hands one line to the kernel, unbuffered, and says whether all of it was taken."""
        try:
            size = self._follow_rotation() if self.file else None
            line, link = chain.chained(record, self.last, opens_file=size == 0, key=self.key)
            self._write(line, size)
        except OSError as error:
            if not self._failing:
                self._failing = True
                tell_operator(f"cannot write to {self._path}: {error.strerror}")
            return False
        self._failing, self.last = False, link
        self._note_head(self.debt)
        return True

    def owe(self, debt: head.Debt) -> None:
        """Notes the debt in the head file, for `verify` and for the next start."""
        self.debt = debt
        self._note_head(debt)

    def reopen(self) -> None:
        """Raises OSError, and then keeps the old file."""
        if self.file:
            descriptor = self._open()
            os.close(self._descriptor)
            self._descriptor, self._opened = descriptor, os.fstat(descriptor)

    def close(self) -> None:
        is_settled = not self.debt.size(self.last)
        if self._head is not None and is_settled and (size := self._note_head(None)):
            with suppress(OSError):
                os.ftruncate(self._head, size)
        self._release()

    def _release(self) -> None:
        os.close(self._descriptor)
        if self._head is not None:
            os.close(self._head)

    def _open(self) -> int:
        return os.open(self._path, _APPEND | self._sync, _MODE)

    def _resume(self, file: Path) -> None:
        name, content = self._path + head.SUFFIX, b""
        had_head = os.path.exists(name)
        try:
            # A head that a power cut left behind would look like an old one put back.
            self._head = os.open(name, os.O_RDWR | os.O_CREAT | self._sync, _MODE)
        except OSError as error:
            if self.key:
                raise
            tell_operator(f"cannot open {name}, so `verify` will fail: {error.strerror}")
        else:
            fcntl.flock(self._head, fcntl.LOCK_EX | fcntl.LOCK_NB)
            content = os.read(self._head, head.MAX_BYTES)
        found = head.read(content)
        ending = resume(file, found, self.key, head_is_damaged=bool(content and not found))
        self.last, self.inherited, self._mid_line = ending
        self.was_interrupted = found.debt is not None if found else had_head or self.last.seq > 0
        self.debt = (found and found.debt) or self.debt
        self._note_head(self.debt)

    def _note_head(self, debt: head.Debt | None) -> int:
        """Writes the head file. Gives its size, or 0 if it was not written."""
        if self._head is None:
            return 0
        try:
            return os.pwrite(self._head, head.written(self.last, debt, self.key), 0)
        except OSError:
            return 0

    def _follow_rotation(self) -> int:
        """The size of the file that the next line goes to."""
        try:
            named = os.stat(self._path)
            if os.path.samestat(named, self._opened):
                return named.st_size
            self.reopen()
        except OSError:
            pass  # It was renamed, and there is no new one yet.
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
