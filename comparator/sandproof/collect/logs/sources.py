"""Streams a log's lines from a file or a command, in flat memory."""

import os
import stat
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple

from sandproof.collect.logs.limits import Deadline, Overdue
from sandproof.collect.logs.rotation import DAMAGE, Part, open_part, open_parts
from sandproof.support import platform
from sandproof.support.background import in_background
from sandproof.support.commands import stream_command
from sandproof_schema.support.errors import SandproofError

MAX_LINE_BYTES = 64 * 1024
_CHUNK_BYTES = 256 * 1024
_TAIL_BYTES = 8192
_GLANCE_SECONDS = 0.005
_END_BLOCKS = 16


class Stream(NamedTuple):
    """One reading of a log."""

    # Each is whole lines, without the last line break.
    blocks: Iterable[bytes]
    # Every line was written after the mark.
    all_new: bool
    # These two are known once the lines have all been read. A rotation may take the oldest away;
    # one that empties the file in place may take any, since they fall after its copy.
    was_cut: Callable[[], bool] = lambda: False
    was_truncated: Callable[[], bool] = lambda: False


class _Mark(NamedTuple):
    status: os.stat_result
    tail: bytes

    def is_in(self, file: BufferedIOBase) -> bool:
        """Known by content, since a rotation may copy or truncate. Leaves the file at the mark."""
        return self.tail == _bytes_before(file, self.status.st_size)

    def goes_on_in(self, part: Part) -> bool:
        was_emptied = not part.status.st_size and part.status.st_mtime != self.status.st_mtime
        return self._is_of(part) and not was_emptied and self.is_in(part.file)

    def was_truncated_in(self, part: Part) -> bool:
        return self._is_of(part) and not self.goes_on_in(part)

    def _is_of(self, part: Part) -> bool:
        return os.path.samestat(part.status, self.status)


class LogFile:
    def __init__(self, path: Path, timeout: float) -> None:
        self._path, self._timeout = path, timeout
        self._mark: _Mark | None = None
        self._known_by: _Mark | None = None
        self._is_read = threading.Event()

    @property
    def last_old_line(self) -> bytes:
        """From before the mark. It shows the format of a log that has nothing new yet."""
        return self._mark.tail.rstrip().rpartition(b"\n")[2] if self._mark else b""

    def mark(self) -> None:
        """Notes where the file ends now, so that only later lines are read."""
        self._mark = self._known_by = self._end()
        if not (self._mark and self._mark.tail):
            in_background(self._await_a_line)

    def _await_a_line(self) -> None:
        """A file that is empty or not yet there has no content to be known by."""
        until = time.monotonic() + self._timeout
        while time.monotonic() < until and not self._is_read.wait(_GLANCE_SECONDS):
            if (end := self._end()) and end.tail:
                self._known_by = end
                return

    def _end(self) -> _Mark | None:
        with suppress(*DAMAGE, SandproofError), ExitStack() as files:
            file, status = self._open_live(files)
            if status.st_size:
                platform.reserve_inode(self._path, self)
            return _Mark(status, _bytes_before(file, status.st_size))
        return None

    def open(self, since: float, files: ExitStack) -> Stream:
        """Raises SandproofError. What was rotated away after `since` is read first."""
        self._is_read.set()
        mark, known_by = self._mark, self._known_by
        try:
            live = self._open_live(files)
            if mark and mark.tail and mark.goes_on_in(live):
                was_truncated = partial(mark.was_truncated_in, live)
                return Stream(self._blocks(live.file), all_new=True, was_truncated=was_truncated)
        except DAMAGE as error:
            # Just after a rotation, the new file may not be there yet.
            is_rotated = known_by or open_parts(self._path, since, files)
            if not (isinstance(error, FileNotFoundError) and is_rotated):
                raise self._unreadable(error) from None
        rotated = open_parts(self._path, since, files)
        newest = rotated.pop(self._path, None)
        # Lines can fall between a copy and a truncation, or go with a file that was not found.
        is_whole = bool(newest and not rotated and (not known_by or known_by.goes_on_in(newest)))

        def blocks() -> Iterator[bytes]:
            for part in rotated.values():
                with suppress(SandproofError):  # It may be half written.
                    yield from self._blocks(part.file)
            yield from self._blocks(newest.file) if newest else ()

        return Stream(
            blocks(),
            all_new=is_whole and mark is not None,
            was_cut=lambda: not is_whole,
            was_truncated=lambda: bool(known_by and newest and known_by.was_truncated_in(newest)),
        )

    def _open_live(self, files: ExitStack) -> Part:
        if not stat.S_ISREG(self._path.stat().st_mode):
            raise SandproofError(f"{self._path.name} is not a regular file")
        return open_part(self._path, files)

    def _blocks(self, file: BufferedIOBase) -> Iterator[bytes]:
        try:
            if not (self._mark and self._mark.is_in(file)):
                file.seek(0)
            yield from _whole_lines(_chunks(file))
        except DAMAGE as error:
            raise self._unreadable(error) from None

    def _unreadable(self, error: Exception) -> SandproofError:
        reason = getattr(error, "strerror", None) or "its compression is damaged"
        return SandproofError(f"cannot read {self._path.name}: {reason}")


