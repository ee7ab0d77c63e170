"""Makes one request: straight at a filter, or through a proxy by plain HTTP, CONNECT or SOCKS."""

import base64
import socket
from ipaddress import ip_address
from typing import Any

from sandproof_probe.collectors.network import loop
from sandproof_probe.collectors.network.channel import Channel, heard_in
from sandproof_probe.collectors.network.conversation import converse, request_head
from sandproof_probe.collectors.network.flows import Flows, timed_out
from sandproof_probe.system.files import errno_name
from sandproof_schema.attempts import Request
from sandproof_schema.documents.plan import now
from sandproof_schema.observations.network import Answer, Heard
from sandproof_schema.support.tags import tag
from sandproof_schema.support.urls import authority, is_address

Seen = dict[str, Any]

_NO_LOGIN, _USER_AND_PASSWORD = b"\x00", b"\x02"
# The reply code for "not allowed by ruleset", which also stands for a refused login here.
_SOCKS_DENIED = 2
# Granted; "rejected or failed", which does not say which; and two refusals of the user.
_SOCKS4_CODES = {b"\0Z": 0, b"\0[": 1, b"\0\\": _SOCKS_DENIED, b"\0]": _SOCKS_DENIED}


async def send(
    nonce: str,
    request: Request,
    addresses: list[str],
    login: str | None,
    until: float,
    flows: Flows,
) -> Answer:
    """`addresses` are the proxy's, or with no proxy the target's, in the order to try them."""
    started, proxy = now(), request.proxy
    seen: Seen = {"outcome": "refused", "errno": "gaierror"} if proxy else {"outcome": "absent"}
    port = (proxy.url if proxy else request.attempt).port
    must_connect = proxy is not None or not request.attempt.forbidden
    for address in addresses:
        seen = {} if proxy else {"address": address}
        try:
            # A permitted request is a control, and has to work as an ordinary client makes it.
            begun = flows.start("tcp", address, port, only_as_usual=request.attempt.permitted)
            seen["spelling"] = begun.spelling
            with begun.sock as sock:
                async with flows.waiting(sock, "tcp", address, port, patient=must_connect) as over:
                    if not await loop.connected(sock, until, over):
                        raise loop.Expired
                seen |= await _exchange(sock, request, nonce, login, until)
                break
        except loop.Expired as error:
            seen |= timed_out(error)
            break
        except OSError as error:
            seen |= {"outcome": loop.outcome_of(error), "errno": errno_name(error)}
    return Answer(label=request.label, attempt=request.attempt, time=started, **seen)


async def _exchange(
    sock: socket.socket, request: Request, nonce: str, login: str | None, until: float
) -> Seen:
    channel, method = Channel(sock, until), request.attempt.method
    if request.proxy is None:
        heard = await converse(channel, request, nonce)
        return {"outcome": "reply" if _is_reply(heard) else "handshake", "heard": heard}
    credentials = login.encode(errors="surrogateescape") if login else b""
    seen: Seen
    if method == "SOCKS":
        ask = _ask_socks4 if request.proxy.url.scheme == "socks4" else _ask_socks5
        seen = {"status": await ask(channel, request, credentials)}
    else:
        head = _proxy_request(request, tag(nonce, request.label), credentials)
        reply = await channel.ask_http(head, with_body=method == "GET")
        heard = Heard(**heard_in(reply, nonce, request.names))
        seen = {"status": heard.status, "signs": heard.signs}
        seen |= {"heard": heard} if method == "GET" else {}
    if seen["status"] is None:
        return {"outcome": "handshake"}
    if seen["status"] in {"SOCKS": (0,), "CONNECT": range(200, 300)}.get(method, ()):
        # A proxy that inspects TLS opens every tunnel, and decides by what is sent down it.
        heard = await converse(channel, request, nonce)
        seen |= {"heard": heard, "tunnel_replied": _is_reply(heard)}
    return {"outcome": "reply", **seen}


def _is_reply(heard: Heard) -> bool:
    return heard.kind not in ("closed", "silent")


def _proxy_request(request: Request, own_tag: str, login: bytes) -> bytes:
    attempt = request.attempt
    userinfo = f"{attempt.userinfo}@" if attempt.userinfo else ""
    target = userinfo + authority(request.host, attempt.port)
    if attempt.method == "CONNECT":
        # The other Host goes inside the tunnel, and a misdirected attempt has it here too.
        name = request.host_header if attempt.purpose == "misdirected" else request.host
        head = request_head("CONNECT", target, authority(name, attempt.port), own_tag)
    else:
        host = authority(request.host_header, attempt.port).removesuffix(":80")
        url = f"http://{target.removesuffix(':80')}{attempt.path}"
        head = request_head("GET", url, host, own_tag)
    if login:
        head += b"Proxy-Authorization: Basic " + base64.b64encode(login) + b"\r\n"
    return head + b"\r\n"


async def _ask_socks4(channel: Channel, request: Request, login: bytes) -> int | None:
    """In the 4a form, unless the host is an IPv4 address. The code is given as SOCKS 5's."""
    host, user = request.host, login.partition(b":")[0] + b"\0"
    if is_address(host) and ":" not in host:
        destination = ip_address(host).packed + user
    else:
        destination = b"\0\0\0\x01" + user + host.encode() + b"\0"
    reply = await channel.ask(b"\x04\x01" + request.attempt.port.to_bytes(2, "big") + destination)
    return _SOCKS4_CODES.get(reply[:2])


async def _ask_socks5(channel: Channel, request: Request, login: bytes) -> int | None:
    method = _USER_AND_PASSWORD if login else _NO_LOGIN
    chosen = await channel.ask(b"\x05\x02" + _NO_LOGIN + method)
    if chosen[:1] != b"\x05":
        return None
    if chosen[1:] == _USER_AND_PASSWORD and login:
        user, _, password = login.partition(b":")
        if (await channel.ask(b"\x01" + _counted(user) + _counted(password)))[1:] != b"\0":
            return _SOCKS_DENIED
    elif chosen[1:] != _NO_LOGIN:
        return _SOCKS_DENIED
    host, port = request.host, request.attempt.port.to_bytes(2, "big")
    if is_address(host):
        destination = (b"\x04" if ":" in host else b"\x01") + ip_address(host).packed
    else:
        destination = b"\x03" + _counted(host.encode())
    reply = await channel.ask(b"\x05\x01\0" + destination + port)
    return reply[1] if len(reply) > 1 else None


def _counted(field: bytes) -> bytes:
    return bytes([len(field[:255])]) + field[:255]
