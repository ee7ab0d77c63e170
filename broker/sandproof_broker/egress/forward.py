"""One plain HTTP exchange, streamed in both directions at once."""

from sandproof_broker.core.peer import Answer, Peer
from sandproof_broker.egress import headers
from sandproof_broker.egress.destination import Target
from sandproof_broker.egress.flows import run_together
from sandproof_broker.http1 import writing
from sandproof_broker.http1.heads import Malformed, Request, Response
from sandproof_broker.http1.inbox import CutShort
from sandproof_broker.refusals import Cause, Refusal


async def forward(client: Peer, upstream: Peer, request: Request, target: Target) -> None:
    head = headers.for_upstream(request, target)
    try:
        if request.length:
            # An upstream may answer before it has all of it, so the upload is not waited for.
            upload = _upload(client, upstream, request, head)
            await run_together(_download(upstream, client, request), alongside=[upload])
        else:
            client.is_read_to_the_end = True
            await _sent(upstream, head)
            await _download(upstream, client, request)
    except TimeoutError:
        raise Refusal(Cause.RESPONSE_TIMEOUT) from None


async def _upload(client: Peer, upstream: Peer, request: Request, head: bytes) -> None:
    if not await _sent(upstream, head):
        return
    try:
        for piece in client.inbox.body(request.length):
            await client.step()
            if not piece:
                await client.fill()
            elif not await _sent(upstream, _framed(piece, request.is_chunked)):
                return
    except Malformed:
        raise Refusal(Cause.MALFORMED_REQUEST) from None
    client.is_read_to_the_end = True
    if request.is_chunked:
        await _sent(upstream, writing.LAST_CHUNK)


async def _sent(upstream: Peer, data: bytes) -> bool:
    try:
        await upstream.write(data)
    except OSError:
        return False  # The download finds the upstream's answer, or reports that there is none.
    return True


async def _download(upstream: Peer, client: Peer, request: Request) -> None:
    """What is queued for the client goes out before any more is read: one write for each read."""
    await upstream.clock.until_ready(upstream.socket)  # No answer is there yet, so none is tried.
    try:
        while (response := Response(await upstream.read_head())).status < 200:
            if not request.is_old:
                await client.write(headers.for_client(response, request))
        client.answer, queued = Answer.BEGUN, [headers.for_client(response, request)]
        length = response.length(request.method)
        in_chunks = length != 0 and headers.goes_in_chunks(response, request)
        for piece in upstream.inbox.body(length):
            await upstream.step()
            if piece:
                queued.append(_framed(piece, in_chunks))
            else:
                await client.write(b"".join(queued))
                queued.clear()
                await upstream.fill()
    except (CutShort, ConnectionError):
        raise Refusal(Cause.UPSTREAM_CLOSED) from None
    except Malformed:
        raise Refusal(Cause.MALFORMED_RESPONSE) from None
    await client.end_answer(b"".join([*queued, writing.LAST_CHUNK] if in_chunks else queued))


def _framed(piece: bytes, as_chunk: bool) -> bytes:
    return writing.chunk(piece) if as_chunk else piece
