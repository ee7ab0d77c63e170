"""Holds what a log gave at one moment, so that a log which grows cannot outrun its parsing."""

from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from tempfile import SpooledTemporaryFile

from sandproof.collect.logs.limits import Crowded, Deadline, Unfinished

_IN_MEMORY_BYTES = 4 * 1024 * 1024
_MOST_BYTES = 512 * 1024 * 1024


class Spool:
    """Blocks of lines, to be gone through in either direction until the deadline."""

    def __init__(self, deadline: Deadline) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._deadline, self._edges = deadline, array("Q", [0])

    def fill(self, blocks: Iterable[bytes]) -> None:
        for block in blocks:
            self._deadline.check()
            if (end := self._edges[-1] + len(block)) > _MOST_BYTES:
                raise Crowded
            try:
                self._file.write(block)
                self._file.flush()
            except OSError:
                raise Unfinished("its lines do not fit in TMPDIR. Make room there") from None
            self._edges.append(end)

    def close(self) -> None:
        with suppress(OSError):  # It tries again to write what did not fit.
            self._file.close()

    def __iter__(self) -> Iterator[bytes]:
        return (self._read(start, end) for start, end in pairwise(self._edges))

    def __reversed__(self) -> Iterator[bytes]:
        return (self._read(start, end) for end, start in pairwise(reversed(self._edges)))

    def _read(self, start: int, end: int) -> bytes:
        self._deadline.check()
        self._file.seek(start)
        return self._file.read(end - start)
