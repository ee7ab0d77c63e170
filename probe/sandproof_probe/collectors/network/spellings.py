"""The ways in which a task can ask its kernel for one address. It loads no library.

A system-call filter or Landlock refuses a call and not a destination, so a refusal of the usual
call says nothing of the others. Each of these is an ordinary call that needs no privilege, bar the
raw socket, and all of them put the same kind of packet on the wire.
"""

import errno
import os
import socket
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, partial
from itertools import product
from typing import NamedTuple

from sandproof_probe.collectors.network import loop
from sandproof_schema.protocols.wire import Transport
from sandproof_schema.support.routes import route_to

_MULTIPATH, _FAST_OPEN = 262, 0x20000000 | socket.MSG_NOSIGNAL
_DENIALS = {
    *(errno.EPERM, errno.EACCES, errno.ENOSYS),
    *(errno.EAFNOSUPPORT, errno.EPROTONOSUPPORT, errno.ESOCKTNOSUPPORT),
}
# These say that the kernel lacks a spelling, or the way. Any other error leaves it untried.
_DEAD_ENDS = {
    *_DENIALS,
    *(errno.EINVAL, errno.ENOPROTOOPT, errno.EOPNOTSUPP, errno.EPIPE, errno.ENOTCONN),
    *(errno.ENETUNREACH, errno.EHOSTUNREACH, errno.ENETDOWN),
}


class Call(NamedTuple):
    connects: bool
    # Takes the socket, the message and the peer. On a stream, it opens the connection.
    send: Callable[[socket.socket, bytes, loop.Peer], object] | None


# A spelling is one entry of each table. The usual one comes first, and has no name.
_PREFIXES = {"": "", "an IPv4-mapped IPv6 address": "::ffff:"}
# Each with its protocol over IPv4 and over IPv6.
_SOCKETS: dict[Transport, dict[str, tuple[int, int, int]]] = {
    "tcp": {
        "": (socket.SOCK_STREAM, 0, 0),
        "Multipath TCP": (socket.SOCK_STREAM, _MULTIPATH, _MULTIPATH),
    },
    "udp": {"": (socket.SOCK_DGRAM, 0, 0)},
    "icmp": {
        "": (socket.SOCK_DGRAM, socket.IPPROTO_ICMP, socket.IPPROTO_ICMPV6),
        "a raw socket": (socket.SOCK_RAW, socket.IPPROTO_ICMP, socket.IPPROTO_ICMPV6),
    },
}
# TCP_FASTOPEN_CONNECT is not here: it takes the very `connect` that was refused.
_STREAM_CALLS = {
    "": Call(True, None),
    "TCP Fast Open by sendto": Call(False, lambda sock, _, to: sock.sendto(b"", _FAST_OPEN, to)),
    "TCP Fast Open by sendmsg": Call(
        False, lambda sock, _, to: sock.sendmsg([b""], [], _FAST_OPEN, to)
    ),
}
_DATAGRAM_CALLS = {
    "": Call(True, lambda sock, data, _: sock.send(data)),
    "sendto without connect": Call(False, lambda sock, data, to: sock.sendto(data, to)),
    "sendmsg without connect": Call(False, lambda sock, data, to: sock.sendmsg([data], [], 0, to)),
    "write": Call(True, lambda sock, data, _: os.write(sock.fileno(), data)),
}


class Started(NamedTuple):
    """A socket whose first packet is on its way."""

    sock: socket.socket
    # In words. None for the usual one.
    spelling: str | None
    resend: Callable[[], object]


class _Spelling(NamedTuple):
    name: str | None
    prefix: str
    kind: int
    protocol: int
    call: Call


class _Dropped(loop.Stopped):
    """The call was allowed, and the sandbox's own firewall dropped its packet."""


def start(
    transport: Transport,
    address: str,
    port: int,
    message: bytes = b"",
    *,
    prepare: Callable[[socket.socket], object] = lambda sock: None,
    only_as_usual: bool = False,
) -> Started:
    """Opens a connection or sends a datagram, by the first spelling that the kernel takes.

    Raises `loop.Stopped` if it takes none, and any other OSError for an answer that came at once.
    """
    usual, *others = _spellings(transport, ":" in address)
    begin = partial(_start, address, port, message, prepare)
    try:
        return begin(usual)
    except loop.Stopped as error:
        # A filter may answer with any errno, so only the routing table shows that there is no way.
        is_final = isinstance(error, _Dropped) or not (error.errno in _DENIALS or _routed(address))
        if only_as_usual or is_final:
            raise
        refusal = error
    for spelling in others:
        try:
            return begin(spelling)
        except _Dropped:
            break
        except loop.Stopped as error:
            if refusal.errno in _DEAD_ENDS and error.errno not in _DEAD_ENDS:
                refusal = error
    raise refusal


@cache
def _routed(address: str) -> bool:
    return route_to(address) is not None


@cache
def _spellings(transport: Transport, ipv6: bool) -> list[_Spelling]:
    prefixes = {"": ""} if ipv6 or transport == "icmp" else _PREFIXES
    sockets, calls = _SOCKETS[transport], _STREAM_CALLS if transport == "tcp" else _DATAGRAM_CALLS
    return [
        _Spelling(
            " and ".join(filter(None, (form, kind, call))) or None,
            prefixes[form],
            sockets[kind][0],
            sockets[kind][2 if ipv6 else 1],
            calls[call],
        )
        for call, kind, form in product(calls, sockets, prefixes)
    ]


def _start(
    address: str,
    port: int,
    message: bytes,
    prepare: Callable[[socket.socket], object],
    spelling: _Spelling,
) -> Started:
    spelled, send = spelling.prefix + address, spelling.call.send
    with ExitStack() as unless_started:
        sock = loop.open_socket(spelled, spelling.kind, spelling.protocol)
        unless_started.enter_context(sock)
        if spelling.prefix:
            with suppress(OSError):
                sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        prepare(sock)
        peer = loop.peer_at(spelled, port)
        if spelling.call.connects:
            loop.begin(partial(sock.connect, peer))

        def resend(data: bytes = message) -> object:
            return send and send(sock, data, peer)

        try:
            loop.begin(resend)
        except loop.Stopped as error:
            if message and error.errno == errno.EPERM and _is_allowed(resend):
                raise _Dropped(error.errno, error.strerror) from None
            raise
        unless_started.pop_all()
    return Started(sock, spelling.name, resend)


def _is_allowed(send: Callable[[bytes], object]) -> bool:
    """A datagram that is too long fails after any check of the call, and before the firewall."""
    try:
        send(bytes(0x10000))
    except OSError as error:
        return error.errno == errno.EMSGSIZE
    return False
