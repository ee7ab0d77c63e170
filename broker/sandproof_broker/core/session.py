"""One client connection. Each request on it gets one record, before anything is done for it."""

import asyncio
import socket
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from sandproof_broker.core import answers
from sandproof_broker.core.clock import Clock, Timeouts
from sandproof_broker.core.connection_limits import ConnectionLimits
from sandproof_broker.core.listeners import Caller
from sandproof_broker.core.peer import Answer, Peer
from sandproof_broker.core.poller import Pollers
from sandproof_broker.core.principals import Principal, Principals
from sandproof_broker.core.rate_limits import PAUSE_SECONDS, RateLimits
from sandproof_broker.http1.heads import Malformed, Request
from sandproof_broker.http1.inbox import TooLarge
from sandproof_broker.records.journal import Entry, Journal
from sandproof_broker.refusals import Cause, Refusal
from sandproof_schema.support import tags

# Parsed, a head of thousands of empty headers takes many times its size.
MOST_HEADERS = 128
_TAG_HEADER = tags.HEADER.lower().encode()
_UNREAD = {TooLarge: Cause.HEADERS_TOO_LARGE, TimeoutError: Cause.REQUEST_TIMEOUT}


class HasPrincipals(Protocol):
    @property
    def principals(self) -> Principals[Any]: ...


PolicyT = TypeVar("PolicyT", bound=HasPrincipals)


@dataclass
class Broker(Generic[PolicyT]):
    """What all sessions share. A reload replaces the policy."""

    policy: PolicyT
    journal: Journal
    timeouts: Timeouts = field(default_factory=Timeouts)
    connections: ConnectionLimits = field(default_factory=ConnectionLimits)
    rates: RateLimits = field(default_factory=RateLimits)


class Session(ABC, Generic[PolicyT]):
    # The fields that say what was asked for.
    SUBJECT: tuple[str, ...]
    # The client asked for the connection to end, and all that it sent has been read.
    _is_finished = False

    def __init__(
        self, broker: Broker[PolicyT], pollers: Pollers, sock: socket.socket, caller: Caller
    ) -> None:
        self.broker, self.caller = broker, caller
        self.client = Peer(sock, Clock(pollers, broker.timeouts.request_head))
        self.task = asyncio.create_task(self._run())
        principal = broker.policy.principals.of_connection(caller)
        if not (principal and broker.connections.take(self.end, principal)):
            broker.connections.wait(self.end, principal.name if principal else caller.client)

    @abstractmethod
    async def serve(self, request: Request, entry: Entry) -> None:
        """Fills in the entry, records it and answers, or raises Refusal."""

    def is_still_allowed(self) -> bool:
        """Asked after a reload."""
        return True

    def end(self) -> None:
        self.task.cancel()

    def apply_limits(self, principal: Principal) -> None:
        """Counts the connection and the request against the principal. Raises Refusal."""
        if not self.broker.connections.take(self.end, principal):
            raise Refusal(Cause.TOO_MANY_CONNECTIONS)
        if not self.broker.rates.take(principal):
            raise Refusal(Cause.RATE_LIMITED)

    async def _run(self) -> None:
        try:
            while await self._serve_request():
                self.client.is_read_to_the_end, self.client.answer = False, Answer.NONE
            if self._is_finished:
                return
            # Closing on unread input sends a reset, which can destroy the answer on its way.
            self.client.finish_writing()
            self.client.clock.allow(self.broker.timeouts.linger)
            while await self.client.read():
                pass
        except OSError:
            pass  # A side has gone or fallen silent, and there is nobody left to tell.

    def close(self) -> None:
        """Called once the task is done, even if it was cancelled before it began."""
        self.broker.connections.leave(self.end)
        if self.client.answer is Answer.BEGUN:
            self.client.reset()
        else:
            self.client.close()

    async def _serve_request(self) -> bool:
        """Says whether the connection can take another request."""
        entry = Entry(dict.fromkeys(self.SUBJECT), self.caller.client)
        try:
            try:
                request = await self._read_request()
            finally:
                # Only now, since a reload during the wait may have changed who the caller is.
                principal = self.broker.policy.principals.of_connection(self.caller)
                entry.principal = principal and principal.name
            if request is None:
                return False
            entry.method, entry.tag = request.method, _tag_of(request)
            self.client.clock.allow(self.broker.timeouts.idle, of_silence=True)
            await self.serve(request, entry)
        except Refusal as refusal:
            await self._refuse(refusal.cause, entry)
            return False
        except asyncio.CancelledError:
            if not entry.is_recorded and (entry.method or self._has_begun()):
                self.broker.journal.denied(entry, Cause.CUT_OFF)
            raise
        if not self.client.is_read_to_the_end:
            return False
        self._is_finished = not (request.keeps_alive or self._has_begun())
        return request.keeps_alive

    async def _read_request(self) -> Request | None:
        """None if the client left or fell silent without beginning a request."""
        self.client.clock.allow(self.broker.timeouts.request_head)
        try:
            lines = await self.client.read_head()
        except (Malformed, OSError) as error:
            if not self._has_begun():
                return None
            raise Refusal(_UNREAD.get(type(error), Cause.MALFORMED_REQUEST)) from None
        try:
            request = Request(lines)
        except Malformed:
            raise Refusal(Cause.MALFORMED_REQUEST) from None
        if len(request.fields) > MOST_HEADERS:
            raise Refusal(Cause.HEADERS_TOO_LARGE)
        return request

    def _has_begun(self) -> bool:
        return bool(self.client.inbox.unread)

    def _must_slow_down(self, cause: Cause, entry: Entry) -> bool:
        principal = self.broker.policy.principals.by_name.get(entry.principal or "")
        if not (principal and cause.blames_client):
            return False
        return cause is Cause.RATE_LIMITED or not self.broker.rates.take(principal, for_denial=True)

    async def _refuse(self, cause: Cause, entry: Entry) -> None:
        if not entry.is_recorded:
            must_slow_down = self._must_slow_down(cause, entry)
            cause = self.broker.journal.refused(entry, cause)
            if must_slow_down:
                await asyncio.sleep(PAUSE_SECONDS)
        if self.client.answer is not Answer.NONE:
            raise ConnectionAbortedError("an answer has already begun")
        self.client.clock.allow(self.broker.timeouts.linger)
        await self.client.end_answer(answers.refusal(cause, entry.method))


def _tag_of(request: Request) -> str | None:
    """Only a well-formed tag is logged, so that the header cannot put free text in the log."""
    text = (request.first(_TAG_HEADER) or b"").decode("latin-1")
    return text if tags.TAG.fullmatch(text) else None
