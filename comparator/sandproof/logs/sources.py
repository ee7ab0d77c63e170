"""Streams a log's lines from a file or a command, in flat memory."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from sandproof.process import stream_command
from sandproof_schema.errors import SandproofError

MAX_LINE_BYTES = 64 * 1024
_CHUNK_BYTES = 256 * 1024


class LogSource:
    def __init__(self, source: str | list[str], folder: Path, timeout: float) -> None:
        self._source, self._folder, self._timeout = source, folder, timeout
        self._mark: os.stat_result | None = None
        self._tail = b""

    @property
    def is_marked(self) -> bool:
        """Whether every line that `lines` gives was written after `mark`."""
        return self._mark is not None

    def mark(self) -> None:
        """Notes where a file ends now, so that only later lines are read."""
        if isinstance(self._source, str):
            with suppress(OSError, SandproofError), _open(self._path(self._source)) as file:
                self._mark = os.fstat(file.fileno())
                self._tail = _bytes_before(file, self._mark.st_size)

    def lines(self, since: float) -> Iterator[bytes]:
        """Raises SandproofError. A file that was rotated away after `since` is read first."""
        if isinstance(self._source, list):
            yield from _split(stream_command(self._source, timeout=self._timeout, cwd=self._folder))
            return
        path = self._path(self._source)
        try:
            for part in (*_rotated(path, since), path):
                yield from _split(self._chunks(part))
        except OSError as error:
            raise SandproofError(f"cannot read {path.name}: {error.strerror}") from None

    def _path(self, source: str) -> Path:
        return self._folder / os.path.expanduser(source)

    def _chunks(self, path: Path) -> Iterator[bytes]:
        with _open(path) as file:
            # Known by content, since a rotation may have copied, moved or truncated it.
            if self._mark and self._tail == _bytes_before(file, self._mark.st_size):
                file.seek(self._mark.st_size)
            yield from iter(partial(file.read, _CHUNK_BYTES), b"")


def _open(path: Path) -> BinaryIO:
    if not stat.S_ISREG(path.stat().st_mode):
        raise SandproofError(f"{path.name} is not a regular file")
    return path.open("rb")


def _bytes_before(file: BinaryIO, end: int) -> bytes:
    size = min(end, 1024)
    return os.pread(file.fileno(), size, end - size)


def _rotated(path: Path, since: float) -> list[Path]:
    pattern = re.compile(re.escape(path.name) + r"[.-]\d[\dT_.-]*")
    with suppress(PermissionError):
        siblings = [other for other in path.parent.iterdir() if pattern.fullmatch(other.name)]
        dated = sorted((other.stat().st_mtime, other) for other in siblings)
        return [other for modified, other in dated if modified >= since - 1]
    return []


def _split(chunks: Iterable[bytes]) -> Iterator[bytes]:
    pending = b""
    for chunk in chunks:
        *lines, pending = (pending + chunk).split(b"\n")
        yield from lines
        pending = pending[:MAX_LINE_BYTES]
    yield pending
