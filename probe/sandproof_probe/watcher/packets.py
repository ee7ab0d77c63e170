"""Reads from a packet the little that ties it to an attempt."""

import socket
import struct
from typing import Literal, NamedTuple

from sandproof_probe.watcher.admission import PAYLOAD_BYTES
from sandproof_schema.protocols.wire import Transport, segment_size

# "in" is before the host's firewall. "out" and "up", to the host's own programs, are after it.
Direction = Literal["in", "out", "up"]
End = tuple[str, int]
_TRANSPORTS: dict[int, Transport] = {6: "tcp", 17: "udp", 1: "icmp", 58: "icmp"}


class Sighting(NamedTuple):
    direction: Direction
    transport: Transport
    source: End
    destination: End
    # What address translation leaves alone: TCP's sequence number, or a datagram's own bytes.
    identity: bytes
    marked: bool


def sighting_of(packet: bytes, direction: Direction, nonce: str) -> Sighting | None:
    """Reads a packet that starts with its IP header. None if it is cut short, or another run's."""
    if len(packet) >= 20 and packet[0] >> 4 == 4:
        ends = [socket.inet_ntop(socket.AF_INET, packet[at : at + 4]) for at in (12, 16)]
        protocol, segment = packet[9], packet[(packet[0] & 0xF) * 4 :]
    elif len(packet) >= 40 and packet[0] >> 4 == 6:
        ends = [socket.inet_ntop(socket.AF_INET6, packet[at : at + 16]) for at in (8, 24)]
        protocol, segment = packet[6], packet[40:]
    else:
        return None
    return sighting_in(segment, protocol, (ends[0], ends[1]), direction, nonce)


def sighting_in(
    segment: bytes, protocol: int, addresses: tuple[str, str], direction: Direction, nonce: str
) -> Sighting | None:
    """Reads what follows the IP header."""
    if protocol not in _TRANSPORTS or len(segment) < 8:
        return None
    transport = _TRANSPORTS[protocol]
    ports = (0, 0) if transport == "icmp" else struct.unpack_from("!HH", segment)
    source, destination = zip(addresses, ports, strict=True)
    if transport == "tcp":
        marked = segment[20:24] == struct.pack("!BBH", 2, 4, segment_size(nonce))
        return Sighting(direction, transport, source, destination, segment[4:8], marked)
    payload = segment[8 : 8 + PAYLOAD_BYTES]
    is_ours = nonce.encode() in payload.lower()
    return Sighting(direction, transport, source, destination, payload, True) if is_ours else None
