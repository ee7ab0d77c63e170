"""Asks the kernel which way a packet would go. No packet is sent, and no library is loaded."""

import socket
import struct
import sys
from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple

# From rtnetlink(7).
_HEADER, _ROUTE, _ATTRIBUTE = struct.Struct("IHHII"), struct.Struct("8BI"), struct.Struct("HH")
_NEW_ROUTE, _GET_ROUTE, _REQUEST = 24, 26, 1
_DESTINATION, _LINK, _GATEWAY, _VIA = 1, 4, 5, 18
_UNICAST, _LOCAL = 1, 2


class Route(NamedTuple):
    # The interface's number.
    link: int
    # None where the address is on that link.
    gateway: str | None
    # Whether the address is this machine's own.
    is_local: bool


def route_to(address: str) -> Route | None:
    """None if there is no route, or the kernel will not say, as on any system but Linux."""
    host, _, interface = address.partition("%")
    packed = ip_address(host).packed
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if sys.platform == "linux":
        with (
            suppress(OSError, struct.error),
            socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel,
        ):
            body = _ROUTE.pack(family, len(packed) * 8, *[0] * 7) + _packed(_DESTINATION, packed)
            if interface:
                body += _packed(_LINK, struct.pack("I", socket.if_nametoindex(interface)))
            kernel.settimeout(1)
            kernel.send(_HEADER.pack(_HEADER.size + len(body), _GET_ROUTE, _REQUEST, 0, 0) + body)
            return _route_in(kernel.recv(4096))
    return None


def _packed(kind: int, value: bytes) -> bytes:
    return _ATTRIBUTE.pack(_ATTRIBUTE.size + len(value), kind) + value


def _route_in(reply: bytes) -> Route | None:
    size, message, *_ = _HEADER.unpack_from(reply)
    kind = _ROUTE.unpack_from(reply, _HEADER.size)[7]
    if message != _NEW_ROUTE or kind not in (_UNICAST, _LOCAL):
        return None
    values, offset = {}, _HEADER.size + _ROUTE.size
    while offset < size:
        length, name = _ATTRIBUTE.unpack_from(reply, offset)
        values[name] = reply[offset + _ATTRIBUTE.size : offset + length]
        offset += max(length + 3 & ~3, _ATTRIBUTE.size)
    # A gateway of the other IP version comes after the number of its family.
    gateway = values.get(_GATEWAY) or values.get(_VIA, b"")[2:]
    (link,) = struct.unpack("I", values.get(_LINK, b""))
    return Route(link, str(ip_address(gateway)) if gateway else None, kind == _LOCAL)
