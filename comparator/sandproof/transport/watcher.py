"""Runs the watcher behind a prefix. It goes in as the probe does, and stays for the run."""

import math
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import orjson

from sandproof.support.background import in_background
from sandproof.support.commands import CommandFailed, Completed
from sandproof.transport import MAX_OUTPUT_BYTES
from sandproof.transport.choice import Choice
from sandproof.transport.failures import ending_of
from sandproof.transport.prefix import Delivery
from sandproof.transport.probe_file import ProbeFile
from sandproof_schema.protocols.requests import WatchRequest
from sandproof_schema.protocols.wire import ANSWER

_PARTING_SECONDS = 5.0
# Longer than a run can take between two questions.
_IDLE_SECONDS = 6 * 3600


class RemoteHost:
    """A `Host` in another process. Each method raises CommandFailed."""

    def __init__(
        self, probe: ProbeFile, prefix: Sequence[str], folder: Path, timeout: float
    ) -> None:
        self._prefix, self._timeout = prefix, timeout
        parts = Choice(probe).parts(light=True)
        self._command = Delivery.of(prefix, "python3", folder, *parts).start()
        request = WatchRequest(format="sandproof.watch-plan", seconds=_IDLE_SECONDS)
        self._command.send(orjson.dumps(request) + b"\n")
        self._unread = b""
        self._lines: SimpleQueue[bytes | Completed | CommandFailed] = SimpleQueue()
        self._failure: CommandFailed | None = None
        in_background(self._listen)

    def answer(self, question: dict[str, Any]) -> dict[str, Any]:
        self._command.send(orjson.dumps(question) + b"\n")
        try:
            line = self._failure or self._lines.get(timeout=self._timeout)
        except Empty:
            line = CommandFailed(f"it did not answer within {self._timeout:g} s")
        if isinstance(line, bytes):
            checksum, _, answer = line.removeprefix(ANSWER).rstrip().partition(b" ")
            if checksum == b"%08x" % zlib.crc32(answer):
                return dict(orjson.loads(answer))
            line = CommandFailed("its answer was damaged on the way")
        if isinstance(line, Completed):
            line = CommandFailed(f"it {ending_of(line, self._prefix)}")
        # An answer that came late would be taken for the next one's.
        self._failure = line
        raise line

    def close(self) -> None:
        self._command.send(b"\n")
        self._command.end_input()
        with suppress(Empty):
            if not self._failure:
                self._lines.get(timeout=_PARTING_SECONDS)
        self._command.stop()

    def _listen(self) -> None:
        try:
            done = self._command.finish(
                timeout=math.inf, max_output=MAX_OUTPUT_BYTES, overhear=self._overhear
            )
        except CommandFailed as error:
            self._lines.put(error)
        else:
            self._lines.put(done)

    def _overhear(self, chunk: bytes) -> bytes:
        *lines, self._unread = (self._unread[-MAX_OUTPUT_BYTES:] + chunk).split(b"\n")
        for line in lines:
            if line.startswith(ANSWER):
                self._lines.put(line)
        return b"".join(line + b"\n" for line in lines if not line.startswith(ANSWER))
