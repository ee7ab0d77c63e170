"""A ClientHello reads the same however it is split, and OpenSSL sees no other name in it."""

import ssl
from collections.abc import Iterable
from contextlib import suppress

from sandproof_broker.egress.addresses import Host
from sandproof_broker.egress.destination import parse_host_and_port
from sandproof_broker.egress.server_name import Hello, is_tls, server_name

_SERVER = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)


def _hello(name: str | None, version: ssl.TLSVersion) -> bytes:
    context, written = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.check_hostname, context.maximum_version = False, version
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), written, server_hostname=name).do_handshake()
    return written.read()


def _in_two_records(hello: bytes) -> bytes:
    parts = hello[5:50], hello[50:]
    return b"".join(hello[:3] + len(part).to_bytes(2, "big") + part for part in parts)


SEEDS = [
    shape(_hello(name, version))
    for name in ("a.example", None)
    for version in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3)
    for shape in (bytes, _in_two_records)
]


def _ours(reads: Iterable[bytes]) -> list[Host | None]:
    """Empty unless a whole and valid hello was read."""
    hello = Hello()
    with suppress(ValueError):
        for data in reads:
            if (body := hello.feed(data)) is not None:
                return [server_name(body)]
    return []


def _openssls(data: bytes) -> list[str | None]:
    names: list[str | None] = []
    _SERVER.sni_callback = lambda _socket, name, _context: names.append(name)
    incoming = ssl.MemoryBIO()
    incoming.write(data)
    with suppress(ssl.SSLError):
        _SERVER.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True).do_handshake()
    return names


def check(data: bytes) -> None:
    ours = _ours([data])
    assert ours == _ours(data[at : at + 7] for at in range(0, len(data), 7))
    if ours:
        assert is_tls(data)
        for name in _openssls(data):
            assert [name and parse_host_and_port(name)[0]] == ours
