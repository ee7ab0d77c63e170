import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.broker import wire
from tests.broker.wire import head

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
CHUNKED_OK = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
# Far more than the socket buffers on the way can hold.
FLOOD_BYTES = 256 * 1024 * 1024


def exchange(broker, upstream, request, answer=OK):
    with broker.send(request) as client:
        with upstream.accept() as server:
            received = wire.read_head(server)
            server.sendall(answer)
        return received.decode().split("\r\n")[:-2], wire.read_response(client)


def assert_back_pressure_and_no_loss(sender, receiver):
    sent, block = 0, bytes(65536)
    while sent < FLOOD_BYTES and select.select([], [sender], [], 0.3)[1]:
        sent += sender.send(block)
    assert 0 < sent < FLOOD_BYTES
    while sent:
        data = receiver.recv(len(block))
        assert data
        sent -= len(data)


def test_a_request_is_rewritten_for_the_host_that_was_checked(broker, upstream, resolver):
    request = head(
        "GET",
        f"http://ALLOWED.example.:{upstream.port}/a?b=c",
        "Authorization: kept",
        "Connection: X-Private, keep-alive",
        "X-Private: 1",
        "Keep-Alive: 5",
        "Proxy-Authorization: Basic invented",
        "Proxy-Connection: keep-alive",
        "TE: trailers",
        "Upgrade: websocket",
        host="other.example",
    )
    received, response = exchange(broker, upstream, request)
    assert received == [
        "GET /a?b=c HTTP/1.1",
        f"Host: {upstream.authority}",
        "Authorization: kept",
        "Via: 1.1 sandproof",
        "Connection: close",
    ]
    assert (response.status, response.body) == (200, b"ok")
    assert resolver.lookups == ["allowed.example"]
    assert broker.requests("host", "decision") == [("allowed.example", "allow")]


def test_an_upstream_cannot_pose_as_the_broker(broker, upstream):
    answer = (
        b"HTTP/1.1 403 Forbidden\r\nProxy-Status: sandproof; error=http_request_denied\r\n"
        b"Connection: X-Private\r\nX-Private: 1\r\nSet-Cookie: a\r\nSet-Cookie: b\r\n"
        b"Content-Length: 0\r\n\r\n"
    )
    _, response = exchange(broker, upstream, head("GET", upstream.url), answer)
    assert response.status == 403
    assert response.headers.keys() == ["Set-Cookie", "Set-Cookie", "Content-Length", "Via"]


def test_the_connection_header_cannot_strip_the_body_length(broker, upstream):
    request = head("POST", upstream.url, "Connection: Content-Length", "Content-Length: 4")
    with broker.send(request + b"body"), upstream.accept() as server:
        assert b"Content-Length: 4\r\n" in wire.read_until(server, b"\r\n\r\nbody")


@pytest.mark.parametrize("version", ["1.0", "1.1"])
@pytest.mark.parametrize(
    "answer",
    [
        OK,
        b"HTTP/1.0 200 OK\r\n\r\nok",
        b"HTTP/1.1 100 Continue\r\n\r\n" + OK,
        CHUNKED_OK + b"2\r\nok\r\n0\r\nTrailing: 1\r\n\r\n",
        CHUNKED_OK[:-2] + b"Content-Length: 1\r\n\r\n2\r\nok\r\n0\r\n\r\n",
    ],
)
def test_every_response_framing_reaches_every_client(broker, upstream, version, answer):
    _, response = exchange(broker, upstream, head("GET", upstream.url, version=version), answer)
    assert (response.status, response.body) == (200, b"ok")


def test_bodies_stream_both_ways_at_once(broker, upstream):
    request = head("POST", upstream.url, "Transfer-Encoding: chunked", "Expect: 100-continue")
    with broker.send(request) as client, upstream.accept() as server:
        assert b"Transfer-Encoding: chunked" in wire.read_head(server)
        server.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        assert wire.read_head(client).startswith(b"HTTP/1.1 100 ")
        server.sendall(CHUNKED_OK)
        assert wire.read_head(client).startswith(b"HTTP/1.1 200 ")
        for chunk in (b"3\r\none\r\n", b"3\r\ntwo\r\n", b"0\r\n\r\n"):
            for sender, receiver in ((client, server), (server, client)):
                sender.sendall(chunk)
                assert wire.read_until(receiver, chunk) == chunk


def test_a_stalled_reader_stalls_the_sender_in_either_direction(broker, upstream):
    length = f"Content-Length: {FLOOD_BYTES}"
    with broker.send(head("PUT", upstream.url, length)) as client, upstream.accept() as server:
        wire.read_head(server)
        assert_back_pressure_and_no_loss(client, server)
        server.sendall(f"HTTP/1.1 200 OK\r\n{length}\r\n\r\n".encode())
        wire.read_head(client)
        assert_back_pressure_and_no_loss(server, client)


