"""Writes messages. Nothing is checked here: each part is the service's own, or has been parsed."""

from collections.abc import Iterable

from sandproof_broker.http1.heads import Field

CHUNKED = b"Transfer-Encoding", b"chunked"
CLOSE = b"Connection", b"close"
LAST_CHUNK = b"0\r\n\r\n"


def request(method: str, path: str, fields: Iterable[Field]) -> bytes:
    return _head(f"{method} {path} HTTP/1.1".encode(), fields)


def response(status: int, reason: bytes, fields: Iterable[Field]) -> bytes:
    return _head(b"HTTP/1.1 %d %s" % (status, reason), fields)


def chunk(piece: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(piece), piece)


def _head(start: bytes, fields: Iterable[Field]) -> bytes:
    return b"\r\n".join([start, *map(b": ".join, fields), b"\r\n"])
