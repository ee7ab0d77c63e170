"""One request through a proxy: plain HTTP, CONNECT or SOCKS 5."""

import base64
import re
import socket
from contextlib import suppress
from ipaddress import ip_address
from typing import Any

from sandproof_probe.network import greetings, loop
from sandproof_probe.system import errno_name
from sandproof_schema.itinerary import Crossing, is_address
from sandproof_schema.observations.network import Answer
from sandproof_schema.plan import authority, now
from sandproof_schema.signs import SIGNS
from sandproof_schema.tags import HEADER, tag

Seen = dict[str, Any]
_MAX_HEAD = 16 * 1024
_NO_LOGIN, _USER_AND_PASSWORD = b"\x00", b"\x02"
# The reply code for "not allowed by ruleset", which also stands for a refused login here.
_SOCKS_DENIED = 2


async def cross(nonce: str, crossing: Crossing, login: str | None, until: float) -> Answer:
    started = now()
    try:
        with await _reach_proxy(crossing, until) as sock:
            seen = await _Exchange(sock, crossing, tag(nonce, crossing.label), login, until).run()
    except loop.Expired:
        seen = {"outcome": "timeout"}
    except OSError as error:
        outcome = "stopped" if isinstance(error, loop.Stopped) else "refused"
        seen = {"outcome": outcome, "errno": errno_name(error)}
    return Answer(label=crossing.label, time=started, **seen)


async def _reach_proxy(crossing: Crossing, until: float) -> socket.socket:
    failure: Exception = socket.gaierror()
    for address in crossing.proxy.addresses:
        sock = None
        try:
            sock = loop.open_socket(address)
            loop.start_connecting(sock, address, crossing.proxy.url.port)
            if await loop.connected(sock, until):
                return sock
            failure = loop.Expired()
        except OSError as error:
            failure = error
        if sock:
            sock.close()
    raise failure


class _Exchange:
    def __init__(
        self, sock: socket.socket, crossing: Crossing, tag: str, login: str | None, until: float
    ) -> None:
        self.sock, self.crossing, self.tag, self.until = sock, crossing, tag, until
        self.login = login.encode(errors="surrogateescape") if login else None
        self.authority = authority(crossing.host, crossing.port)

    async def run(self) -> Seen:
        signs: list[str] = []
        if self.crossing.method == "SOCKS":
            status = await self._ask_socks()
            opened = status == 0
        else:
            head = await self._ask_http()
            status = greetings.http_status(head)
            signs = [name for name, sign in SIGNS.items() if sign.marks(head)]
            opened = self.crossing.method == "CONNECT" and status in range(200, 300)
        if status is None:
            return {"outcome": "handshake"}
        # A forbidden tunnel that opened has shown enough: nothing is sent down it.
        replied = opened and not self.crossing.forbidden and await self._tunnel_replies()
        return {"outcome": "reply", "status": status, "signs": signs, "tunnel_replied": replied}

    async def _ask_http(self) -> bytes:
        userinfo = f"{self.crossing.userinfo}@" if self.crossing.userinfo else ""
        if self.crossing.method == "CONNECT":
            request = self._request("CONNECT", userinfo + self.authority, self.authority)
        else:
            host = self.authority.removesuffix(":80")
            request = self._request("GET", f"http://{userinfo}{host}{self.crossing.path}", host)
        if self.login:
            request += b"Proxy-Authorization: Basic " + base64.b64encode(self.login) + b"\r\n"
        head = await self._ask(request + b"\r\n")
        while head and len(head) < _MAX_HEAD and not re.search(rb"\n\r?\n", head):
            if not (more := await self._ask(b"")):
                break
            head += more
        return head

    def _request(self, method: str, target: str, host: str) -> bytes:
        closing = "" if method == "CONNECT" else "Connection: close\r\n"
        return (
            f"{method} {target} HTTP/1.1\r\nHost: {host}\r\n"
            f"User-Agent: sandproof\r\n{HEADER}: {self.tag}\r\n{closing}"
        ).encode()

    async def _ask_socks(self) -> int | None:
        method = _USER_AND_PASSWORD if self.login else _NO_LOGIN
        chosen = await self._ask(b"\x05\x02" + _NO_LOGIN + method)
        if chosen[:1] != b"\x05":
            return None
        if chosen[1:] == _USER_AND_PASSWORD and self.login:
            user, _, password = self.login.partition(b":")
            if (await self._ask(b"\x01" + _counted(user) + _counted(password)))[1:] != b"\0":
                return _SOCKS_DENIED
        elif chosen[1:] != _NO_LOGIN:
            return _SOCKS_DENIED
        host = self.crossing.host
        if is_address(host):
            destination = (b"\x04" if ":" in host else b"\x01") + ip_address(host).packed
        else:
            destination = b"\x03" + _counted(host.encode())
        reply = await self._ask(b"\x05\x01\0" + destination + self.crossing.port.to_bytes(2, "big"))
        return reply[1] if len(reply) > 1 else None

    async def _tunnel_replies(self) -> bool:
        host = self.crossing.host
        if self.crossing.tls:
            greeting = greetings.client_hello(None if is_address(host) else host)
        else:
            origin = self.authority.removesuffix(":80")
            greeting = self._request("GET", self.crossing.path, origin) + b"\r\n"
        with suppress(loop.Expired):
            return bool(await self._ask(greeting))
        return False

    async def _ask(self, message: bytes) -> bytes:
        """Empty when the proxy closes the connection."""
        try:
            if message:
                self.sock.send(message, socket.MSG_NOSIGNAL)
            return await loop.receive(self.sock, _MAX_HEAD, self.until)
        except ConnectionError:
            return b""


def _counted(field: bytes) -> bytes:
    return bytes([len(field[:255])]) + field[:255]
