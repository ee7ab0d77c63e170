"""Raw HTTP over blocking sockets, read by the standard library and not by the broker's parser."""

import http.client
import json
import socket
from contextlib import suppress

# Only turns a hang into a failure.
PATIENCE = 30


def connect(port, host="127.0.0.1"):
    return socket.create_connection((host, port), PATIENCE)


def head(method, target, *headers, version="1.1", host="ignored.example"):
    lines = [f"{method} {target} HTTP/{version}", f"Host: {host}", *headers, "", ""]
    return "\r\n".join(lines).encode("latin-1")


def read_until(connection, ending):
    data = b""
    while not data.endswith(ending):
        byte = connection.recv(1)
        assert byte, f"closed after {data!r}"
        data += byte
    return data


def read_head(connection):
    return read_until(connection, b"\r\n\r\n")


def read_to_end(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))


def read_response(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    response.body = response.read()
    return response


def ask(port, request):
    with connect(port) as connection:
        connection.sendall(request)
        return read_response(connection)


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def read_exactly(connection, count):
    data = b""
    while len(data) < count:
        more = connection.recv(count - len(data))
        assert more, f"closed after {len(data)} bytes"
        data += more
    return data


def read_until_cut(connection):
    """Like read_to_end, where the end may be a reset."""
    data = b""
    with suppress(ConnectionResetError):
        while more := connection.recv(65536):
            data += more
    return data
