"""One client connection. Each request on it gets one record, before anything is done for it."""

import asyncio
import socket
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

import h11

from sandproof_broker.core import answers
from sandproof_broker.core.clock import Clock, Timeouts
from sandproof_broker.core.listeners import Caller
from sandproof_broker.core.peer import Peer
from sandproof_broker.core.principals import Principal, Principals
from sandproof_broker.core.refusals import Cause, Refusal
from sandproof_broker.core.seats import Seats
from sandproof_broker.records.journal import Entry, Journal
from sandproof_schema import tags

# Parsed, a head of thousands of empty headers takes many times its size.
MOST_HEADERS = 128
_TAG_HEADER = tags.HEADER.lower().encode()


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
    seats: Seats = field(default_factory=Seats)


class Session(ABC, Generic[PolicyT]):
    # The fields that say what was asked for.
    SUBJECT: tuple[str, ...]
    # The client asked for the connection to end, and all that it sent has been read.
    _has_said_all = False

    def __init__(self, broker: Broker[PolicyT], sock: socket.socket, caller: Caller) -> None:
        self.broker, self.caller = broker, caller
        self.client = Peer(sock, h11.SERVER, Clock(broker.timeouts.request_head))
        self.task = asyncio.create_task(self._run())
        self.task.add_done_callback(self._close)
        principal = broker.policy.principals.of_connection(caller)
        if not (principal and broker.seats.take(self.end, principal)):
            broker.seats.wait(self.end, principal.name if principal else caller.client)

    @abstractmethod
    async def serve(self, request: h11.Request, entry: Entry) -> None:
        """Fills in the entry, records it and answers, or raises Refusal."""

    def is_still_allowed(self) -> bool:
        """Asked after a reload."""
        return True

    def end(self) -> None:
        self.task.cancel()

    def seat(self, principal: Principal) -> None:
        if not self.broker.seats.take(self.end, principal):
            raise Refusal(Cause.TOO_MANY_CONNECTIONS)

    async def _run(self) -> None:
        try:
            while await self._serve_request():
                self.client.http.start_next_cycle()
            if self._has_said_all:
                return
            # Closing on unread input sends a reset, which can destroy the answer on its way.
            self.client.finish_writing()
            self.client.clock.allow(self.broker.timeouts.linger)
            while await self.client.read():
                pass
        except OSError:
            pass  # A side has gone or fallen silent, and there is nobody left to tell.

    def _close(self, _task: object) -> None:
        self.broker.seats.leave(self.end)
        if self.client.http.our_state is h11.SEND_BODY:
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
            entry.method, entry.tag = request.method.decode(), _tag_of(request)
            self.client.clock.allow(self.broker.timeouts.idle, of_silence=True)
            await self.serve(request, entry)
        except Refusal as refusal:
            await self._refuse(refusal.cause, entry)
            return False
        except asyncio.CancelledError:
            if not entry.is_recorded and (entry.method or self._has_begun()):
                self.broker.journal.denied(entry, Cause.CUT_OFF)
            raise
        http = self.client.http
        self._has_said_all = http.their_state is h11.MUST_CLOSE and not self._has_begun()
        return http.our_state is h11.DONE and http.their_state is h11.DONE

    async def _read_request(self) -> h11.Request | None:
        """None if the client left or fell silent without beginning a request."""
        self.client.clock.allow(self.broker.timeouts.request_head)
        try:
            event = await self.client.receive()
        except h11.RemoteProtocolError as error:
            too_large = error.error_status_hint == Cause.HEADERS_TOO_LARGE.status
            cause = Cause.HEADERS_TOO_LARGE if too_large else Cause.MALFORMED_REQUEST
            raise Refusal(cause) from None
        except OSError as error:
            if not self._has_begun():
                return None
            timed_out = isinstance(error, TimeoutError)
            raise Refusal(Cause.REQUEST_TIMEOUT if timed_out else Cause.MALFORMED_REQUEST) from None
        if not isinstance(event, h11.Request):
            return None
        if len(event.headers) > MOST_HEADERS:
            raise Refusal(Cause.HEADERS_TOO_LARGE)
        return event

    def _has_begun(self) -> bool:
        return bool(self.client.http.trailing_data[0])

    async def _refuse(self, cause: Cause, entry: Entry) -> None:
        if not entry.is_recorded:
            self.broker.journal.refused(entry, cause)
        if self.client.http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
            raise ConnectionAbortedError("an answer has already begun")
        self.client.clock.allow(self.broker.timeouts.linger)
        await self.client.send(*answers.refusal(cause, entry.method))


def header(request: h11.Request, wanted: bytes) -> bytes | None:
    found = [value for name, value in request.headers.raw_items() if name.lower() == wanted]
    return found[0] if found else None


def _tag_of(request: h11.Request) -> str | None:
    """Only a well-formed tag is logged, so that the header cannot put free text in the log."""
    text = (header(request, _TAG_HEADER) or b"").decode("latin-1")
    return text if tags.TAG.fullmatch(text) else None
