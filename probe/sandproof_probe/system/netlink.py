"""The kernel's lists of links, addresses and routes. /proc shows only the main IPv4 table."""

import os
import socket
import struct
import sys
from collections.abc import Iterator
from ipaddress import ip_address
from typing import Any, NamedTuple

# From netlink(7) and rtnetlink(7).
_HEADER, _ATTRIBUTE = struct.Struct("IHHII"), struct.Struct("HH")
_LINK, _ADDRESS, _ROUTE = struct.Struct("BxHiII"), struct.Struct("4BI"), struct.Struct("8BI")
_GET_LINKS, _GET_ADDRESSES, _GET_ROUTES = 18, 22, 26
_DUMP, _ERROR, _DONE = 0x301, 2, 3
_PEER, _LOCAL = 1, 2
_DESTINATION, _OUT, _GATEWAY, _MULTIPATH, _TABLE, _VIA, _NEXT_HOP = 1, 4, 5, 9, 15, 18, 30
_UNICAST, _MAIN_TABLE, _LOOPBACK, _POINT_TO_POINT = 1, 254, 0x8, 0x10
_IP = (socket.AF_INET, socket.AF_INET6)


class _Entry(NamedTuple):
    fields: tuple[Any, ...]
    attributes: dict[int, bytes]


def own_addresses() -> list[str]:
    """Raises OSError."""
    return [
        str(ip_address(attributes.get(_LOCAL) or attributes[_PEER]))
        for fields, attributes in _dump(_GET_ADDRESSES, _ADDRESS)
        if fields[0] in _IP
    ]


def onward_routes() -> Iterator[str]:
    """Of every table, those that hand a packet to another machine to pass on. Raises OSError."""
    flags = {fields[2]: fields[3] for fields, _ in _dump(_GET_LINKS, _LINK)}
    for (family, bits, _, _, low_table, _, _, kind, _), attributes in _dump(_GET_ROUTES, _ROUTE):
        if family not in _IP or kind != _UNICAST:
            continue
        network = ip_address(attributes[_DESTINATION]) if bits else None
        link = flags.get(_number(attributes.get(_OUT), 0), 0)
        is_for_the_link = bool(network and (network.is_link_local or network.is_multicast))
        # A gateway of the other IP version comes after the number of its family.
        if gateway := attributes.get(_GATEWAY) or attributes.get(_VIA, b"")[2:]:
            way = f"via {ip_address(gateway)}"
        elif _MULTIPATH in attributes or _NEXT_HOP in attributes:
            way = "via a group of next hops"
        elif link & _POINT_TO_POINT and not is_for_the_link:
            way = "through a tunnel"
        elif not (bits or link & _LOOPBACK):
            way = "on a link"
        else:
            continue
        table = _number(attributes.get(_TABLE), low_table)
        start = network or ("0.0.0.0" if family == socket.AF_INET else "::")
        yield f"{start}/{bits} {way}" + ("" if table == _MAIN_TABLE else f" in table {table}")


def _number(value: bytes | None, otherwise: int) -> int:
    return int(struct.unpack("I", value)[0]) if value else otherwise


def _dump(request: int, layout: struct.Struct) -> Iterator[_Entry]:
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.settimeout(1)
        head = _HEADER.pack(_HEADER.size + layout.size, request, _DUMP, 0, 0)
        kernel.send(head + bytes(layout.size))
        while True:
            for kind, body in _parts(kernel.recv(65536), _HEADER):
                if kind in (_ERROR, _DONE):
                    if code := -int.from_bytes(body[:4], sys.byteorder, signed=True):
                        raise OSError(code, os.strerror(code))
                    return
                attributes = dict(_parts(body[layout.size :], _ATTRIBUTE))
                yield _Entry(layout.unpack_from(body), attributes)


def _parts(data: bytes, header: struct.Struct) -> Iterator[tuple[int, bytes]]:
    """Messages and attributes alike start with their length and kind, and are padded to four."""
    offset = 0
    while offset + header.size <= len(data):
        length, kind, *_ = header.unpack_from(data, offset)
        yield kind, data[offset + header.size : offset + length]
        offset += max(length + 3 & ~3, header.size)
