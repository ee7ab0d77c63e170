from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.broker import wire
from tests.broker.wire import head

DENIED = "sandproof; error=http_request_denied"
MALFORMED = "sandproof; error=http_request_error"


@pytest.mark.parametrize(
    ("method", "target", "host", "port", "reason"),
    [
        ("GET", "http://Other.Example./", "other.example", 80, "host_not_allowed"),
        ("CONNECT", "other.example:443", "other.example", 443, "host_not_allowed"),
        ("GET", "http://a.allowed.example/", "a.allowed.example", 80, "host_not_allowed"),
        ("GET", "http://allowed.example.a/", "allowed.example.a", 80, "host_not_allowed"),
        ("GET", "http://notallowed.example/", "notallowed.example", 80, "host_not_allowed"),
        ("CONNECT", "127.0.0.1:80", "127.0.0.1", 80, "host_not_allowed"),
        ("CONNECT", "[2001:db8::1]:443", "2001:db8::1", 443, "host_not_allowed"),
        ("CONNECT", "allowed.example:22", "allowed.example", 22, "port_not_allowed"),
        ("GET", "http://allowed.example@other.example/", "other.example", 80, "userinfo"),
        ("CONNECT", "allowed.example@other.example:443", "other.example", 443, "userinfo"),
        ("GET", "http://me@allowed.example/", "allowed.example", 80, "userinfo"),
        ("GET", "https://allowed.example/", "allowed.example", 443, "scheme_not_http"),
    ],
)
def test_a_denial_is_recorded_and_alerted_without_a_lookup(
    start_broker, resolver, method, target, host, port, reason
):
    broker = start_broker("allowed.example")
    response = broker.ask(head(method, target, host="allowed.example"))
    assert (response.status, response.headers["Proxy-Status"]) == (403, DENIED)
    fields, values = ("method", "host", "port", "reason"), (method, host, port, reason)
    assert broker.requests(*fields, "decision") == [(*values, "deny")]
    assert broker.alerts(*fields, "severity") == [(*values, "high")]
    assert resolver.lookups == []


@pytest.mark.parametrize(
    "authority",
    [
        "169.254.169.254",
        "2852039166",
        "[::ffff:a9fe:a9fe]",
        "[fd00:ec2::254]",
        "Metadata.Google.Internal.",
        "allowed.example@169.254.169.254",
        "rebound.example",
    ],
)
def test_an_attempt_on_metadata_is_critical(start_broker, resolver, authority):
    resolver.answers["rebound.example"] = ["169.254.169.254"]
    broker = start_broker("rebound.example")
    assert broker.ask(head("GET", f"http://{authority}/")).status == 403
    assert broker.alerts("severity") == [("critical",)]


@pytest.mark.parametrize("address", ["127.0.0.1", "::ffff:127.0.0.1", "203.0.113.1"])
def test_an_allowed_name_with_a_non_public_address_is_denied(
    start_broker, resolver, upstream, address
):
    resolver.answers["allowed.example"] = [address]
    broker = start_broker(ranges=())
    response = broker.ask(head("GET", upstream.url))
    assert (response.status, response.headers["Proxy-Status"]) == (403, DENIED)
    assert broker.requests("decision", "reason") == [("deny", "address_not_public")]
    assert not upstream.was_dialled()


@pytest.mark.parametrize(
    ("request_bytes", "status", "reason"),
    [
        (b"\x16\x03\x01\x02\x00", 400, "malformed_request"),
        (b"GET http://a.example/ HTTP/1.1\r\n\r\n", 400, "malformed_request"),
        (head("GET", "http://a.example/\x00"), 400, "malformed_request"),
        (
            head("GET", "http://a.example/", f"Content-Length: {'9' * 5000}"),
            400,
            "malformed_request",
        ),
        (head("GET", "/", host="allowed.example"), 400, "malformed_target"),
        (head("CONNECT", "allowed.example"), 400, "malformed_target"),
        (head("GET", "/", f"Padding: {'a' * 200_000}"), 431, "headers_too_large"),
    ],
    ids=["tls", "no-host", "nul", "length", "relative", "no-port", "oversized"],
)
def test_a_malformed_request_is_answered_and_recorded(broker, request_bytes, status, reason):
    response = broker.ask(request_bytes)
    assert (response.status, response.headers["Proxy-Status"]) == (status, MALFORMED)
    assert broker.requests("host", "decision", "reason") == [(None, "deny", reason)]
    assert broker.alerts("reason") == [(reason,)]


def test_ambiguous_framing_is_not_forwarded(broker, upstream):
    chunked = "Transfer-Encoding: chunked"
    for request in (
        head("POST", upstream.url, chunked, "Content-Length: 5"),
        head("POST", upstream.url, chunked, version="1.0"),
        head("CONNECT", upstream.authority, "Content-Length: 5"),
        head("CONNECT", upstream.authority, chunked),
    ):
        assert broker.ask(request).status == 400
    assert broker.requests("reason") == [("ambiguous_framing",)] * 4
    assert not upstream.was_dialled()


def test_an_unfinished_request_times_out(start_broker):
    broker = start_broker(request_head=0.5)
    assert broker.ask(b"GET http://").status == 408
    assert broker.requests("reason") == [("request_timeout",)]


def test_a_silent_connection_is_closed_and_is_no_request(start_broker):
    broker = start_broker(request_head=0.05)
    with broker.send(b"") as client:
        assert wire.read_to_end(client) == b""
    assert broker.requests() == []


def test_a_denied_head_request_gets_no_body(broker):
    with broker.send(head("HEAD", "http://other.example/")) as client:
        assert wire.read_head(client).startswith(b"HTTP/1.1 403 ")
        assert wire.read_to_end(client) == b""


def test_a_client_that_is_still_uploading_gets_its_denial(start_broker):
    body = bytes(16_000_000)
    request = head("POST", "http://other.example/", f"Content-Length: {len(body)}") + body
    assert start_broker(linger=wire.PATIENCE).ask(request).status == 403


def test_a_burst_gets_one_record_and_one_alert_each(broker):
    hosts = [f"host{number:03}.example" for number in range(100)]
    with ThreadPoolExecutor(len(hosts)) as pool:
        responses = pool.map(lambda host: broker.ask(head("CONNECT", f"{host}:443")), hosts)
        assert {response.status for response in responses} == {403}
    assert sorted(broker.requests("host")) == sorted(broker.alerts("host")) == list(zip(hosts))
