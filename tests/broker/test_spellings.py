"""However a destination is spelled, one host is decided, logged and dialled."""

import socket

import pytest

from sandproof_broker.egress import upstream as dialling
from tests.broker import wire
from tests.broker.wire import head

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
LOOPBACK_SPELLINGS = [
    *("127.1", "2130706433", "0x7f000001", "0X7F.1", "0177.0.0.01", "127.0.0.1."),
    *("[::ffff:127.0.0.1]", "[0:0:0:0:0:FFFF:7f00:1]"),
]


@pytest.mark.parametrize("method", ["GET", "CONNECT"])
@pytest.mark.parametrize(
    ("spelling", "host"),
    [
        ("ALLOWED.Example", "allowed.example"),
        ("allowed.example.", "allowed.example"),
        ("XN--Bcher-KVA.example", "xn--bcher-kva.example"),
        *((spelling, "127.0.0.1") for spelling in LOOPBACK_SPELLINGS),
    ],
)
def test_an_allowed_host_is_the_same_in_any_spelling(
    start_broker, upstream, resolver, method, spelling, host
):
    resolver.answers[host] = ["127.0.0.1"]
    broker = start_broker(f"{host}:{upstream.port}")
    target = f"{'http://' * (method == 'GET')}{spelling}:{upstream.port}"
    with broker.send(head(method, target)), upstream.accept() as server:
        if method == "GET":
            assert f"\r\nHost: {host}:{upstream.port}\r\n".encode() in wire.read_head(server)
    assert broker.requests("host", "port", "decision") == [(host, upstream.port, "allow")]
    assert resolver.lookups == ([] if host == "127.0.0.1" else [host])


@pytest.mark.parametrize("spelling", LOOPBACK_SPELLINGS)
def test_no_spelling_makes_an_address_public(start_broker, upstream, spelling):
    broker = start_broker(upstream.address, ranges=())
    assert broker.ask(head("CONNECT", f"{spelling}:{upstream.port}")).status == 403
    assert broker.requests("host", "reason") == [("127.0.0.1", "address_not_public")]
    assert not upstream.was_dialled()


@pytest.mark.parametrize("host", ["[::127.0.0.1]", "[64:ff9b::7f00:1]", "[2002:7f00:1::]", "[::]"])
def test_ipv4_inside_ipv6_is_not_public_even_when_allowed(start_broker, host):
    broker = start_broker(host, ranges=())
    assert broker.ask(head("CONNECT", f"{host}:443")).status == 403
    assert broker.requests("reason") == [("address_not_public",)]


@pytest.mark.parametrize(
    "host",
    [
        *(f"allowed.example{byte}.other.example" for byte in "\0\t\r\n\x0b\x1b\x7f \\%,;*"),
        # IDNA would map these three to the allowed name.
        "allowed\u3002example",
        "\uff41llowed.example",
        "allo\u00adwed.example",
        *("allowed%2eexample", "allowed.example..", ".allowed.example", f"{'a' * 64}.example"),
        *("127.0.0.256", "1.2.3.4.5", "08.0.0.1", "4294967296", "[::1%25lo]", "[127.0.0.1]"),
    ],
    ids=ascii,
)
def test_a_host_that_parsers_could_read_differently_is_refused(broker, upstream, resolver, host):
    for line in (f"GET http://{host}:{upstream.port}/", f"CONNECT {host}:{upstream.port}"):
        assert broker.ask(f"{line} HTTP/1.1\r\nHost: a\r\n\r\n".encode()).status == 400
    assert broker.requests("host", "decision") == [(None, "deny")] * 2
    assert resolver.lookups == []


@pytest.mark.parametrize("separator", ["#", "?", "/", "#@", "?@", "/@"])
def test_an_allowed_name_after_the_authority_counts_for_nothing(broker, upstream, separator):
    request = head("GET", f"http://other.example{separator}{upstream.authority}/")
    assert broker.ask(request).status == 403
    assert broker.requests("host", "reason") == [("other.example", "host_not_allowed")]


@pytest.mark.parametrize(
    ("host", "decision"),
    [
        ("a.cdn.example", "allow"),
        ("a.b.CDN.example.", "allow"),
        ("cdn.example", "deny"),
        ("acdn.example", "deny"),
        ("a.cdn.example.other", "deny"),
        ("metadata.google.internal", "deny"),
    ],
)
def test_a_wildcard_covers_the_names_below_it_but_no_metadata(start_broker, host, decision):
    broker = start_broker("*.cdn.example", "*.google.internal")
    broker.ask(head("CONNECT", f"{host}:443"))
    assert broker.requests("decision") == [(decision,)]


def test_a_name_that_rebinds_is_dialled_where_it_was_checked(
    start_broker, upstream, resolver, monkeypatch
):
    monkeypatch.setattr(dialling, "_REMEMBER_SECONDS", 0)
    look_up = resolver.getaddrinfo

    def answer_then_rebind(*question):
        answer = look_up(*question)
        if resolver.lookups:
            resolver.answers["allowed.example"] = ["127.0.0.2"]
        return answer

    resolver.getaddrinfo = answer_then_rebind
    broker = start_broker(ranges=["127.0.0.1/32"])
    with socket.create_server(("127.0.0.2", upstream.port)) as forbidden:
        with broker.send(head("CONNECT", upstream.authority)), upstream.accept():
            assert resolver.lookups == ["allowed.example"]
        assert broker.ask(head("CONNECT", upstream.authority)).status == 403
        assert not type(upstream)(forbidden).was_dialled()
    assert broker.requests("reason") == [("allowed",), ("address_not_public",)]


def test_a_second_request_cannot_ride_on_the_first_ones_upstream(broker, upstream):
    both = head("GET", f"{upstream.url}/first") + head("GET", "/second", host=upstream.authority)
    with broker.send(both) as client, upstream.accept() as server:
        assert wire.read_head(server).startswith(b"GET /first ")
        server.sendall(OK)
        assert wire.read_to_end(server) == b""
        assert wire.read_head(client).startswith(b"HTTP/1.1 200 ")
        assert wire.read_head(client).startswith(b"HTTP/1.1 400 ")
    assert broker.requests("reason") == [("allowed",), ("malformed_target",)]


@pytest.mark.parametrize(
    "headers",
    [
        ["Content-Length: 1", "Content-Length: 2"],
        ["Content-Length: +1"],
        ["Content-Length : 1"],
        ["Transfer-Encoding: chunked", "Transfer-Encoding: chunked"],
        ["Transfer-Encoding: gzip, chunked"],
        ["Transfer-Encoding:\x0bchunked"],
        ["Note: a\rTransfer-Encoding: chunked"],
        ["Host: second.example"],
    ],
    ids=ascii,
)
def test_a_head_with_two_readings_is_not_forwarded(broker, upstream, headers):
    assert broker.ask(head("POST", upstream.url, *headers)).status == 400
    assert broker.requests("decision", "reason") == [("deny", "malformed_request")]
    assert not upstream.was_dialled()
