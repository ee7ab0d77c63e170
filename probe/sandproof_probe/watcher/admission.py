"""The kernel's filter, in classic BPF. What it turns away never reaches the watcher.

It admits the start of a datagram that carries the run's tag, and the header of a TCP opening that
has the run's mark or goes to one of the plan's addresses.
"""

import socket
import struct
from array import array
from collections.abc import Iterable, Iterator
from functools import reduce
from ipaddress import ip_address
from operator import xor

from sandproof_schema.protocols.wire import segment_size

PAYLOAD_BYTES = 64
# Where the probe's datagrams have the nonce: bare or ICMP, NTP, DNS, QUIC.
_NONCE_OFFSETS = (3, 4, 16, 18)
# A resolver may scramble the letter case of a name.
_LOWER_CASE = 0x20202020
_SO_ATTACH_FILTER = 26
_NETWORK_HEADER = -0x100000

# From linux/filter.h. X holds the offset of the transport header, and slot 0 the destination.
_LOAD, _WORD, _HALF, _BYTE, _WORD_AT_X, _BYTE_AT_X = 0x00, 0x20, 0x28, 0x30, 0x40, 0x50
_SET_X, _SET_X_PAST_IPV4, _TO_X, _FROM_X, _STORE, _RECALL = 0x01, 0xB1, 0x07, 0x87, 0x02, 0x60
_ADD, _OR, _AND, _XOR_X, _RETURN, _RETURN_A = 0x04, 0x44, 0x54, 0xAC, 0x06, 0x16
_IF_EQUAL, _IF_ANY_BIT = 0x15, 0x45

# A label, or a code and a constant. A jump adds its labels for true and false; "" goes on.
_Line = str | tuple[int, int] | tuple[int, int, str, str]


def attach(sock: socket.socket, nonce: str, addresses: Iterable[str]) -> None:
    # An IPv6 raw socket is given what follows the IP header. The others start with it.
    is_headless = sock.family == socket.AF_INET6
    start = _past_the_header(sock.proto) if is_headless else _from_the_header()
    program = array("B", _assembled([*start, *_by_transport(nonce, addresses)]))
    pointer, size = program.buffer_info()
    sock.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, struct.pack("HP", size // 8, pointer))


def _from_the_header() -> Iterator[_Line]:
    yield from ((_BYTE, 0), (_AND, 0xF0), (_IF_EQUAL, 0x60, "ipv6", ""))
    yield (_IF_EQUAL, 0x40, "", "refuse")
    yield from ((_HALF, 6), (_IF_ANY_BIT, 0x1FFF, "refuse", ""))  # a later fragment
    yield from ((_WORD, 16), (_STORE, 0), (_SET_X_PAST_IPV4, 0), (_BYTE, 9))
    yield (_IF_EQUAL, 0, "transport", "transport")
    yield "ipv6"
    yield from (*_fold_destination(0), (_SET_X, 40), (_BYTE, 6))


def _past_the_header(protocol: int) -> Iterator[_Line]:
    yield from (*_fold_destination(_NETWORK_HEADER), (_SET_X, 0), (_LOAD, protocol))


def _fold_destination(header: int) -> Iterator[_Line]:
    """An IPv6 address as one word, which keeps the program within what older kernels take."""
    yield (_WORD, header + 24)
    for offset in (28, 32, 36):
        yield from ((_TO_X, 0), (_WORD, header + offset), (_XOR_X, 0))
    yield (_STORE, 0)


def _folded(address: str) -> int:
    words = struct.iter_unpack("!I", ip_address(address).packed)
    return reduce(xor, (int(word) for (word,) in words))


def _by_transport(nonce: str, addresses: Iterable[str]) -> Iterator[_Line]:
    yield "transport"
    yield (_IF_EQUAL, socket.IPPROTO_TCP, "tcp", "")
    yield (_IF_EQUAL, socket.IPPROTO_UDP, "datagram", "")
    yield (_IF_EQUAL, socket.IPPROTO_ICMP, "datagram", "")
    yield (_IF_EQUAL, socket.IPPROTO_ICMPV6, "", "refuse")
    yield "datagram"
    for offset in _NONCE_OFFSETS:
        yield from ((_WORD_AT_X, 8 + offset), (_OR, _LOWER_CASE))
        yield (_IF_EQUAL, int.from_bytes(nonce[:4].encode(), "big"), "keep its start", "")
    yield (_RETURN, 0)
    yield "keep its start"
    yield from ((_FROM_X, 0), (_ADD, 8 + PAYLOAD_BYTES), (_RETURN_A, 0))
    yield "tcp"
    yield from ((_BYTE_AT_X, 13), (_AND, 0x12), (_IF_EQUAL, 0x02, "", "refuse"))  # SYN, no ACK
    yield (_RECALL, 0)
    yield from ((_IF_EQUAL, _folded(one), "keep its header", "") for one in addresses)
    yield from ((_WORD_AT_X, 20), (_IF_EQUAL, 0x0204 << 16 | segment_size(nonce), "", "refuse"))
    yield "keep its header"
    yield from ((_FROM_X, 0), (_ADD, 24), (_RETURN_A, 0))
    yield "refuse"
    yield (_RETURN, 0)


def _assembled(lines: list[_Line]) -> bytes:
    places: dict[str, int] = {}
    steps: list[tuple[int | str, ...]] = []
    for line in lines:
        if isinstance(line, str):
            places[line] = len(steps)
        else:
            steps.append((*line, "", "")[:4])
    return b"".join(
        struct.pack(
            "HBBI",
            code,
            *(places[str(label)] - following if label else 0 for label in labels),
            int(constant) & 0xFFFFFFFF,
        )
        for following, (code, constant, *labels) in enumerate(steps, 1)
    )
