"""Runs the watcher behind a prefix. It goes in as the probe does, and stays for the run."""

import math
import threading
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import orjson

from sandproof.support.background import in_background
from sandproof.support.commands import Command, CommandFailed, Completed
from sandproof.transport import MAX_OUTPUT_BYTES
from sandproof.transport.choice import Choice
from sandproof.transport.failures import ending_of
from sandproof.transport.prefix import Delivery
from sandproof.transport.probe_file import ProbeFile
from sandproof.transport.ways import Way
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
        # A carried interpreter was made for the sandbox's image, and not for its host.
        self._choice, self._folder = Choice(probe), folder
        self._choice.way = Way.of_python("python3")
        # All that was sent, for when the watcher has to be started in another way.
        request = WatchRequest(format="sandproof.watch-plan", seconds=_IDLE_SECONDS)
        self._sent = [orjson.dumps(request) + b"\n"]
        self._sending = threading.Lock()
        self._command, self._is_fresh = self._start(), True
        self._unread = b""
        self._lines: SimpleQueue[bytes | Completed | CommandFailed] = SimpleQueue()
        self._failure: CommandFailed | None = None
        in_background(self._listen)

    def answer(self, question: dict[str, Any]) -> dict[str, Any]:
        self._send(orjson.dumps(question) + b"\n")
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
        self._send(b"\n")
        self._command.end_input()
        with suppress(Empty):
            if not self._failure:
                self._lines.get(timeout=_PARTING_SECONDS)
        self._command.stop()

    def _send(self, line: bytes) -> None:
        with self._sending:
            self._sent.append(line)
            self._command.send(line)

    def _start(self) -> Command:
        command = Delivery.of(self._prefix, self._choice, self._folder, light=True).start()
        command.send(b"".join(self._sent))
        return command

    def _until_it_ends(self) -> Completed:
        with self._sending:
            self._command = self._command if self._is_fresh else self._start()
            self._is_fresh = False
        return self._command.finish(
            timeout=math.inf, max_output=MAX_OUTPUT_BYTES, overhear=self._overhear
        )

    def _listen(self) -> None:
        try:
            done = self._choice.deliver(self._until_it_ends)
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
