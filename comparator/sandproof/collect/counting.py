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
        """`fleeting` says that each exec may be a fresh sandbox."""
        self._send, self._can_answer, self._fleeting = send, can_answer, fleeting
        self._heard: SimpleQueue[bytes | Reply | Exception] = SimpleQueue()
        self._answers: SimpleQueue[bytes] = SimpleQueue()
        self._is_waiting = False
        self._last: Count | None = None

    def count(self) -> Count:
        """Raises CannotCount."""
        if self._is_waiting:
            self._answers.put(b"again")
            if isinstance(heard := self._hear(), bytes):
                self._last = _count_in(Reply(heard))
                return self._last
            # Its input had ended, so its last count may be from before the connections.
            self._can_answer = False
        last, self._last = self._last, _count_in(self._start())
        if last and self._fleeting and not last.before < last.after <= self._last.before:
            raise CannotCount("each exec is a fresh sandbox, and none stayed open to be asked")
        return self._last

    def close(self) -> None:
        while self._is_waiting:
            self._answers.put(b"")
            self._hear()

    def _start(self) -> Reply:
        if not self._can_answer:
            return self._send(None)
        in_background(self._converse)
        return Reply(heard) if isinstance(heard := self._hear(), bytes) else heard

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
