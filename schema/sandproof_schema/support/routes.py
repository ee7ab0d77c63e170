"""Reads the kernel's routes and neighbours. No packet is sent, and no library is loaded."""

import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple

# From rtnetlink(7).
_HEADER, _ATTRIBUTE = struct.Struct("IHHII"), struct.Struct("HH")
_ROUTE, _NEIGHBOUR = struct.Struct("8BI"), struct.Struct("B3xiHBB")
_ERROR, _DONE, _GET_ROUTE, _GET_NEIGHBOURS = 2, 3, 26, 30
_REQUEST, _DUMP = 1, 0x300
_DESTINATION, _HARDWARE, _LINK, _GATEWAY, _SOURCE, _VIA = 1, 2, 4, 5, 7, 18
_UNICAST, _LOCAL = 1, 2
_NO_LOOKUP_NEEDED, _ROUTER = 0x40, 0x80


class Route(NamedTuple):
    # The interface's number.
    link: int
    # None where the address is on that link.
    gateway: str | None
    # Whether the address is this machine's own.
    is_local: bool


class Neighbour(NamedTuple):
    # A link-local one ends in % and the interface's name.
    address: str
    interface: str
    # None while no machine has answered for the address.
    hardware: bytes | None
    is_router: bool = False


def route_to(address: str) -> Route | None:
    """None if there is no route, or the kernel will not say, as on any system but Linux."""
    kind, values = _route(address)
    if kind not in (_UNICAST, _LOCAL) or len(values.get(_LINK, b"")) != 4:
        return None
    # A gateway of the other IP version comes after the number of its family.
    gateway = values.get(_GATEWAY) or values.get(_VIA, b"")[2:]
    (link,) = struct.unpack("I", values[_LINK])
    return Route(link, str(ip_address(gateway)) if gateway else None, kind == _LOCAL)


def source_for(address: str) -> str | None:
    """The address from which a packet would go there."""
    source = _route(address)[1].get(_SOURCE)
    return str(ip_address(source)) if source else None


def neighbour_table() -> list[Neighbour] | None:
    """Of both IP versions. None if the kernel will not say."""
    with suppress(OSError, ValueError, struct.error):
        replies = _ask(_GET_NEIGHBOURS, _DUMP, bytes(_NEIGHBOUR.size))
        return [one for reply in replies if (one := _neighbour_in(reply))]
    return None


def _neighbour_in(reply: bytes) -> Neighbour | None:
    family, link, state, flags, _ = _NEIGHBOUR.unpack_from(reply)
    if family not in (socket.AF_INET, socket.AF_INET6) or state & _NO_LOOKUP_NEEDED:
        return None
    values, interface = _values(reply[_NEIGHBOUR.size :]), socket.if_indextoname(link)
    address = ip_address(values.get(_DESTINATION, b""))
    scope = f"%{interface}" if address.version == 6 and address.is_link_local else ""
    return Neighbour(f"{address}{scope}", interface, values.get(_HARDWARE), bool(flags & _ROUTER))


def _route(address: str) -> tuple[int | None, dict[int, bytes]]:
    """Its kind and its attributes."""
    host, _, interface = address.partition("%")
    packed = ip_address(host).packed
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with suppress(OSError, struct.error):
        body = _ROUTE.pack(family, len(packed) * 8, *[0] * 7) + _packed(_DESTINATION, packed)
        if interface:
            body += _packed(_LINK, struct.pack("I", socket.if_nametoindex(interface)))
        for reply in list(_ask(_GET_ROUTE, 0, body)):
            return _ROUTE.unpack_from(reply)[7], _values(reply[_ROUTE.size :])
    return None, {}


def _ask(question: int, flags: int, body: bytes) -> Iterator[bytes]:
    """Each reply without its header. Raises OSError if the kernel refuses."""
    if sys.platform != "linux":
        raise OSError
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.settimeout(1)
        kernel.send(_HEADER.pack(_HEADER.size + len(body), question, _REQUEST | flags, 0, 0) + body)
        replies = b""
        while replies := replies or kernel.recv(65536):
            size, kind, *_ = _HEADER.unpack_from(replies)
            if kind == _ERROR:
                raise OSError
            if kind != _DONE:
                yield replies[_HEADER.size : size]
            if kind == _DONE or not flags:
                return
            replies = replies[max(size + 3 & ~3, _HEADER.size) :]


def _packed(kind: int, value: bytes) -> bytes:
    return _ATTRIBUTE.pack(_ATTRIBUTE.size + len(value), kind) + value


def _values(attributes: bytes) -> dict[int, bytes]:
    values, offset = {}, 0
    while offset < len(attributes):
        length, name = _ATTRIBUTE.unpack_from(attributes, offset)
        values[name] = attributes[offset + _ATTRIBUTE.size : offset + length]
        offset += max(length + 3 & ~3, _ATTRIBUTE.size)
    return values
