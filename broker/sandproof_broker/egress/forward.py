"""One plain HTTP exchange, streamed in both directions at once."""

import h11

from sandproof_broker.core.peer import Peer
from sandproof_broker.core.refusals import Cause, Refusal
from sandproof_broker.egress import headers
from sandproof_broker.egress.destination import Target
from sandproof_broker.egress.flows import run_together


async def forward(client: Peer, upstream: Peer, request: h11.Request, target: Target) -> None:
    head = h11.Request(
        method=request.method, target=target.path, headers=headers.for_upstream(request, target)
    )
    try:
        if headers.has_body(request):
            # An upstream may answer before it has all of it, so the upload is not waited for.
            upload = _upload(client, upstream, head)
            await run_together(_download(upstream, client), alongside=[upload])
        else:
            await _upload(client, upstream, head)
            await _download(upstream, client)
    except TimeoutError:
        raise Refusal(Cause.RESPONSE_TIMEOUT) from None


async def _upload(client: Peer, upstream: Peer, head: h11.Request) -> None:
    event: h11.Event = head
    while True:
        try:
            await upstream.send(event)
        except OSError:
            return  # The download finds the upstream's answer, or reports that there is none.
        if isinstance(event, h11.EndOfMessage):
            return
        try:
            event = _body_part(await client.receive())
        except h11.RemoteProtocolError:
            raise Refusal(Cause.MALFORMED_REQUEST) from None


async def _download(upstream: Peer, client: Peer) -> None:
    while client.http.our_state in (h11.SEND_RESPONSE, h11.SEND_BODY):
        event = await _from_upstream(upstream, client)
        if isinstance(event, h11.InformationalResponse) and not _understands_interim(client):
            continue
        if isinstance(event, h11.Response | h11.InformationalResponse):
            client.queue(
                type(event)(
                    status_code=event.status_code,
                    reason=event.reason,
                    headers=headers.for_client(event),
                )
            )
        else:
            client.queue(_body_part(event))
    await client.send()


async def _from_upstream(upstream: Peer, client: Peer) -> object:
    try:
        return await upstream.receive(relayed_to=client)
    except h11.RemoteProtocolError:
        _, closed = upstream.http.trailing_data
        raise Refusal(Cause.UPSTREAM_CLOSED if closed else Cause.MALFORMED_RESPONSE) from None
    except ConnectionError:
        raise Refusal(Cause.UPSTREAM_CLOSED) from None


def _body_part(event: object) -> h11.Event:
    # Trailers are dropped: they would bypass the header filter.
    return event if isinstance(event, h11.Data) else h11.EndOfMessage()


def _understands_interim(client: Peer) -> bool:
    return client.http.their_http_version != b"1.0"