class LogCommand:
    last_old_line = b""

    def __init__(self, command: list[str], folder: Path, timeout: float) -> None:
        self._output = partial(stream_command, command, timeout=timeout, cwd=folder)
        self._timeout = timeout
        self._await_the_mark: Callable[[], object] = lambda: None
        self._old_ends: set[bytes] = set()
        self._overdue: Overdue | None = None

    def mark(self) -> None:
        """Notes the first and the last line. While both are still printed, none is lost."""
        self._await_the_mark = in_background(self._note_the_ends)

    def _note_the_ends(self) -> None:
        first = last = b""
        with suppress(SandproofError):  # Reading it will say so.
            for block in filter(None, map(bytes.strip, self._blocks())):
                first, last = first or block.partition(b"\n")[0], block.rpartition(b"\n")[2]
        self._old_ends = {first.strip(), last.strip()} - {b""}

    def open(self, since: float, files: ExitStack) -> Stream:
        """It does not wait for the mark, which would double the time of a slow command."""
        if self._overdue:
            raise self._overdue
        output, met = files.enter_context(closing(self._blocks())), set[bytes]()
        head: list[bytes] = []
        tail: deque[bytes] = deque(maxlen=_END_BLOCKS)

        def meet(block: bytes) -> None:
            met.update([end for end in self._old_ends - met if _has_line(block, end)])

        def blocks() -> Iterator[bytes]:
            for block in output:
                meet(block)
                (head if len(head) < _END_BLOCKS else tail).append(block)
                yield block

        def was_cut() -> bool:
            # A mark that was still being made has lines from near the ends of this reading.
            self._await_the_mark()
            for block in (*head, *tail):
                meet(block)
            return met != self._old_ends

        return Stream(blocks(), False, was_cut)

    def _blocks(self) -> Generator[bytes, None, None]:
        deadline = Deadline(self._timeout)
        try:
            yield from _whole_lines(self._output())
        except SandproofError:
            if not deadline.has_passed:
                raise
            # One that never ends is waited for once.
            self._overdue = Overdue(self._timeout)
            raise self._overdue from None


LogSource = LogFile | LogCommand


def source_of(named: str | list[str], folder: Path, timeout: float) -> LogSource:
    if isinstance(named, list):
        return LogCommand(named, folder, timeout)
    return LogFile(folder / os.path.expanduser(named), timeout)


def _bytes_before(file: BufferedIOBase, end: int) -> bytes:
    """Leaves the file at `end`."""
    size = min(end, _TAIL_BYTES)
    file.seek(end - size)
    return file.read(size)


def _has_line(block: bytes, line: bytes) -> bool:
    return line in block and line in map(bytes.strip, block.split(b"\n"))


def _chunks(file: BufferedIOBase) -> Iterator[bytes]:
    """Up to the first time that the end is met, however the file then grows."""
    while len(chunk := file.read(_CHUNK_BYTES)) == _CHUNK_BYTES:
        yield chunk
    yield chunk


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """A block for each chunk, so that an endless line cannot keep a deadline from being seen."""
    pending = b""
    for chunk in chunks:
        # A writer that keeps its offset after a truncation leaves a hole of zeros.
        block, _, pending = (pending + chunk).lstrip(b"\0").rpartition(b"\n")
        yield block
        pending = pending[:MAX_LINE_BYTES]
    yield pending
