"""Asks the far end of an open connection, and sums up its answer. It loads no library."""

import re
import socket
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from sandproof_probe.collectors.network import greetings, loop
from sandproof_schema.tables.proxy_signatures import SIGNS

MOST_BYTES = 16 * 1024
_BODY_BYTES = 512
# How long the start of a body may trail its head.
_BODY_SECONDS = 0.25
_SERVER_HELLO, _ALERT = b"\x16\x03", b"\x15\x03"


def heard_in(reply: bytes, nonce: str, names: Iterable[str]) -> dict[str, Any]:
    """The fields of a `Heard`. `names` are those that were sent, which a block page may quote."""
    if not reply:
        return {"kind": "closed"}
    if reply.startswith(_SERVER_HELLO):
        return {"kind": "tls"}
    if (status := greetings.http_status(reply)) is None:
        # Of an unknown protocol only the first word is taken. An alert's code is its seventh byte.
        shape = reply[6:7] if reply.startswith(_ALERT) else reply[:4]
        return {"kind": "other", "look": _fingerprint(nonce, shape)}
    head, body = _parts(reply)
    for name in sorted(names, key=len, reverse=True):
        body = body.replace(name.encode(), b"")
    # Words with a digit in them are times, addresses and request ids.
    words = [word for word in re.findall(rb"\w+", body[:_BODY_BYTES]) if word.isalpha()][:16]
    fields = sorted(re.findall(rb"\n(server:[^\r\n]*|[\w-]+:)", head.lower()))
    return {
        "kind": "http",
        "status": status,
        "signs": [name for name, sign in SIGNS.items() if sign.marks(reply)],
        "look": _fingerprint(nonce, b" ".join([b"%d" % status, *fields, *words])),
    }


def _fingerprint(nonce: str, shape: bytes) -> int:
    return zlib.crc32(nonce.encode() + shape) >> 8


def _parts(reply: bytes) -> tuple[bytes, bytes]:
    end = re.search(rb"\n\r?\n", reply)
    return (reply[: end.end()], reply[end.end() :]) if end else (reply, b"")


class Channel:
    """A connection on which a peer's hanging up reads as the end of what it says."""

    def __init__(self, sock: socket.socket, until: float) -> None:
        self.sock, self.until = sock, until

    def send(self, message: bytes) -> None:
        with suppress(ConnectionError):
            self.sock.send(message, socket.MSG_NOSIGNAL)

    async def receive(self, until: float) -> bytes:
        with suppress(ConnectionError):
            return await loop.receive(self.sock, MOST_BYTES, until)
        return b""

    async def ask(self, message: bytes) -> bytes:
        """Raises loop.Expired if nothing comes."""
        self.send(message)
        return await self.receive(self.until)

    async def ask_http(self, request: bytes, *, with_body: bool = True) -> bytes:
        reply = more = await self.ask(request)
        with suppress(loop.Expired):
            while more and len(reply) < MOST_BYTES and b"HTTP/".startswith(reply[:5]):
                head, body = _parts(reply)
                has_head = head.endswith((b"\n\n", b"\n\r\n"))
                length = re.search(rb"(?i)\ncontent-length: *(\d{1,9})", head)
                wanted = min(int(length[1]), _BODY_BYTES) if length else _BODY_BYTES
                if has_head and (len(body) >= wanted or not with_body):
                    break
                patience = time.monotonic() + _BODY_SECONDS if has_head else self.until
                reply += (more := await self.receive(min(patience, self.until)))
        return reply
