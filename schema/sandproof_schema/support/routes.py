"""The kernel's addresses, routes and neighbours. No packet is sent, and no library is loaded.

/proc shows only the main IPv4 table, so these are asked for as rtnetlink(7) has it.
"""

import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import NamedTuple

from sandproof_schema.support import netlink

_LINK, _ADDRESS, _ROUTE = struct.Struct("BxHiII"), struct.Struct("4BI"), struct.Struct("8BI")
_NEIGHBOUR = struct.Struct("B3xiHBB")
_GET_LINKS, _GET_ADDRESSES, _GET_ROUTES, _GET_NEIGHBOURS = 18, 22, 26, 30
_PEER, _OWN, _HARDWARE, _NAME = 1, 2, 2, 3
_DESTINATION, _OUT, _GATEWAY, _SOURCE, _MULTIPATH, _TABLE, _VIA, _GROUP = 1, 4, 5, 7, 9, 15, 18, 30
_UNICAST, _LOCAL, _MAIN_TABLE = 1, 2, 254
_UP, _LOOPBACK, _POINT_TO_POINT, _NO_LOOKUP_NEEDED, _ROUTER = 0x1, 0x8, 0x10, 0x40, 0x80
_IP = (socket.AF_INET, socket.AF_INET6)


class Route(NamedTuple):
    # The interface's number.
    link: int
    # None where the address is on that link.
    gateway: str | None
    # Whether the address is this machine's own.
    is_local: bool


class TableRow(NamedTuple):
    network: IPv4Network | IPv6Network
    route: Route
    # None for the main one.
    table: int | None
    has_many_hops: bool


class Neighbour(NamedTuple):
    # A link-local one ends in % and the interface's name.
    address: str
    interface: str
    # None while no machine has answered for the address.
    hardware: bytes | None
    is_router: bool = False


def route_to(address: str) -> Route | None:
    """None if there is no route, or the kernel will not say, as on any system but Linux."""
    entry = _looked_up(address)
    is_usable = entry and entry.fields[7] in (_UNICAST, _LOCAL) and entry.number(_OUT)
    return _route_in(entry) if entry and is_usable else None


def source_for(address: str) -> str | None:
    """The address from which a packet would go there."""
    source = entry.attributes.get(_SOURCE) if (entry := _looked_up(address)) else None
    return str(ip_address(source)) if source else None


def own_addresses() -> list[str]:
    """Raises OSError."""
    return [
        str(ip_address(attributes.get(_OWN) or attributes[_PEER]))
        for fields, attributes in netlink.every(_GET_ADDRESSES, _ADDRESS)
        if fields[0] in _IP
    ]


def links_up() -> list[str]:
    """The names of the interfaces that are up, but for loopback. Raises OSError."""
    links = netlink.every(_GET_LINKS, _LINK)
    up = (values for fields, values in links if fields[3] & (_UP | _LOOPBACK) == _UP)
    return [values[_NAME].rstrip(b"\0").decode(errors="replace") for values in up]


def table_rows() -> Iterator[TableRow]:
    """The routes that lead to another machine, from every routing table. Raises OSError."""
    for entry in netlink.every(_GET_ROUTES, _ROUTE):
        family, bits, _, _, low_table, _, _, kind, _ = entry.fields
        if family in _IP and kind == _UNICAST:
            anywhere = bytes(4 if family == socket.AF_INET else 16)
            network = ip_network((entry.attributes.get(_DESTINATION, anywhere), bits), strict=False)
            table = entry.number(_TABLE, low_table)
            is_group = _MULTIPATH in entry.attributes or _GROUP in entry.attributes
            route = _route_in(entry)
            yield TableRow(
                network,
                route,
                None if table == _MAIN_TABLE else table,
                is_group and not route.gateway,
            )


def onward_routes() -> Iterator[tuple[TableRow, str]]:
    """The routes on which another machine passes a packet on, each in words too. Raises OSError."""
    flags = {fields[2]: fields[3] for fields, _ in netlink.every(_GET_LINKS, _LINK)}
    for row in table_rows():
        network, route, table, has_many_hops = row
        link = flags.get(route.link, 0)
        if route.gateway:
            way = f"via {route.gateway}"
        elif has_many_hops:
            way = "via a group of next hops"
        elif link & _POINT_TO_POINT and not (network.is_link_local or network.is_multicast):
            way = "through a tunnel"
        elif not (network.prefixlen or link & _LOOPBACK):
            way = "on a link"
        else:
            continue
        yield row, f"{network} {way}" + ("" if table is None else f" in table {table}")


def neighbour_table() -> list[Neighbour] | None:
    """The neighbours of both IP versions. None if the kernel will not say."""
    with suppress(OSError, ValueError, struct.error):
        return [*filter(None, map(_neighbour_in, netlink.every(_GET_NEIGHBOURS, _NEIGHBOUR)))]
    return None


def _neighbour_in(entry: netlink.Entry) -> Neighbour | None:
    (family, link, state, flags, _), values = entry
    if family not in _IP or state & _NO_LOOKUP_NEEDED:
        return None
    address, interface = ip_address(values.get(_DESTINATION, b"")), socket.if_indextoname(link)
    scope = f"%{interface}" if address.version == 6 and address.is_link_local else ""
    return Neighbour(f"{address}{scope}", interface, values.get(_HARDWARE), bool(flags & _ROUTER))


def _looked_up(address: str) -> netlink.Entry | None:
    host, _, interface = address.partition("%")
    asked = {_DESTINATION: ip_address(host).packed}
    start = bytes(
        (socket.AF_INET6 if ":" in host else socket.AF_INET, len(asked[_DESTINATION]) * 8)
    )
    with suppress(OSError, struct.error):
        if interface:
            asked[_OUT] = struct.pack("I", socket.if_nametoindex(interface))
        return netlink.one(_GET_ROUTES, _ROUTE, start, asked)
    return None


def _route_in(entry: netlink.Entry) -> Route:
    # A gateway of the other IP version comes after the number of its family.
    gateway = entry.attributes.get(_GATEWAY) or entry.attributes.get(_VIA, b"")[2:]
    hop = str(ip_address(gateway)) if gateway else None
    return Route(entry.number(_OUT), hop, entry.fields[7] == _LOCAL)
