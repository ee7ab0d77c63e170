"""A JSON Lines output: a file that is appended to, or a standard stream."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress

import orjson

from sandproof_schema.errors import UsageError

# Reopening these by name fails when the stream is a socket or another user's pipe.
_STANDARD_STREAMS = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOCTTY


class Channel:
    def __init__(self, path: str) -> None:
        self._path = path
        self._failing = False
        self._mid_line = False
        try:
            if path in _STANDARD_STREAMS:
                self._descriptor = os.dup(_STANDARD_STREAMS[path])
            else:
                self._descriptor = os.open(path, _APPEND, 0o644)
        except OSError as error:
            raise UsageError(f"cannot open {path} for writing: {error.strerror}") from None

    def is_same_file(self, other: "Channel") -> bool:
        return os.path.sameopenfile(self._descriptor, other._descriptor)

    def append(self, record: Mapping[str, object]) -> bool:
        """Hands one line to the kernel, unbuffered, and says whether all of it was taken."""
        try:
            self._write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
        except OSError as error:
            if not self._failing:
                self._failing = True
                tell_operator(f"cannot write to {self._path}: {error.strerror}")
            return False
        self._failing = False
        return True

    def close(self) -> None:
        os.close(self._descriptor)

    def _write(self, line: bytes) -> None:
        # A line that a full disk cut short must not spoil the next one.
        unwritten = b"\n" + line if self._mid_line else line
        while unwritten:
            count = os.write(self._descriptor, unwritten)
            self._mid_line = not unwritten[:count].endswith(b"\n")
            unwritten = unwritten[count:]


def tell_operator(message: str) -> None:
    # Standard error may be on the very disk that is full.
    with suppress(OSError):
        print(f"sandproof broker: {message}", file=sys.stderr, flush=True)
