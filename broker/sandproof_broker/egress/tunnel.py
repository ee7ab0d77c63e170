"""A CONNECT tunnel: opaque bytes both ways, until both sides have finished."""

from sandproof_broker.egress import answers
from sandproof_broker.egress.peer import Peer


async def tunnel(client: Peer, upstream: Peer) -> None:
    await client.receive()  # The end of the CONNECT request, which has no body.
    await client.send(answers.TUNNEL_OPEN)
    sent_early, _ = client.http.trailing_data
    await client.clock.run(_pump(client, upstream, sent_early), _pump(upstream, client))


async def _pump(source: Peer, sink: Peer, already_read: bytes = b"") -> None:
    await sink.write(already_read)
    while data := await source.read():
        await sink.write(data)
    sink.finish_writing()
