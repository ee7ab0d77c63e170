"""Answers the questions that a probe puts on stdout while it runs."""

import threading

from sandproof.support.commands import Command, Completed
from sandproof.transport import MAX_OUTPUT_BYTES, Answering
from sandproof_schema.protocols.wire import QUESTION

# Some prefixes start nothing until their input ends, so it is kept open for only so long.
_PATIENCE_SECONDS = 2.0


class Dialogue:
    def __init__(self, command: Command, answer: Answering, start_seconds: float = 0) -> None:
        """`start_seconds` is how much longer the first question may take to come."""
        self._start_seconds = start_seconds
        self._command, self._answer = command, answer
        self._question = bytearray()
        self._is_mid_line = False
        self._timer = threading.Timer(_PATIENCE_SECONDS, command.end_input)

    def finish(self, timeout: float) -> Completed:
        """Its output comes back without the questions. Raises CommandFailed."""
        self._wait_anew(self._start_seconds)
        try:
            return self._command.finish(
                timeout=timeout, max_output=MAX_OUTPUT_BYTES, overhear=self._overhear
            )
        finally:
            self._timer.cancel()
            self._command.end_input()

    def _overhear(self, chunk: bytes) -> bytes:
        kept = bytearray()
        for part in chunk.splitlines(keepends=True):
            line = self._question + part
            self._question = bytearray()
            may_ask = QUESTION.startswith(line[: len(QUESTION)]) and len(line) < MAX_OUTPUT_BYTES
            if self._is_mid_line or not may_ask:
                kept += line
                self._is_mid_line = not line.endswith(b"\n")
                # The probe's document comes last, and a prefix may not exit until its input ends.
                if b"{" in line:
                    self._command.end_input()
            elif line.endswith(b"\n"):
                self._timer.cancel()
                self._command.send(self._answer(bytes(line[len(QUESTION) :])) + b"\n")
                self._wait_anew()
            else:
                self._question = line
        return bytes(kept)

    def _wait_anew(self, longer: float = 0) -> None:
        self._timer = threading.Timer(_PATIENCE_SECONDS + longer, self._command.end_input)
        self._timer.daemon = True
        self._timer.start()
