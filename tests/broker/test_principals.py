"""Who a caller is, and what a reload changes."""

import base64
import hashlib
import os

from tests.broker import wire
from tests.broker.process import LOOPBACK, allowing
from tests.broker.wire import head

PASSWORD = "invented:password"
DIGEST = hashlib.sha256(PASSWORD.encode()).hexdigest()


def login(name, password=PASSWORD, scheme="Basic"):
    return (
        f"Proxy-Authorization: {scheme} {base64.b64encode(f'{name}:{password}'.encode()).decode()}"
    )


def two_principals(upstream, **second):
    first = {"name": "first", "allow": [upstream.address], "login_sha256": DIGEST}
    return {"allow_ranges": LOOPBACK, "principals": [first, {"name": "second", **second}]}


def status_of_tunnel(broker, upstream, *headers, listener=0):
    with broker.send(head("CONNECT", upstream.address, *headers), listener) as client:
        return int(wire.read_head(client).split()[1])


def test_a_login_picks_the_allowlist_and_goes_no_further(serve, upstream):
    broker = serve(two_principals(upstream, login_sha256=DIGEST.upper()), listen=["0"])
    assert broker.addresses[0].startswith("127.0.0.1:")
    request = head("GET", f"http://{upstream.address}/page?token=invented", login("first"))
    with broker.send(request), upstream.accept() as server:
        forwarded = wire.read_head(server)
    assert forwarded.startswith(b"GET /page?token=invented ")
    assert b"authorization" not in forwarded.lower()
    assert status_of_tunnel(broker, upstream, login("second")) == 403
    assert broker.requests("principal", "decision") == [("first", "allow"), ("second", "deny")]
    logged = str([broker.requests(), broker.alerts(), broker.stop()])
    assert not any(part in logged for part in ("invented", "page", login("first").split()[-1]))


def test_a_missing_or_wrong_login_is_challenged_and_alerted(serve, upstream):
    broker = serve(two_principals(upstream), listen=["0"])
    wrong = [
        *(login("first", "guess"), login("first", DIGEST), login("first", scheme="Bearer")),
        *(login("second", ""), login("nobody"), "Proxy-Authorization: Basic \xff="),
    ]
    for headers in ([], *zip(wrong)):
        response = broker.ask(head("CONNECT", upstream.address, *headers))
        assert response.status == 407
        assert response.headers["Proxy-Authenticate"].startswith("Basic ")
    expected = [(None, "login_missing"), *[(None, "login_wrong")] * len(wrong)]
    assert broker.alerts("principal", "reason") == expected
    assert not upstream.was_dialled()


def test_a_login_does_not_outlast_its_request(serve, upstream):
    broker = serve(two_principals(upstream), listen=["0"])
    url = f"http://{upstream.address}/"
    with broker.send(head("GET", url, login("first"))) as client, upstream.accept() as server:
        server.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
        assert wire.read_head(client).startswith(b"HTTP/1.1 204 ")
        client.sendall(head("GET", url))
        assert wire.read_response(client).status == 407


def test_a_listener_outranks_a_peer_and_a_peer_outranks_a_login(serve, upstream):
    listen = ["first=0", "first=unix:named.sock", "unix:open.sock"]
    broker = serve(two_principals(upstream, uid=os.getuid()), listen=listen)
    statuses = [status_of_tunnel(broker, upstream, login("first"), listener=n) for n in range(3)]
    assert statuses == [200, 200, 403]
    peer = f"uid-{os.getuid()}"
    expected = [("first", "127.0.0.1"), ("first", peer), ("second", peer)]
    assert broker.requests("principal", "client") == expected


def test_a_caller_that_the_policy_does_not_know_is_refused(serve, upstream):
    broker = serve(allowing(upstream.address, uid=os.getuid() + 1), listen=["0", "unix:a.sock"])
    assert [status_of_tunnel(broker, upstream, listener=n) for n in (0, 1)] == [403, 403]
    assert broker.alerts("principal", "reason") == [(None, "unknown_principal")] * 2


def test_a_tunnel_from_a_unix_socket_is_exact(serve, upstream):
    broker = serve(allowing(upstream.address), listen=["agent=unix:a.sock"])
    with broker.send(head("CONNECT", upstream.address)) as client, upstream.accept() as server:
        wire.read_head(client)
        for block in (b"plain", *(os.urandom(50_000) for _ in range(8))):
            client.sendall(block)
            assert wire.read_exactly(server, len(block)) == block


def test_a_reload_cuts_only_what_it_revokes(serve, upstream):
    kept, revoked = upstream.address, f"localhost:{upstream.port}"
    broker = serve(allowing(kept, revoked))
    with (
        broker.send(head("CONNECT", kept)) as staying,
        upstream.accept() as server,
        broker.send(head("CONNECT", revoked)) as going,
        upstream.accept(),
    ):
        wire.read_head(staying)
        wire.read_head(going)
        assert "connections cut: 1" in broker.reload(allowing(kept))
        assert wire.read_until_cut(going) == b""
        staying.sendall(b"still here")
        assert wire.read_exactly(server, 10) == b"still here"
    assert broker.ask(head("CONNECT", revoked)).status == 403
    broker.reload(allowing(revoked))
    with broker.send(head("CONNECT", revoked)) as client:
        assert wire.read_head(client).startswith(b"HTTP/1.1 200 ")


def test_a_bad_file_keeps_the_old_policy(serve, upstream):
    broker = serve(allowing(upstream.address))
    twice = {"principals": [{"name": "agent"}] * 2}
    for bad in ("[[principals", "", twice, allowing("*"), allowing(alow=[])):
        assert "the old policy stays" in broker.reload(bad)
        assert status_of_tunnel(broker, upstream) == 200
    (broker.folder / "policy.toml").unlink()
    assert "the old policy stays: cannot read" in broker.reload()
    assert broker.ask(head("CONNECT", "other.example:443")).status == 403


def test_a_request_is_recorded_under_the_policy_that_decided_it(serve, upstream):
    broker = serve(allowing(upstream.address, uid=os.getuid()), listen=["unix:a.sock"])
    with broker.send(b"") as waiting:
        broker.ask(head("CONNECT", "other.example:443"))  # so the first has been accepted
        broker.reload(allowing(upstream.address))
        waiting.sendall(head("CONNECT", upstream.address))
        assert wire.read_response(waiting).status == 403
    assert broker.requests("principal", "reason")[-1] == (None, "unknown_principal")
