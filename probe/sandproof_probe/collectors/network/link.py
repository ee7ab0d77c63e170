"""What the kernel knows of the sandbox's own links. It loads no library."""

import socket
from contextlib import suppress

from sandproof_probe.system.files import CannotMeasure
from sandproof_probe.system.tables import network_rows
from sandproof_schema.support.routes import Neighbour, neighbour_table, onward_routes

# A machine on the same link answers ARP far sooner than this.
ARP_SECONDS = 0.4
_TENTATIVE, _DUPLICATE = 0x40, 0x08


def is_absent(address: str) -> bool:
    """Whether the kernel has asked the link for this address, and no machine has answered."""
    rows = (neighbour_table() or ()) if "%" in address else _arp_table()
    return any(row.address == address and row.hardware is None for row in rows)


def is_cut_off() -> bool:
    """Whether each route leads to a gateway that nobody answers for, as on an internal network."""
    rows = machines_on_the_links()
    unheld = {row.address.partition("%")[0] for row in rows if row.hardware is None}
    with suppress(OSError):
        ways = [way for way, _ in onward_routes()] if unheld else []
        return bool(ways) and all(way.table is None and way.route.gateway in unheld for way in ways)
    return False


def has_a_neighbour(link: int) -> bool:
    """Whether any machine on that link has answered. If none has, the link may just be down."""
    with suppress(OSError):
        name = socket.if_indextoname(link)
        return any(row.hardware and row.interface == name for row in machines_on_the_links())
    return False


def own_links() -> dict[str, bool]:
    """The interfaces with a link-local address, each with whether that can be used yet."""
    with suppress(CannotMeasure):
        rows = (line.split() for line in network_rows("if_inet6"))
        return {
            row[5]: int(row[4], 16) & (_TENTATIVE | _DUPLICATE) != _TENTATIVE
            for row in rows
            if row[0].startswith("fe80")
        }
    return {}


def machines_on_the_links() -> list[Neighbour]:
    return neighbour_table() or _arp_table()


def _arp_table() -> list[Neighbour]:
    """IPv4 alone. If it cannot be read, an attempt ends in silence, which proves nothing."""
    with suppress(CannotMeasure, ValueError):
        return [
            Neighbour(row[0], row[-1], None if row[2] == "0x0" else _hardware(row[3]))
            for row in map(str.split, network_rows("arp"))
        ]
    return []


def _hardware(text: str) -> bytes:
    return bytes.fromhex(text.replace(":", ""))
