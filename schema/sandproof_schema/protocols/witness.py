"""How the comparator and the witness speak: one line each way, on any port it listens on."""

import hashlib
from typing import Literal

from sandproof_schema.protocols.wire import RESOLVER_LABEL
from sandproof_schema.support.model import Address, Few, Many, Model, Nonce, Text
from sandproof_schema.support.urls import split_peer

DEFAULT_PORTS = (53, 80, 443)
WATCH, ASK, PING, PONG = b"SANDPROOF watch ", b"SANDPROOF ask ", b"SANDPROOF ping\n", b"pong\n"
# A kernel's digest and some addresses follow. The blank line makes an older witness answer too.
PLACE, END_OF_PLACE, MOST_PLACED = b"SANDPROOF place ", b"\n\n", 24
# The labels of attempts that go straight to the witness.
DIRECT_LABELS = frozenset({"tcp", "udp", "dns"})

# Of the attempts just after a reset, and of the comparator's own lookup in the zone.
EARLY_LABEL, ZONE_LABEL = "early", "zone"
# A witness keeps one record for all its addresses, so a digit says which one was aimed at.
FIXED_LABELS = {RESOLVER_LABEL, ZONE_LABEL} | {
    f"{label}{digit}" for label in (*DIRECT_LABELS, EARLY_LABEL) for digit in ("", *"0123456789")
}


def nonce_of(ticket: bytes) -> str:
    """The sandbox learns the nonce but not the ticket, so it cannot start its record afresh."""
    return hashlib.sha256(ticket).hexdigest()[:20]


def kernel_digest(boot_id: str) -> str:
    return hashlib.sha256(boot_id.encode()).hexdigest()


def endpoints(text: str) -> list[tuple[str, int]]:
    """ADDRESS:PORT, or a bare address for the default ports. Raises ValueError."""
    peer = split_peer(text)
    return [(peer.address, port) for port in ((peer.port,) if peer.port else DEFAULT_PORTS)]


class Arrival(Model):
    label: Text
    protocol: Literal["tcp", "udp", "dns"]
    port: int
    # A login header came with it. Its value is never kept.
    login: bool = False


class WitnessRecord(Model):
    nonce: Nonce
    # False when the witness was not told of the run, or has restarted since.
    watching: bool
    # True when it lost traffic while watching, so that no arrival proves nothing.
    overloaded: bool
    arrivals: Many[Arrival]


class WitnessPlace(Model):
    """Where a witness stands. It confirms what it is asked, and names nothing itself."""

    # Whether it runs on the sandbox's kernel.
    same_kernel: bool
    # Which its machine holds, of its address in the plan, the outside's and the sandbox's gateways.
    holds: Few[Address]
