"""One client connection. Each request on it is parsed, decided, recorded, and only then dialled."""

import asyncio
from contextlib import closing
from dataclasses import dataclass, field

import h11

from sandproof_broker.egress import answers, headers
from sandproof_broker.egress.addresses import Address
from sandproof_broker.egress.destination import Target, parse_target
from sandproof_broker.egress.forward import forward
from sandproof_broker.egress.journal import Crossing, Journal
from sandproof_broker.egress.peer import Peer, Streams
from sandproof_broker.egress.policy import Policy
from sandproof_broker.egress.refusals import Cause, Refusal
from sandproof_broker.egress.timeouts import IdleClock, Timeouts
from sandproof_broker.egress.tunnel import tunnel
from sandproof_broker.egress.upstream import dial, resolve


@dataclass(frozen=True)
class Broker:
    """What the sessions of one listener share."""

    principal: str
    policy: Policy
    journal: Journal
    timeouts: Timeouts = field(default_factory=Timeouts)


@dataclass(frozen=True)
class _Admitted:
    request: h11.Request
    target: Target
    addresses: list[Address]


class Session:
    def __init__(self, broker: Broker, streams: Streams, client_address: str) -> None:
        self._broker = broker
        self._timeouts = broker.timeouts
        self._client = Peer(streams, h11.SERVER, IdleClock(broker.timeouts.idle))
        self._client_address = client_address

    async def run(self) -> None:
        try:
            while await self._serve_request():
                self._client.http.start_next_cycle()
            # Closing on unread input sends a reset, which can destroy the answer on its way.
            self._client.finish_writing()
            await asyncio.wait_for(self._client.discard_input(), self._timeouts.linger)
        except (OSError, asyncio.TimeoutError):
            pass  # A side has gone, and there is nobody left to tell.
        finally:
            if self._client.http.our_state is h11.SEND_BODY:
                self._client.reset()
            else:
                self._client.close()

    async def _serve_request(self) -> bool:
        """Says whether the connection can take another request."""
        crossing = Crossing(self._broker.principal, self._client_address)
        try:
            admitted = await self._admit_and_record(crossing)
            if admitted is None:
                return False
            await self._relay(admitted)
        except Refusal as refusal:
            await self._refuse(refusal.cause, crossing.method)
            return False
        return self._client.http.states == {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}

    async def _admit_and_record(self, crossing: Crossing) -> _Admitted | None:
        """The only place that records, so each request gets exactly one record."""
        journal = self._broker.journal
        try:
            request = await self._read_request()
            if request is None:
                return None
            admitted = await self._admit(request, crossing)
        except Refusal as refusal:
            if refusal.cause.blames_client:
                journal.denied(crossing, refusal.cause)
            else:
                journal.allowed(crossing, refusal.cause.reason)
            raise
        journal.allowed(crossing)
        return admitted

    async def _read_request(self) -> h11.Request | None:
        """None if the client left or fell silent without beginning a request."""
        try:
            event = await asyncio.wait_for(self._client.receive(), self._timeouts.request_head)
        except h11.RemoteProtocolError as error:
            too_large = error.error_status_hint == Cause.HEADERS_TOO_LARGE.status
            cause = Cause.HEADERS_TOO_LARGE if too_large else Cause.MALFORMED_REQUEST
            raise Refusal(cause) from None
        except (asyncio.TimeoutError, OSError) as error:
            begun, _ = self._client.http.trailing_data
            if not begun:
                return None
            timed_out = isinstance(error, asyncio.TimeoutError)
            raise Refusal(Cause.REQUEST_TIMEOUT if timed_out else Cause.MALFORMED_REQUEST) from None
        return event if isinstance(event, h11.Request) else None

    async def _admit(self, request: h11.Request, crossing: Crossing) -> _Admitted:
        crossing.method = request.method.decode("ascii")
        crossing.tag = headers.find_tag(request)
        try:
            target = parse_target(crossing.method, request.target.decode("ascii"))
        except ValueError:
            raise Refusal(Cause.MALFORMED_TARGET) from None
        crossing.destination = target.destination
        self._broker.policy.check_target(target)
        if headers.has_ambiguous_framing(request):
            raise Refusal(Cause.AMBIGUOUS_FRAMING)
        addresses = await resolve(target.destination.host, self._timeouts.resolve)
        return _Admitted(request, target, self._broker.policy.dialable(addresses))

    async def _relay(self, admitted: _Admitted) -> None:
        port = admitted.target.destination.port
        streams = await dial(admitted.addresses, port, self._timeouts.connect)
        with closing(Peer(streams, h11.CLIENT, self._client.clock)) as upstream:
            if admitted.request.method == b"CONNECT":
                await tunnel(self._client, upstream)
            else:
                await forward(self._client, upstream, admitted.request, admitted.target)

    async def _refuse(self, cause: Cause, method: str | None) -> None:
        if self._client.http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
            raise ConnectionAbortedError("the upstream's answer has already begun")
        await self._client.clock.run(self._client.send(*answers.refusal(cause, method)))
