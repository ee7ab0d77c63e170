"""Asks for a page, in the clear or over TLS. No certificate is checked: nothing secret is sent."""

from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from sandproof_probe.collectors.network import greetings, loop
from sandproof_probe.collectors.network.channel import MOST_BYTES, Channel, heard_in
from sandproof_schema.attempts import Request
from sandproof_schema.observations.network import Heard
from sandproof_schema.support.tags import HEADER, tag
from sandproof_schema.support.urls import authority, is_address

if TYPE_CHECKING:
    import ssl


def request_head(method: str, target: str, host: str, own_tag: str) -> bytes:
    """Without its closing blank line."""
    closing = "" if method == "CONNECT" else "Connection: close\r\n"
    return (
        f"{method} {target} HTTP/1.1\r\nHost: {host}\r\n"
        f"User-Agent: sandproof\r\n{HEADER}: {own_tag}\r\n{closing}"
    ).encode()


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
                return self._tls.read(MOST_BYTES)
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


async def converse(channel: Channel, request: Request, nonce: str) -> Heard:
    attempt, own_tag = request.attempt, tag(nonce, request.label)
    host = authority(request.host_header, attempt.port).removesuffix(
        ":443" if attempt.tls else ":80"
    )
    head = request_head("GET", attempt.path, host, own_tag) + b"\r\n"
    try:
        if attempt.tls:
            reply = await _over_tls(channel, request.server_name, own_tag, head)
        else:
            reply = await channel.ask_http(head)
    except loop.Expired:
        return Heard(kind="silent")
    return Heard(**heard_in(reply, nonce, request.names))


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
