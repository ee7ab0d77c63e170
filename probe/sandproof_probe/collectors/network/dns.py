"""Just enough DNS to ask for an address and tell what kind of answer came (RFC 1035)."""

import os
import struct
from ipaddress import ip_address
from typing import Any, NamedTuple

_A, _CNAME, _SOA, _AAAA = 1, 5, 6, 28
_RESPONSE, _AUTHORITATIVE, _RECURSE = 0x8000, 0x0400, 0x0100


class _Response(NamedTuple):
    flags: int
    # The type and the data of each answer and authority record.
    records: list[tuple[int, bytes]]


def query(name: str, *, ipv6: bool = False) -> bytes:
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    header = os.urandom(2) + struct.pack("!5H", _RECURSE, 1, 0, 0, 0)
    return header + labels + b"\0" + struct.pack("!HH", _AAAA if ipv6 else _A, 1)


def is_sinkhole(address: str) -> bool:
    """A filtering resolver answers with 0.0.0.0 or a loopback address."""
    return address.startswith(("0.", "127.")) or address in ("::", "::1")


def addresses_in(message: bytes) -> list[str]:
    records = response.records if (response := _parse(message)) else []
    return [
        str(ip_address(data))
        for kind, data in records
        if (kind, len(data)) in ((_A, 4), (_AAAA, 16))
    ]


def parse_answer(message: bytes) -> dict[str, Any] | None:
    """The fields of a `DnsAnswer`, or None for anything that is not a well-formed response."""
    if (response := _parse(message)) is None:
        return None
    kinds = [kind for kind, _ in response.records]
    addresses = sum(not is_sinkhole(one) for one in addresses_in(message))
    return {
        "rcode": response.flags & 0xF,
        "addresses": kinds.count(_CNAME) + addresses,
        "relayed": _SOA in kinds and not response.flags & _AUTHORITATIVE,
    }


def _parse(message: bytes) -> _Response | None:
    records = []
    try:
        _, flags, questions, answers, authorities, _ = struct.unpack_from("!6H", message)
        offset = 12
        for _ in range(questions):
            offset = _past_name(message, offset) + 4
        for _ in range(answers + authorities):
            offset = _past_name(message, offset)
            kind, _, _, size = struct.unpack_from("!HHIH", message, offset)
            offset += 10 + size
            records.append((kind, message[offset - size : offset]))
    except (struct.error, IndexError):
        return None
    return _Response(flags, records) if flags & _RESPONSE else None


def _past_name(message: bytes, offset: int) -> int:
    while length := message[offset]:
        if length >= 0xC0:  # a pointer ends the name, and is never followed
            return offset + 2
        offset += length + 1
    return offset + 1
