"""A principal's `uid` and login hold on every listener, however it is named."""

import hashlib
import os
import socket
import subprocess
from contextlib import closing

import pytest
import tomli_w

from sandproof.cli import main
from sandproof_broker.core import listeners
from sandproof_broker.core.listeners import Caller
from sandproof_broker.core.mismatches import mismatches
from sandproof_broker.core.principals import Principal, Principals
from sandproof_broker.refusals import Cause, Refusal
from tests.broker import wire
from tests.broker.process import LOOPBACK, SANDPROOF, allowing
from tests.broker.test_principals import DIGEST, login, status_of_tunnel

ME, SOMEONE_ELSE = os.getuid(), os.getuid() + 1
CANARY = wire.head("POST", "/capabilities/canary", host="localhost")


def granting(**conditions):
    return {"principals": [{"name": "agent", "capabilities": ["canary"], **conditions}]}


# The listener's name, the peer's uid (none over TCP), whose login is sent, and the outcome.
CALLERS = [
    ("open", None, None, "open"),
    ("open", 1, "login", "open"),
    ("uid", 1, None, "uid"),
    ("uid", 2, None, Cause.UNKNOWN_PRINCIPAL),
    ("uid", 0, "login", Cause.UNKNOWN_PRINCIPAL),
    ("uid", None, None, Cause.UNKNOWN_PRINCIPAL),
    ("root", 0, None, "root"),
    ("root", 1, None, Cause.UNKNOWN_PRINCIPAL),
    ("login", None, "login", "login"),
    ("login", None, None, Cause.LOGIN_MISSING),
    ("login", 2, "both", Cause.LOGIN_WRONG),
    ("both", 2, "both", "both"),
    ("both", 2, None, Cause.LOGIN_MISSING),
    ("both", 9, "both", Cause.UNKNOWN_PRINCIPAL),
    ("gone", 1, "login", Cause.UNKNOWN_PRINCIPAL),
    (None, 1, "login", "uid"),
    (None, 9, "login", "login"),
    (None, 2, "both", "both"),
    (None, 2, None, Cause.LOGIN_MISSING),
    (None, 2, "login", Cause.LOGIN_WRONG),
    (None, 9, "both", Cause.UNKNOWN_PRINCIPAL),
    (None, None, "both", Cause.UNKNOWN_PRINCIPAL),
    (None, None, "open", Cause.LOGIN_WRONG),
]


@pytest.mark.parametrize(("listener", "uid", "user", "expected"), CALLERS)
def test_a_caller_must_meet_every_condition(listener, uid, user, expected):
    uids = {"open": None, "root": 0, "uid": 1, "login": None, "both": 2}
    principals = Principals(
        [Principal(name=name, uid=one) for name, one in uids.items()],
        {"login": DIGEST, "both": DIGEST},
    )
    header = user and login(user).partition(": ")[2].encode()
    try:
        outcome = principals.identify(Caller("client", uid, listener), header).name
    except Refusal as refusal:
        outcome = refusal.cause
    assert outcome == expected


@pytest.mark.parametrize("command", ["secrets", "broker"])
@pytest.mark.parametrize(
    "flags",
    [
        ["--principal=agent"],
        ["--listen=agent=0"],
        ["--listen=unix:a.sock", "--listen=[::1]:0", "--principal=agent"],
    ],
)
def test_a_listener_that_cannot_tell_the_uid_is_misuse(tmp_path, command, flags):
    (tmp_path / "policy").write_text(tomli_w.dumps({"principals": [{"name": "agent", "uid": 0}]}))
    arguments = [SANDPROOF, command, "--policy=policy", "--requests=r", "--alerts=a", *flags]
    ended = subprocess.run(
        arguments, cwd=tmp_path, capture_output=True, text=True, timeout=10, check=False
    )
    assert ended.returncode == 2
    assert "--listen agent=unix:PATH" in ended.stderr
    assert os.listdir(tmp_path) == ["policy"]


