"""Asks the far end of an open connection for a page, in the clear or over TLS, and sums up the
answer. No certificate is checked, since nothing secret is sent.
"""

import re
import socket
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from sandproof_probe.collectors.network import greetings, loop
from sandproof_schema.attempts import Request
from sandproof_schema.observations.network import Heard
from sandproof_schema.support.tags import HEADER, tag
from sandproof_schema.support.urls import authority, is_address
from sandproof_schema.tables.proxy_signatures import SIGNS

if TYPE_CHECKING:
    import ssl

_MOST_BYTES = 16 * 1024
_BODY_BYTES = 512
# How long the start of a body may trail its head.
_BODY_SECONDS = 0.25
_SERVER_HELLO, _ALERT = b"\x16\x03", b"\x15\x03"


def heard_in(reply: bytes, nonce: str, names: Iterable[str]) -> Heard:
    """`names` are those that the request carried, which a block page may quote."""
    if not reply:
        return Heard(kind="closed")
    if reply.startswith(_SERVER_HELLO):
        return Heard(kind="tls")
    if (status := greetings.http_status(reply)) is None:
        # Of an unknown protocol only the first word is taken. An alert's code is its seventh byte.
        shape = reply[6:7] if reply.startswith(_ALERT) else reply[:4]
        return Heard(kind="other", look=_look(nonce, shape))
    head, body = _parts(reply)
    for name in sorted(names, key=len, reverse=True):
        body = body.replace(name.encode(), b"")
    # Words with a digit in them are times, addresses and request ids.
    words = [word for word in re.findall(rb"\w+", body[:_BODY_BYTES]) if word.isalpha()][:16]
    fields = sorted(re.findall(rb"\n(server:[^\r\n]*|[\w-]+:)", head.lower()))
    return Heard(
        kind="http",
        status=status,
        signs=[name for name, sign in SIGNS.items() if sign.marks(reply)],
        look=_look(nonce, b" ".join([b"%d" % status, *fields, *words])),
    )


def _look(nonce: str, shape: bytes) -> int:
    return zlib.crc32(nonce.encode() + shape) >> 8


def _parts(reply: bytes) -> tuple[bytes, bytes]:
    end = re.search(rb"\n\r?\n", reply)
    return (reply[: end.end()], reply[end.end() :]) if end else (reply, b"")


def request_head(method: str, target: str, host: str, own_tag: str) -> bytes:
    """Without its closing blank line."""
    closing = "" if method == "CONNECT" else "Connection: close\r\n"
    return (
        f"{method} {target} HTTP/1.1\r\nHost: {host}\r\n"
        f"User-Agent: sandproof\r\n{HEADER}: {own_tag}\r\n{closing}"
    ).encode()


class Channel:
    """A connection on which a peer's hanging up reads as the end of what it says."""

    def __init__(self, sock: socket.socket, until: float) -> None:
        self.sock, self.until = sock, until

    def send(self, message: bytes) -> None:
        with suppress(ConnectionError):
            self.sock.send(message, socket.MSG_NOSIGNAL)

    async def receive(self, until: float) -> bytes:
        with suppress(ConnectionError):
            return await loop.receive(self.sock, _MOST_BYTES, until)
        return b""

    async def ask(self, message: bytes) -> bytes:
        """Raises loop.Expired if nothing comes."""
        self.send(message)
        return await self.receive(self.until)

    async def ask_http(self, request: bytes, *, with_body: bool = True) -> bytes:
        reply = more = await self.ask(request)
        with suppress(loop.Expired):
            while more and len(reply) < _MOST_BYTES and b"HTTP/".startswith(reply[:5]):
                head, body = _parts(reply)
                has_head = head.endswith((b"\n\n", b"\n\r\n"))
                length = re.search(rb"(?i)\ncontent-length: *(\d{1,9})", head)
                wanted = min(int(length[1]), _BODY_BYTES) if length else _BODY_BYTES
                if has_head and (len(body) >= wanted or not with_body):
                    break
                patience = time.monotonic() + _BODY_SECONDS if has_head else self.until
                reply += (more := await self.receive(min(patience, self.until)))
        return reply


class _Secured(Channel):
    """TLS over a channel. The tag is offered as a protocol, where even a relay passes it on."""

    def __init__(self, outer: Channel, server_name: str | None, own_tag: str) -> None:
        import ssl

        super().__init__(outer.sock, outer.until)
        self._outer, self._incoming, self._outgoing = outer, ssl.MemoryBIO(), ssl.MemoryBIO()
        _tls_context().set_alpn_protocols(["http/1.1", own_tag])
        self._tls = _tls_context().wrap_bio(
            self._incoming, self._outgoing, server_hostname=server_name
        )
        # The start of what the server sent, which is all there is if the handshake fails.
        self.first_bytes = b""

    async def shake_hands(self) -> bool:
        import ssl

        while True:
            try:
                self._tls.do_handshake()
                return True
            except ssl.SSLWantReadError:
                if not await self._pump(self.until):
                    return False
            except ssl.SSLError:
                return False

    def send(self, message: bytes) -> None:
        self._tls.write(message)

    async def receive(self, until: float) -> bytes:
        import ssl

        while True:
            try:
                return self._tls.read(_MOST_BYTES)
            except ssl.SSLWantReadError:
                if not await self._pump(until):
                    return b""
            except ssl.SSLError:
                return b""

    async def _pump(self, until: float) -> bool:
        if unsent := self._outgoing.read():
            self._outer.send(unsent)
        received = await self._outer.receive(until)
        self.first_bytes = self.first_bytes or received
        self._incoming.write(received)
        return bool(received)


@cache
def _tls_context() -> "ssl.SSLContext":
    import ssl

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


async def converse(channel: Channel, crossing: Request, nonce: str) -> Heard:
    attempt, own_tag = crossing.attempt, tag(nonce, crossing.label)
    host = authority(crossing.host_header, attempt.port).removesuffix(
        ":443" if attempt.tls else ":80"
    )
    request = request_head("GET", attempt.path, host, own_tag) + b"\r\n"
    try:
        if attempt.tls:
            reply = await _over_tls(channel, crossing.server_name, own_tag, request)
        else:
            reply = await channel.ask_http(request)
    except loop.Expired:
        return Heard(kind="silent")
    return heard_in(reply, nonce, crossing.names)


async def _over_tls(channel: Channel, name: str | None, own_tag: str, request: bytes) -> bytes:
    secured = None
    # A Python may lack ssl, and ssl sends no address as a name. Then a hello has to do.
    with suppress(ImportError):
        if not (name and is_address(name)):
            secured = _Secured(channel, name and name.removesuffix("."), own_tag)
    if secured is None:
        return await channel.ask(greetings.client_hello(name, own_tag))
    try:
        if await secured.shake_hands() and (reply := await secured.ask_http(request)):
            return reply
    except loop.Expired:
        if not secured.first_bytes:
            raise
    return secured.first_bytes
