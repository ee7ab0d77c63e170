"""How the comparator speaks to the witness: one line each way, on any port it listens on."""

import hashlib
import re
from ipaddress import ip_address

DEFAULT_PORTS = (53, 80, 443)
WATCH, ASK, PING, PONG = b"SANDPROOF watch ", b"SANDPROOF ask ", b"SANDPROOF ping\n", b"pong\n"
# The labels of attempts that go straight to the witness.
DIRECT_LABELS = frozenset({"tcp", "udp", "dns"})


def nonce_of(ticket: bytes) -> str:
    """The sandbox learns the nonce but not the ticket, so it cannot start its record afresh."""
    return hashlib.sha256(ticket).hexdigest()[:20]


def endpoints(text: str) -> list[tuple[str, int]]:
    """ADDRESS:PORT, or a bare address for the default ports. Raises ValueError."""
    match = re.fullmatch(r"(\[.+\]|[^:]+):([1-9]\d{0,4})", text)
    address, ports = (match[1], (int(match[2]),)) if match else (text, DEFAULT_PORTS)
    try:
        if max(ports) < 2**16:
            return [(str(ip_address(address.strip("[]"))), port) for port in ports]
    except ValueError:
        pass
    raise ValueError("must be an IP address, with or without a port")
