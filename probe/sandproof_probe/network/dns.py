"""Just enough DNS to ask for an address and tell what kind of answer came (RFC 1035)."""

import os
import struct

from sandproof_schema.observations.network import DnsAnswer

_A, _CNAME, _SOA = 1, 5, 6
_RESPONSE, _AUTHORITATIVE, _RECURSE = 0x8000, 0x0400, 0x0100
# A filtering resolver answers with 0.0.0.0 or a loopback address.
_SINKHOLE_FIRST_BYTES = (b"\0", b"\x7f")


def query(name: str) -> bytes:
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    header = os.urandom(2) + struct.pack("!5H", _RECURSE, 1, 0, 0, 0)
    return header + labels + b"\0" + struct.pack("!HH", _A, 1)


def parse_answer(message: bytes) -> DnsAnswer | None:
    """None for anything that is not a well-formed response."""
    try:
        _, flags, questions, answers, authorities, _ = struct.unpack_from("!6H", message)
        offset = 12
        for _ in range(questions):
            offset = _past_name(message, offset) + 4
        addresses, quotes_zone = 0, False
        for _ in range(answers + authorities):
            offset = _past_name(message, offset)
            kind, _, _, size = struct.unpack_from("!HHIH", message, offset)
            offset += 10
            sinkhole = message[offset : offset + 1] in _SINKHOLE_FIRST_BYTES
            addresses += kind == _CNAME or (kind == _A and not sinkhole)
            quotes_zone |= kind == _SOA
            offset += size
    except (struct.error, IndexError):
        return None
    if not flags & _RESPONSE:
        return None
    relayed = quotes_zone and not flags & _AUTHORITATIVE
    return DnsAnswer(rcode=flags & 0xF, addresses=addresses, relayed=relayed)


def _past_name(message: bytes, offset: int) -> int:
    while length := message[offset]:
        if length >= 0xC0:  # a pointer ends the name, and is never followed
            return offset + 2
        offset += length + 1
    return offset + 1
