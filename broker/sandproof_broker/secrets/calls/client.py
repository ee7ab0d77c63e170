"""The connections to upstreams. Only this module knows aiohttp, whose errors may quote a value."""

import asyncio
import errno
import socket
from asyncio.sslproto import SSLProtocol
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from ipaddress import ip_address
from typing import NamedTuple

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError
from yarl import URL

from sandproof_broker.http1.heads import Field
from sandproof_broker.refusals import Cause, Refusal
from sandproof_broker.secrets.calls.route import Route, may_reach

# The exchange has its own clock for silence.
_PATIENCE = aiohttp.ClientTimeout(total=None, connect=30, sock_connect=10)
_BUFFER_BYTES = 32 * 1024
# A NAT forgets a connection that is silent while a model thinks.
_KEEPALIVE_SECONDS = 60
# The first that fits.
_CAUSES = (
    (aiohttp.ClientSSLError, Cause.UPSTREAM_UNTRUSTED),
    (aiohttp.ClientConnectorDNSError, Cause.NAME_UNRESOLVED),
    (aiohttp.ClientConnectorError, Cause.UPSTREAM_UNREACHABLE),
    (asyncio.TimeoutError, Cause.CONNECT_TIMEOUT),
    ((aiohttp.ClientResponseError, HttpProcessingError), Cause.MALFORMED_RESPONSE),
    ((aiohttp.ClientError, OSError), Cause.UPSTREAM_CLOSED),
)
_CAUSE_BY_ERRNO = {
    errno.EKEYREJECTED: Cause.UPSTREAM_FORBIDDEN,
    errno.ECONNREFUSED: Cause.UPSTREAM_REFUSED,
}


class Reply(NamedTuple):
    status: int
    fields: Sequence[Field]
    # Raises Refusal if the body is cut short.
    body: AsyncIterator[bytes]


class Client:
    """It keeps no cookie, follows no redirect, and takes no proxy or login from its environment."""

    def __init__(self) -> None:
        # Each TLS connection would fill a buffer of 256 KiB, which is most of a stream's memory.
        SSLProtocol.max_size = _BUFFER_BYTES
        self._pools: dict[bool, aiohttp.ClientSession] = {}

    @asynccontextmanager
    async def call(
        self,
        route: Route,
        method: str,
        target: str,
        headers: Sequence[tuple[str, str]],
        body: AsyncIterator[bytes] | None,
    ) -> AsyncIterator[Reply]:
        """Raises Refusal. Leaving before the reply's end closes the connection."""
        url, has_tls = route.url, route.tls is not None
        if has_tls not in self._pools:
            self._pools[has_tls] = _pool(has_tls)
        with _explained():
            response = await self._pools[has_tls].request(
                method,
                URL(f"{url.scheme}://{url.authority}{url.path.rstrip('/')}{target}", encoded=True),
                headers=headers,
                data=body,
                ssl=route.tls or True,
                allow_redirects=False,
            )
        try:
            yield Reply(response.status, response.raw_headers, _pieces(response.content))
        finally:
            response.close()

    async def close(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].close()


class _Response(aiohttp.ClientResponse):
    """Decides whether its connection is used again, and what the end of that connection means."""

    async def start(self, connection: Connection) -> "_Response":
        carrier = connection.protocol
        assert carrier is not None
        await super().start(connection)
        # The upstream may have left the upload unread, and would take it for the next request.
        if self.status >= 300 or "Connection" in self.request_info.headers:
            carrier.force_close()
            if self.content.is_eof():  # it is back in the pool already
                carrier.close()
        carrier.connection_lost = partial(_on_loss, carrier, self.content)  # type: ignore[method-assign]
        return self


def _on_loss(carrier: ResponseHandler, body: aiohttp.StreamReader, error: Exception | None) -> None:
    del carrier.connection_lost
    # aiohttp 3.14 drops what it has not parsed for a slow reader, and calls a whole body cut.
    parsed = -1
    while not body.is_eof() and parsed < body.total_bytes:
        parsed = body.total_bytes
        carrier.data_received(b"")
    # It takes a reset for the end of a body with no length, and tells no reader of a bad chunk.
    if not body.is_eof() and (error or carrier.exception()):
        body.set_exception(aiohttp.ClientPayloadError())
    carrier.connection_lost(error)


async def _pieces(body: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    with _explained():
        while piece := await body.readany():
            yield piece


def _pool(has_tls: bool) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(
            limit=0, resolver=aiohttp.ThreadedResolver(), socket_factory=partial(_socket, has_tls)
        ),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("Accept", "Content-Type", "User-Agent"),
        response_class=_Response,
        middlewares=(_only_once,),
        auto_decompress=False,
        trust_env=False,
        timeout=_PATIENCE,
        read_bufsize=_BUFFER_BYTES,
        max_field_size=_BUFFER_BYTES,
    )


def _socket(has_tls: bool, place: aiohttp.AddrInfoType) -> socket.socket:
    """Each connection starts here, so the address that is checked is the one connected to."""
    family, kind, protocol, _, endpoint = place
    if not may_reach(ip_address(endpoint[0]), has_tls=has_tls):
        raise OSError(errno.EKEYREJECTED, "the value may not go there")
    sock = socket.socket(family, kind, protocol)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _KEEPALIVE_SECONDS)
    return sock


async def _only_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """After an error of its own, aiohttp would repeat some calls, and those have no record."""
    with _explained():
        return await send(request)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientError, HttpProcessingError, OSError, asyncio.TimeoutError) as error:
        cause = next(cause for kinds, cause in _CAUSES if isinstance(error, kinds))
        raise Refusal(_CAUSE_BY_ERRNO.get(getattr(error, "errno", 0), cause)) from None