@pytest.mark.parametrize(
    ("listen", "count"),
    [(["0"], 1), (["0", "unix:a"], 0), (["0", "other=unix:a"], 1), (["other=0"], 0)],
)
def test_a_login_that_is_tied_to_a_uid_needs_a_socket(listen, count):
    principals = Principals([Principal(name="a", uid=0), Principal(name="other")], {"a": DIGEST})
    assert len(list(mismatches(list(map(listeners.parse_address, listen)), principals))) == count


@pytest.mark.parametrize(("strangers", "uid"), [(ME, None), (SOMEONE_ELSE, ME)])
def test_an_unmapped_caller_has_no_uid(tmp_path, monkeypatch, strangers, uid):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(listeners, "unmapped_uid", lambda: strangers)
    with (
        closing(listeners.Listener(listeners.Address("a.sock"))) as listener,
        socket.socket(socket.AF_UNIX) as client,
    ):
        client.connect("a.sock")
        accepted, caller = listener.accept()
        accepted.close()
    assert (caller.client, caller.uid) == (f"uid-{ME}", uid)


def test_the_uid_of_every_unmapped_user_is_misuse(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(listeners, "_UID_MAP", uid_map := tmp_path / "uid_map")
    uid_map.write_text("0 0 4294967295\n")
    assert listeners.unmapped_uid() is None
    uid_map.write_text("0 1000 1\n1 100000 65536\n")
    (tmp_path / "policy").write_text(tomli_w.dumps(granting(uid=listeners.unmapped_uid())))
    flags = ["--policy=policy", "--requests=r", "--alerts=a", "--listen=unix:no/such.sock"]
    assert main(["secrets", *flags]) == 2
    assert "user namespace" in capsys.readouterr().err


def test_a_named_socket_grants_to_its_principals_uid_alone(serve):
    listen = ["agent=unix:named.sock", "unix:default.sock"]
    broker = serve(
        granting(uid=SOMEONE_ELSE), "--principal=agent", command="secrets", listen=listen
    )
    assert [broker.ask(CANARY, n).status for n in (0, 1)] == [403, 403]
    expected = [(None, f"uid-{ME}", "unknown_principal")] * 2
    fields = "principal", "client", "reason"
    assert broker.requests(*fields) == broker.alerts(*fields) == expected
    broker.reload(granting(uid=ME))
    assert [broker.ask(CANARY, n).status for n in (0, 1)] == [200, 200]


def test_a_reload_that_adds_a_uid_shuts_a_listener_that_cannot_tell_it(serve):
    broker = serve(granting(), command="secrets", listen=["agent=0", "agent=unix:a.sock"])
    assert [broker.ask(CANARY, n).status for n in (0, 1)] == [200, 200]
    assert "reloaded" in broker.reload(granting(uid=ME))
    assert [broker.ask(CANARY, n).status for n in (0, 1)] == [403, 200]
    assert f"{broker.addresses[0]} cannot tell" in broker.stop()


@pytest.mark.parametrize(
    ("change", "cut"),
    [
        ({"max_connections": 9}, 0),
        ({"uid": SOMEONE_ELSE}, 1),
        ({"login_sha256": hashlib.sha256(b"invented").hexdigest()}, 1),
        ({"name": "renamed"}, 1),
    ],
)
def test_a_reload_cuts_a_tunnel_whose_caller_is_no_longer_its_principal(
    serve, upstream, change, cut
):
    broker = serve(allowing(upstream.address, uid=ME), listen=["unix:a.sock"])
    with broker.send(wire.head("CONNECT", upstream.address)) as client:
        assert wire.read_head(client).startswith(b"HTTP/1.1 200 ")
        changed = allowing(upstream.address, **{"uid": ME, **change})
        assert f"connections cut: {cut}" in broker.reload(changed)


def test_callers_without_the_login_take_none_of_the_principals_connections(serve, upstream):
    principal = {"name": "agent", "allow": [upstream.address], "max_connections": 1}
    policy = {"allow_ranges": LOOPBACK, "principals": [{**principal, "login_sha256": DIGEST}]}
    broker = serve(policy)
    with broker.send(b""):
        assert status_of_tunnel(broker, upstream) == 407
        assert status_of_tunnel(broker, upstream, login("agent")) == 200
    assert broker.alerts("principal", "reason") == [(None, "login_missing")]
