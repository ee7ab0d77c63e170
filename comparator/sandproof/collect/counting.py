"""Reads a sandbox's count of arrivals again and again: over one exec, where the prefix allows."""

from collections.abc import Callable
from queue import SimpleQueue

from sandproof.evidence import parsing
from sandproof.support.background import in_background
from sandproof.transport import Answering, Reply
from sandproof_schema.documents.count import Count


class CannotCount(Exception):
    pass


class Counter:
    def __init__(
        self, send: Callable[[Answering | None], Reply], *, can_answer: bool, fleeting: bool
    ) -> None:
        """`fleeting` says that each exec is a fresh sandbox."""
        self._send, self._can_answer, self._fleeting = send, can_answer, fleeting
        self._heard: SimpleQueue[bytes | Reply | Exception] = SimpleQueue()
        self._answers: SimpleQueue[bytes] = SimpleQueue()
        self._is_waiting = self._has_started = False

    def count(self) -> Count:
        """Raises CannotCount."""
        if self._is_waiting:
            self._answers.put(b"again")
            if isinstance(heard := self._hear(), bytes):
                return _count_in(Reply(heard))
            # Its input had ended, so its last count may be from before the connections.
            self._can_answer = False
        if self._fleeting and self._has_started:
            raise CannotCount("each exec is a fresh sandbox, and none stayed open to be asked")
        self._has_started = True
        if not self._can_answer:
            return _count_in(self._send(None))
        in_background(self._converse)
        heard = self._hear()
        return _count_in(Reply(heard) if isinstance(heard, bytes) else heard)

    def close(self) -> None:
        while self._is_waiting:
            self._answers.put(b"")
            self._hear()

    def _converse(self) -> None:
        def answer(count: bytes) -> bytes:
            self._heard.put(count)
            return self._answers.get()

        try:
            self._heard.put(self._send(answer))
        except Exception as error:
            self._heard.put(error)

    def _hear(self) -> bytes | Reply:
        self._is_waiting = False
        heard = in_background(self._heard.get)()
        if isinstance(heard, Exception):
            raise heard
        self._is_waiting = isinstance(heard, bytes)
        return heard


def _count_in(reply: Reply) -> Count:
    try:
        count = parsing.parse(reply.stdout, Count)
    except parsing.BadDocument as error:
        raise CannotCount(reply.failure or f"the probe's output {error}") from None
    if count.failure:
        raise CannotCount(count.failure)
    return count
