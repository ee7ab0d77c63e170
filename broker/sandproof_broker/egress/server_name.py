"""Finds the server name in the start of a TLS connection (RFC 8446, 4.1.2; RFC 6066, 3).

Whatever a server might read in another way is a ValueError.
"""

from sandproof_broker.egress.addresses import Host
from sandproof_broker.egress.destination import parse_host_and_port

MAX_HELLO_BYTES = 32 * 1024
_RECORD_TYPES = range(20, 25)
_HANDSHAKE, _CLIENT_HELLO, _SERVER_NAME, _HOST_NAME = 22, 1, 0, 0


def is_tls(start: bytes) -> bool:
    return start[0] in _RECORD_TYPES


class Hello:
    """Gathers a ClientHello, which may come in many records and many reads."""

    def __init__(self) -> None:
        self._unparsed, self._message = bytearray(), bytearray()
        self._size = 0

    def feed(self, data: bytes) -> bytes | None:
        """The message's body, once it is whole."""
        self._unparsed += data
        while len(self._unparsed) >= 5:
            length = int.from_bytes(self._unparsed[3:5], "big")
            if self._unparsed[0] != _HANDSHAKE or not length:
                raise ValueError("not a handshake record")
            if self._size + 5 + length > MAX_HELLO_BYTES:
                raise ValueError("too large")
            if len(self._unparsed) < 5 + length:
                break
            self._size += 5 + length
            self._message += self._unparsed[5 : 5 + length]
            del self._unparsed[: 5 + length]
            if len(self._message) >= 4 + int.from_bytes(self._message[1:4], "big"):
                reader = _Reader(memoryview(bytes(self._message)))
                if reader.number(1) != _CLIENT_HELLO:
                    raise ValueError("not a ClientHello")
                return bytes(reader.last(3).data)
        return None


def server_name(hello: bytes) -> Host | None:
    reader = _Reader(memoryview(hello))
    reader.take(2 + 32)  # the version and the random bytes
    for width in (1, 2, 1):  # the session, the cipher suites and the compression methods
        reader.counted(width)
    extensions = reader.last(2) if reader.data else reader
    names = []
    while extensions.data:
        kind, content = extensions.number(2), extensions.counted(2)
        if kind == _SERVER_NAME:
            names.append(content.last(2))
    if not names:
        return None
    if len(names) > 1 or names[0].number(1) != _HOST_NAME:
        raise ValueError("not one host name")
    host, port = parse_host_and_port(str(names[0].last(2).data, "ascii"))
    if port is not None:
        raise ValueError("a server name has no port")
    return host


class _Reader:
    def __init__(self, data: memoryview) -> None:
        self.data = data

    def take(self, count: int) -> memoryview:
        if count > len(self.data):
            raise ValueError("cut short")
        taken, self.data = self.data[:count], self.data[count:]
        return taken

    def number(self, width: int) -> int:
        return int.from_bytes(self.take(width), "big")

    def counted(self, width: int) -> "_Reader":
        return _Reader(self.take(self.number(width)))

    def last(self, width: int) -> "_Reader":
        content = self.counted(width)
        if self.data:
            raise ValueError("bytes are left over")
        return content
