"""The watcher's readers of packets, and of what the host's own programs list."""

import struct
from ipaddress import ip_address

from sandproof_probe.watcher.fates import Fates
from sandproof_probe.watcher.forwards import rules_in
from sandproof_probe.watcher.packets import sighting_of
from sandproof_probe.watcher.ports import from_netstat
from sandproof_schema.protocols.wire import STAYED, FlowFields, segment_size

_NONCE = "0123456789abcdef0123"
_V4 = b"\x45" + bytes(8) + b"%c\0\0\xc0\0\2\2\xcb\0\x71\x42"
_V6 = b"\x60" + bytes(5) + b"%c\0" + (b"\x20\1\x0d\xb8" + bytes(11) + b"\1") * 2
_OPENING = struct.pack("!HHI12xBBH", 40000, 443, 7, 2, 4, segment_size(_NONCE))
_DATAGRAM = struct.pack("!HH4x", 40000, 53) + _NONCE.encode()
PACKET_SEEDS = [
    header % protocol + segment
    for header in (_V4, _V6)
    for protocol, segment in ((6, _OPENING), (17, _DATAGRAM), (1, _DATAGRAM))
]
LISTING_SEEDS = [
    b"ip daddr 192.0.2.1 tcp dport { 80, 8000-8010 } dnat to 192.0.2.2:80 comment x\n",
    b"map m { elements = { 80 : 192.0.2.2 . 81 } }\ndnat ip addr . port to tcp dport map @m\n",
    b"-A DOCKER -d 2001:db8::1/128 -p udp --dport 53 -j DNAT --to-destination [2001:db8::2]:53\n",
    b"tcp4 0 0 *.22 *.* LISTEN\n  TCP    [::1]:80    [::]:0    LISTENING\n",
]


def check_packet(data: bytes) -> None:
    """Whatever a packet holds, one that was seen to leave never counts as stopped."""
    came, left = sighting_of(data, "in", _NONCE), sighting_of(data, "out", _NONCE)
    if not (came and left):
        return
    assert came.transport == "tcp" or _NONCE.encode() in data.lower()
    flow = FlowFields(
        transport=came.transport,
        address=came.destination[0],
        port=came.destination[1],
        source=came.source[0],
        source_ports=[came.source[1]],
        marked=came.marked,
        link=2,
        hop="192.0.2.1",
        silent=True,
    )
    translated = left._replace(source=("198.51.100.1", 50000))
    assert Fates([came, translated], [flow], (), lambda _: False).of(flow) not in STAYED


def check_listing(data: bytes) -> None:
    text = data.decode(errors="replace")
    rules = [(rule.to_address, rule.to_port or 1) for rule in rules_in(text)]
    for address, port in (*rules, *(from_netstat(text) or ())):
        assert str(ip_address(address)) == address and port > 0