def test_each_request_on_a_connection_is_decided_afresh(broker, upstream):
    requests = head("HEAD", upstream.url) + head("GET", "http://other.example/")
    with broker.send(requests) as client, upstream.accept() as server:
        wire.read_head(server)
        server.sendall(OK.removesuffix(b"ok"))
        assert wire.read_head(client).startswith(b"HTTP/1.1 200 ")
        assert wire.read_response(client).status == 403
        assert wire.read_to_end(server) == b""
    assert broker.requests("decision") == [("allow",), ("deny",)]


def test_an_early_answer_ends_the_upload(broker, upstream):
    request = head("PUT", upstream.url, "Content-Length: 100")
    answer = b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n"
    assert exchange(broker, upstream, request, answer)[1].status == 413


def test_a_malformed_body_is_refused_without_a_second_record(broker, upstream):
    request = head("POST", upstream.url, "Transfer-Encoding: chunked") + b"junk\r\n"
    assert broker.ask(request).status == 400
    assert broker.requests("decision") == [("allow",)]


def test_a_cut_response_does_not_look_whole(broker, upstream):
    request = head("GET", upstream.url, version="1.0")
    with pytest.raises(ConnectionResetError):
        exchange(broker, upstream, request, CHUNKED_OK + b"5\r\nab")


def test_the_next_address_is_tried_when_one_refuses(broker, upstream, resolver):
    resolver.answers["allowed.example"] = ["127.0.0.2", "127.0.0.1"]
    assert exchange(broker, upstream, head("GET", upstream.url))[1].body == b"ok"


def assert_failed_but_allowed(broker, response, status, error):
    assert response.status == status
    assert response.headers["Proxy-Status"] == f"sandproof; error={error}"
    assert broker.requests("decision") == [("allow",)]
    assert broker.alerts() == []


@pytest.mark.parametrize(("method", "scheme"), [("GET", "http://"), ("CONNECT", "")])
def test_a_dead_upstream_is_no_denial(broker, upstream, method, scheme):
    upstream.listener.shutdown(socket.SHUT_RDWR)
    response = broker.ask(head(method, scheme + upstream.authority))
    assert_failed_but_allowed(broker, response, 502, "connection_refused")


def test_a_name_that_does_not_resolve_is_no_denial(start_broker):
    broker = start_broker("unknown.example")
    response = broker.ask(head("GET", "http://unknown.example/"))
    assert_failed_but_allowed(broker, response, 502, "dns_error")


def test_a_stuck_resolver_times_out(start_broker, upstream, resolver):
    broker, release = start_broker(resolve=0.05), threading.Event()
    with broker.send(b"") as client:
        resolver.getaddrinfo = lambda *_: release.wait(wire.PATIENCE)
        client.sendall(head("GET", upstream.url))
        response = wire.read_response(client)
    release.set()
    assert_failed_but_allowed(broker, response, 504, "dns_timeout")


def test_an_upstream_that_never_accepts_times_out(start_broker, upstream):
    broker = start_broker(connect=0.05)
    upstream.listener.listen(0)
    with wire.connect(upstream.port):  # Fills the backlog, so the next handshake is dropped.
        response = broker.ask(head("GET", upstream.url))
    assert_failed_but_allowed(broker, response, 504, "connection_timeout")


def test_a_silent_upstream_times_out(start_broker, upstream):
    broker = start_broker(idle=0.2)
    response = broker.ask(head("GET", upstream.url))
    assert_failed_but_allowed(broker, response, 504, "http_response_timeout")


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (b"", "connection_terminated"),
        (b"SSH-2.0\r\n\r\n", "http_protocol_error"),
        (b"HTTP/1.1 101 Switching Protocols\r\n\r\n", "http_protocol_error"),
    ],
)
def test_a_bad_answer_is_a_bad_gateway(broker, upstream, answer, error):
    _, response = exchange(broker, upstream, head("GET", upstream.url), answer)
    assert_failed_but_allowed(broker, response, 502, error)


def test_a_tunnel_carries_early_bytes_and_survives_a_half_close(broker, upstream):
    payload = bytes(range(256)) * 20_000
    request = head("CONNECT", upstream.authority) + b"early"
    with broker.send(request) as client, upstream.accept() as server, ThreadPoolExecutor() as pool:
        assert wire.read_head(client).startswith(b"HTTP/1.1 200 ")
        client.sendall(b" late")
        client.shutdown(socket.SHUT_WR)
        assert wire.read_to_end(server) == b"early late"
        received = pool.submit(wire.read_to_end, client)
        server.sendall(payload)
        server.close()
        assert received.result() == payload
    assert broker.requests("method", "decision") == [("CONNECT", "allow")]


def test_a_tunnel_has_back_pressure_in_either_direction(broker, upstream):
    with broker.send(head("CONNECT", upstream.authority)) as client, upstream.accept() as server:
        wire.read_head(client)
        assert_back_pressure_and_no_loss(client, server)
        assert_back_pressure_and_no_loss(server, client)


def test_an_idle_tunnel_is_closed_at_both_ends(start_broker, upstream):
    broker = start_broker(idle=0.05)
    with broker.send(head("CONNECT", upstream.authority)) as client, upstream.accept() as server:
        wire.read_head(client)
        assert wire.read_to_end(client) == wire.read_to_end(server) == b""
