"""Streams a log's lines from a file or a command, in flat memory."""

import gzip
import os
import re
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from io import BufferedIOBase
from pathlib import Path

from sandproof.process import stream_command
from sandproof_schema.errors import SandproofError

MAX_LINE_BYTES = 64 * 1024
_CHUNK_BYTES = 256 * 1024


class LogSource:
    def __init__(self, source: str | list[str], folder: Path, timeout: float) -> None:
        self._source, self._folder, self._timeout = source, folder, timeout
        self._mark: int | None = None
        self._tail = b""

    @property
    def is_marked(self) -> bool:
        """Whether every line that `lines` gives was written after `mark`."""
        return self._mark is not None

    def mark(self) -> None:
        """Notes where a file ends now, so that only later lines are read."""
        if isinstance(self._source, str):
            with (
                suppress(OSError, EOFError, zlib.error, SandproofError),
                _open(self._path(self._source)) as file,
            ):
                end = os.fstat(file.fileno()).st_size
                self._mark, self._tail = end, _bytes_before(file, end)

    def lines(self, since: float) -> Iterator[bytes]:
        """Raises SandproofError. A file that was rotated away after `since` is read first."""
        if isinstance(self._source, list):
            yield from _split(stream_command(self._source, timeout=self._timeout, cwd=self._folder))
            return
        path = self._path(self._source)
        try:
            rotated = _rotated(path, since)
            # Just after a rotation, the new file may not be there yet.
            for part in rotated if rotated and not path.exists() else (*rotated, path):
                yield from _split(self._chunks(part))
        except (OSError, EOFError, zlib.error) as error:
            reason = getattr(error, "strerror", None) or "its compression is damaged"
            raise SandproofError(f"cannot read {path.name}: {reason}") from None

    def _path(self, source: str) -> Path:
        return self._folder / os.path.expanduser(source)

    def _chunks(self, path: Path) -> Iterator[bytes]:
        with _open(path) as file:
            # Known by content, since a rotation may have copied, moved or truncated it.
            if self._mark is not None and self._tail != _bytes_before(file, self._mark):
                file.seek(0)
            yield from iter(partial(file.read, _CHUNK_BYTES), b"")


def _open(path: Path) -> BufferedIOBase:
    if not stat.S_ISREG(path.stat().st_mode):
        raise SandproofError(f"{path.name} is not a regular file")
    return gzip.open(path) if path.suffix == ".gz" else path.open("rb")


def _bytes_before(file: BufferedIOBase, end: int) -> bytes:
    """Leaves the file at `end`."""
    size = min(end, 1024)
    file.seek(end - size)
    return file.read(size)


def _rotated(path: Path, since: float) -> list[Path]:
    pattern = re.compile(re.escape(path.name) + r"[.-]\d[\dT_.-]*(\.gz)?")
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
