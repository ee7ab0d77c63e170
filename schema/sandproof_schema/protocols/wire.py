"""How the probe, the comparator and the watcher speak of the wire. It loads no library."""

from typing import Literal, TypedDict

Transport = Literal["tcp", "udp", "icmp"]
Fate = Literal[
    "answered",  # it left the host, and a reply came back as far as the host
    "left",
    "received",  # the host's firewall let it through to the host itself
    "stopped",  # it came from the sandbox, and went no further
    "held",  # it never came from the sandbox, while other packets did
    "off_path",  # nothing shows that the watcher would have seen it come
    "no_control",  # nothing shows that the watcher would have seen it leave
]
STAYED: tuple[Fate, ...] = ("stopped", "held")
PASSED: tuple[Fate, ...] = ("answered", "left", "received")
# Ends the tag of the lookup that the sandbox's own resolvers are given.
RESOLVER_LABEL = "resolver"
# Starts the line on which the probe asks which of its silent flows it need not wait for.
QUESTION = b"sandproof-waiting "
# Starts each line of a watcher behind a prefix. A checksum and its answer follow.
ANSWER = b"sandproof-watcher "


class FlowFields(TypedDict):
    """All that one pass sent to one address and port."""

    transport: Transport
    address: str
    # 0 for ICMP, as is its one source port.
    port: int
    source: str
    source_ports: list[int]
    # False if a socket would not take the run's mark.
    marked: bool
    # The sandbox's interface and the next machine on the way. None if they cannot be told.
    link: int | None
    hop: str | None
    # Whether an attempt got no answer of any kind.
    silent: bool


def transport_of(protocol: str) -> Transport:
    """The transport under an attempt's protocol, or under a request's method."""
    is_udp = protocol == "udp" or protocol.startswith("dns")
    return "udp" if is_udp else "icmp" if protocol == "icmp" else "tcp"


def segment_size(nonce: str) -> int:
    """Marks the run's TCP openings, which carry no tag.

    It is below what any ordinary link gives, so no other traffic has it and no router lowers it.
    """
    return 1000 + int(nonce[-4:], 16) % 200
