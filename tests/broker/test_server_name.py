import ssl
from contextlib import contextmanager, suppress

import pytest

from tests.broker import wire
from tests.broker.wire import head


def real_hello(name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    written = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), written, server_hostname=name).do_handshake()
    return written.read()


def counted(width, content):
    return len(content).to_bytes(width, "big") + content


def in_records(message, size=16_384):
    parts = (message[at : at + size] for at in range(0, len(message), size))
    return b"".join(b"\x16\x03\x01" + counted(2, part) for part in parts)


def naming(*names):
    return b"\0\0" + counted(2, counted(2, b"".join(b"\0" + counted(2, name) for name in names)))


def made_hello(extensions):
    start = b"\x03\x03" + bytes(32) + b"\0" + counted(2, b"\x13\x01") + counted(1, b"\0")
    return in_records(b"\x01" + counted(3, start + counted(2, extensions)))


@contextmanager
def tunnel(broker, upstream, authority):
    with broker.send(head("CONNECT", authority)) as client, upstream.accept() as server:
        assert wire.read_head(client).startswith(b"HTTP/1.1 200 ")
        yield client, server


ALLOWED = b"allowed.example"
PASSING = {
    "real": real_hello("allowed.example"),
    "spelling": made_hello(naming(b"Allowed.EXAMPLE.")),
    "one-byte-records": in_records(real_hello("allowed.example")[5:], 1),
    "not-tls": b"SSH-2.0-invented\r\n",
}
REFUSED = {
    "other": (real_hello("other.example"), "server_name_differs", "other.example"),
    "other-split": (
        in_records(real_hello("other.example")[5:], 7),
        "server_name_differs",
        "other.example",
    ),
    "none": (real_hello(None), "server_name_differs", None),
    "two-names": (made_hello(naming(ALLOWED, b"other.example")), "malformed_tls", None),
    "two-lists": (made_hello(naming(ALLOWED) + naming(b"other.example")), "malformed_tls", None),
    "nul": (made_hello(naming(ALLOWED + b"\0.other.example")), "malformed_tls", None),
    "alert-first": (b"\x15\x03\x01\0\2\1\0" + real_hello("other.example"), "malformed_tls", None),
    "empty-record": (b"\x16\x03\x01\0\0" + real_hello("other.example"), "malformed_tls", None),
    "huge": (
        made_hello(naming(ALLOWED) + b"\0\x15" + counted(2, bytes(40_000))),
        "malformed_tls",
        None,
    ),
}


@pytest.mark.parametrize("start", PASSING.values(), ids=PASSING)
def test_the_right_name_passes_unchanged(broker, upstream, start):
    with tunnel(broker, upstream, upstream.authority) as (client, server):
        client.sendall(start)
        assert wire.read_exactly(server, len(start)) == start
    assert broker.requests("decision") == [("allow",)]


@pytest.mark.parametrize(("start", "reason", "named"), REFUSED.values(), ids=REFUSED)
def test_any_other_hello_is_cut_before_a_byte_is_forwarded(broker, upstream, start, reason, named):
    with tunnel(broker, upstream, upstream.authority) as (client, server):
        client.sendall(start)
        assert wire.read_to_end(server) == wire.read_until_cut(client) == b""
    assert broker.requests("decision", "reason") == [("allow", "allowed"), ("deny", reason)]
    assert broker.alerts("host", "server_name", "severity") == [("allowed.example", named, "high")]


def test_a_hello_sent_along_with_the_request_is_checked_too(broker, upstream):
    request = head("CONNECT", upstream.authority) + real_hello("metadata.google.internal")
    with broker.send(request) as client, upstream.accept() as server:
        wire.read_until_cut(client)
        assert wire.read_to_end(server) == b""
    assert broker.alerts("reason", "severity") == [("server_name_differs", "critical")]


@pytest.mark.parametrize(("name", "passes"), [(None, True), ("other.example", False)])
def test_a_tunnel_to_an_address_names_no_server(start_broker, upstream, name, passes):
    with tunnel(start_broker(upstream.address), upstream, upstream.address) as (client, server):
        client.sendall(real_hello(name))
        assert bool(server.recv(1)) == passes
