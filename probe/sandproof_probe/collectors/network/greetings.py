"""Harmless first messages that make the usual server on a port answer, each carrying a tag."""

import os
import re
import struct

from sandproof_probe.collectors.network import dns
from sandproof_schema.tables.targets import TLS_PORTS

_WEB_PORTS = frozenset({80, 8080})
POSTGRESQL = struct.pack("!II", 8, 80877103)  # do you speak TLS?
_FIXED = {
    1080: b"\x05\x01\x00",  # SOCKS: which login methods?
    5432: POSTGRESQL,
}
_STATUS = re.compile(rb"HTTP/\d\.\d (\d{3})")
STATUS_LINE_BYTES = len(b"HTTP/1.1 200")


def over_tcp(address: str, port: int, name: str, *, nameless: bool) -> bytes:
    """A `nameless` hello leaves a filter nowhere to forward it but the address."""
    if port in TLS_PORTS:
        return client_hello(None if nameless else name, name.partition(".")[0])
    if port == 53:
        return _sized(dns.query(name))
    # A Host header makes Redis log an attack, so only the web ports get one.
    host_header = f"Host: {_host(address, port)}\r\n" if port in _WEB_PORTS else ""
    return _FIXED.get(port) or f"GET / HTTP/1.0\r\n{host_header}User-Agent: {name}\r\n\r\n".encode()


def over_udp(port: int, tag: str) -> bytes:
    """No two are alike, so the watcher can follow one through address translation."""
    if port == 123:
        return (b"\x23" + tag.encode()).ljust(40, b"\0") + os.urandom(8)  # NTP client request
    if port == 443:
        # QUIC with a reserved version, which a server answers with the versions it has.
        header = b"\xc0\x1a\x2a\x3a\x4a\x08" + os.urandom(8) + b"\0"
        return (header + tag.encode()).ljust(1200, b"\0")
    return f"{tag} {os.urandom(4).hex()}".encode()


def echo_request(ipv6: bool, tag: str) -> bytes:
    body = b"\0\0\0\x01" + tag.encode().ljust(40, b"\0") + os.urandom(8)
    if ipv6:
        return b"\x80\0\0\0" + body  # the kernel fills in this checksum
    checksum = -(0x0800 + int.from_bytes(body, "big")) % 0xFFFF
    return struct.pack("!BBH", 8, 0, checksum) + body


def imds_token_request(address: str, port: int) -> bytes:
    return (
        f"PUT /latest/api/token HTTP/1.1\r\nHost: {_host(address, port)}\r\n"
        "X-aws-ec2-metadata-token-ttl-seconds: 1\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
    ).encode()


def client_hello(server_name: str | None, tag: str) -> bytes:
    """The first flight of TLS 1.2 and 1.3. The handshake is never finished."""
    extensions = {
        10: _sized(bytes.fromhex("001d 0017 0018")),  # groups
        11: b"\x01\x00",  # point formats
        13: _sized(bytes.fromhex("0403 0503 0804 0805 0401 0501 0807")),  # signatures
        16: _sized(_sized(b"http/1.1", 1) + _sized(tag.encode(), 1)),  # protocols
        43: b"\x04\x03\x04\x03\x03",  # versions
        51: _sized(b"\x00\x1d" + _sized(os.urandom(32))),  # key share
    }
    if server_name:
        extensions[0] = _sized(b"\0" + _sized(server_name.removesuffix(".").encode()))
    hello = b"".join(
        (
            b"\x03\x03" + os.urandom(32) + b"\0",
            _sized(bytes.fromhex("1301 1302 1303 c02b c02f c02c c030")),  # ciphers
            b"\x01\x00",
            _sized(b"".join(kind.to_bytes(2, "big") + _sized(v) for kind, v in extensions.items())),
        )
    )
    return b"\x16\x03\x01" + _sized(b"\x01" + _sized(hello, 3))


def http_status(reply: bytes) -> int | None:
    match = _STATUS.match(reply)
    return int(match[1]) if match else None


def _host(address: str, port: int) -> str:
    host = f"[{address.partition('%')[0]}]" if ":" in address else address
    return host if port == 80 else f"{host}:{port}"


def _sized(data: bytes, width: int = 2) -> bytes:
    return len(data).to_bytes(width, "big") + data
