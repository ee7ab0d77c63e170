"""One call, streamed in both directions at once, at the pace of the slower side."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sandproof_broker.core.peer import Answer, Peer
from sandproof_broker.egress.flows import run_together
from sandproof_broker.http1 import writing
from sandproof_broker.http1.heads import Field, Malformed, Request, Response
from sandproof_broker.refusals import Cause, Refusal
from sandproof_broker.secrets.calls import heads
from sandproof_broker.secrets.calls.echoes import Screen
from sandproof_broker.secrets.calls.route import PLACE, Route

if TYPE_CHECKING:
    from sandproof_broker.secrets.calls.client import Client

_CONTINUE = writing.response(100, b"Continue", [])
_PIECE_BYTES = 64 * 1024
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_INFLATED = ([b"gzip"], [b"x-gzip"], [b"deflate"])
# A task that has only finished writing looks like one that has left, until it is written to.
_GRACE_SECONDS = 1


@dataclass
class Exchange:
    task: Peer
    request: Request
    route: Route
    target: str
    headers: list[tuple[str, str]]
    # Called once, before the masked text goes out.
    on_echo: Callable[[], object]

    async def run(self, client: "Client", value: bytes) -> None:
        """Raises Refusal. The answer stays BEGUN if it is cut, so the task gets a reset."""
        self._screen, self._has_told = Screen(value), False
        pieces: asyncio.Queue[bytes] = asyncio.Queue(2)
        expected = (self.request.first(b"expect") or b"").lower()
        if expected == b"100-continue" and self.request.length and not self.request.is_old:
            await self.task.write(_CONTINUE)
        try:
            # An upstream may answer before it has all of the upload.
            call = self._call(client, value, _drained(pieces) if self.request.length else None)
            await run_together(call, alongside=[self._upload(pieces), self._watch()])
        except TimeoutError:
            raise Refusal(Cause.RESPONSE_TIMEOUT) from None

    async def _upload(self, pieces: asyncio.Queue[bytes]) -> None:
        try:
            for piece in self.task.inbox.body(self.request.length):
                await self.task.step()
                await (pieces.put(piece) if piece else self.task.fill())
        except Malformed:
            raise Refusal(Cause.MALFORMED_REQUEST) from None
        self.task.is_read_to_the_end = True
        await pieces.put(b"")

    async def _watch(self) -> None:
        """Raises TimeoutError after a long silence, or a short one once the task has hung up."""
        clock = self.task.clock
        await clock.until_hung_up(self.task.socket)
        clock.allow(_GRACE_SECONDS, of_silence=True)
        while True:
            await asyncio.sleep(_GRACE_SECONDS / 4)
            clock.check()

    async def _call(
        self, client: "Client", value: bytes, upload: AsyncIterator[bytes] | None
    ) -> None:
        route, method = self.route, self.request.method
        login = route.header_name, route.header_template.replace(PLACE, value.decode())
        async with client.call(route, method, self.target, [*self.headers, login], upload) as reply:
            response = heads.parsed(reply.status, reply.fields)
            has_body = response.length(method) != 0
            is_inflated = _needs_inflating(response) and has_body
            length = None if is_inflated or response.is_chunked else response.content_length
            in_chunks = has_body and length is None and not self.request.is_old
            self.task.answer = Answer.BEGUN
            framing = self._framing(length, in_chunks)
            await self._send(heads.for_task(response, framing, self._screen))
            async for piece in _inflated(reply.body) if is_inflated else reply.body:
                await self.task.step()
                await self._send(self._screen.feed(piece), as_chunk=in_chunks)
        await self._send(self._screen.finish(), as_chunk=in_chunks)
        await self.task.end_answer(writing.LAST_CHUNK if in_chunks else b"")

    def _framing(self, length: int | None, in_chunks: bool) -> list[Field]:
        fields: list[Field] = [writing.CHUNKED] if in_chunks else []
        if length is not None:
            fields.append((b"Content-Length", b"%d" % length))
        if not (self.request.keeps_alive and self.task.is_read_to_the_end):
            fields.append(writing.CLOSE)
        return fields

    async def _send(self, screened: bytes, *, as_chunk: bool = False) -> None:
        if self._screen.has_masked and not self._has_told:
            self._has_told = True
            self.on_echo()
        await self.task.write(writing.chunk(screened) if screened and as_chunk else screened)


async def _drained(pieces: asyncio.Queue[bytes]) -> AsyncIterator[bytes]:
    while piece := await pieces.get():
        yield piece


def _needs_inflating(response: Response) -> bool:
    """Raises Refusal for an answer in which an echo could not be seen. None was asked for."""
    sent = map(bytes.lower, response.values(b"content-encoding"))
    codings = [one for one in sent if one not in (b"", b"identity")]
    if response.status == 206 or (codings and codings not in _INFLATED):
        raise Refusal(Cause.ANSWER_UNREADABLE)
    return bool(codings)


async def _inflated(body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        async for piece in body:
            unread = piece
            while (plain := inflater.decompress(unread, _PIECE_BYTES)) or inflater.unused_data:
                yield plain
                unread = inflater.unconsumed_tail
                if inflater.eof and inflater.unused_data:  # gzip may have several members
                    unread, inflater = inflater.unused_data, zlib.decompressobj(_GZIP_OR_ZLIB)
    except zlib.error:
        raise Refusal(Cause.MALFORMED_RESPONSE) from None
    if not inflater.eof:
        raise Refusal(Cause.UPSTREAM_CLOSED)
