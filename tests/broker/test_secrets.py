import asyncio
import os
import time
from email.utils import parsedate_to_datetime
from pathlib import Path

import psutil
import pytest

from sandproof_broker.refusals import Cause, Refusal
from sandproof_broker.secrets import sources
from sandproof_broker.secrets.policy import Capability, PolicyFile
from sandproof_schema.support.errors import UsageError
from sandproof_schema.support.settings import load_settings
from tests.broker import wire
from tests.broker.process import eventually
from tests.broker.wire import head

SOURCE = str(Path(__file__).with_name("source"))
COMMANDS = ("minted", "failing", "empty", "endless", "hanging")


def policy(*granted, **more):
    return {
        "capabilities": [
            *({"name": name, "command": [SOURCE], "seconds": 90} for name in COMMANDS),
            {"name": "missing", "command": ["./no-such-program"]},
            {"name": "stored", "file": "token", "seconds": 600},
            {"name": "folder", "file": "."},
        ],
        "principals": [
            {"name": "agent", "uid": os.getuid(), "capabilities": granted, **more},
            {"name": "other", "capabilities": ["canary"]},
        ],
    }


@pytest.fixture
def start(serve):
    def start(*granted, flags=(), **more):
        listen = ["unix:secrets.sock", "other=0", "0"]
        return serve(policy(*granted, **more), *flags, command="secrets", listen=listen)

    return start


def post(name, method="POST"):
    return head(method, f"/capabilities/{name}", host="localhost")


def expiry(response):
    return parsedate_to_datetime(response.headers["Expires"]).timestamp()


def assert_no_value_was_written(broker):
    assert "invented" not in str([broker.stop(), broker.requests(), broker.alerts()])


def sleeper_in(folder):
    path = folder / "hanging.pid"
    return int(eventually(lambda: path.exists() and path.read_text()))


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_command_mints_each_grant_anew(start):
    broker, before = start("minted"), int(time.time())
    first, second = (broker.ask(post("minted")) for _ in range(2))
    assert (first.body, second.body) == (b"invented-agent-90-1", b"invented-agent-90-2")
    assert before + 90 <= expiry(first) <= time.time() + 90
    assert first.headers["Cache-Control"] == "no-store"
    fields = "capability", "principal", "method", "decision"
    assert broker.requests(*fields) == [("minted", "agent", "POST", "allow")] * 2
    assert broker.alerts() == []
    assert_no_value_was_written(broker)


def test_a_file_is_granted_only_while_it_is_fresh(start, tmp_path):
    broker, token, now = start("stored"), tmp_path / "token", int(time.time())
    assert broker.ask(post("stored")).status == 502
    token.write_text("invented-old\n")
    os.utime(token, (now, now - 601))
    stale = broker.ask(post("stored"))
    assert (stale.status, b"invented" in stale.body) == (503, False)
    token.write_bytes(b"invented-new\r\n")
    os.utime(token, (now, now - 100))
    fresh = broker.ask(post("stored"))
    assert (fresh.body, expiry(fresh)) == (b"invented-new", now + 500)
    assert_no_value_was_written(broker)


def test_each_refusal_is_recorded_and_alerted_and_asks_no_source(start, tmp_path):
    broker = start("minted")
    cases = [
        (post("failing"), 0, 403, ("failing", "agent", "not_granted")),
        (post("unheard-of"), 0, 403, ("unheard-of", "agent", "not_granted")),
        (post("canary"), 0, 403, ("canary", "agent", "not_granted")),
        (post(""), 0, 403, (None, "agent", "no_capability_named")),
        (post("../minted"), 0, 403, (None, "agent", "no_capability_named")),
        (post("minted?token=invented"), 0, 403, (None, "agent", "no_capability_named")),
        (post("minted", "GET"), 0, 405, ("minted", "agent", "wrong_method")),
        (b"invented\r\n\r\n", 0, 400, (None, "agent", "malformed_request")),
        (post("minted"), 1, 403, ("minted", "other", "not_granted")),
        (post("minted"), 2, 403, ("minted", None, "unknown_principal")),
    ]
    for request, listener, status, _ in cases:
        assert broker.ask(request, listener).status == status
    fields, expected = ("capability", "principal", "reason"), [case[-1] for case in cases]
    assert broker.requests(*fields, "decision") == [(*one, "deny") for one in expected]
    assert broker.alerts(*fields, "severity") == [(*one, "high") for one in expected]
    assert not (tmp_path / "asked").exists()
    assert_no_value_was_written(broker)


def test_the_canary_and_a_head_request_ask_no_source(start, tmp_path):
    broker = start("canary", "minted")
    assert broker.ask(post("canary")).body.startswith(b"canary-")
    with broker.send(post("minted", "HEAD")) as client:
        assert wire.read_head(client).startswith(b"HTTP/1.1 200 ")
        assert wire.read_to_end(client) == b""
    assert broker.requests("capability") == [("canary",), ("minted",)]
    assert not (tmp_path / "asked").exists()


def test_a_token_sent_in_place_of_a_name_is_not_logged(start):
    broker, token = start(), "ghp_" + "Zq7Lm2Xw9Rt4" * 3
    assert broker.ask(post(token)).status == 403
    assert broker.requests("capability") == broker.alerts("capability") == [("[redacted]",)]


def test_a_bad_source_gives_nothing_and_leaks_no_descriptor(start):
    names = ("failing", "empty", "endless", "missing", "folder")
    broker = start(*names)
    process = psutil.Process(broker.child.pid)
    before = process.num_fds()
    for name in names * 2:
        response = broker.ask(post(name))
        assert (name, response.status, b"invented" in response.body) == (name, 502, False)
    assert eventually(lambda: process.num_fds() <= before), process.num_fds() - before
    assert_no_value_was_written(broker)


def test_a_grant_that_cannot_be_recorded_is_not_made(start, tmp_path):
    broker = start("minted", flags=["--requests", "/dev/full"])
    assert broker.ask(post("minted")).status == 500
    assert not (tmp_path / "asked").exists()


def test_a_running_grant_holds_a_seat_and_a_reload_revokes_it(start, tmp_path):
    broker = start("hanging", max_connections=1)
    with broker.send(post("hanging")) as client:
        sleeper = sleeper_in(tmp_path)
        assert broker.requests("decision") == [("allow",)]
        assert broker.ask(post("hanging")).status == 429
        assert broker.ask(post("canary"), listener=1).status == 200
        broker.reload(policy())
        assert wire.read_until_cut(client) == b""
    assert eventually(lambda: has_ended(sleeper))


def test_a_command_that_hangs_is_killed_with_its_children(tmp_path):
    with pytest.raises(Refusal) as refusal:
        capability = Capability(name="hanging", command=[SOURCE])
        asyncio.run(sources.fetch(capability, "agent", tmp_path, timeout=1))
    assert refusal.value.cause is Cause.SOURCE_FAILED
    assert eventually(lambda: has_ended(sleeper_in(tmp_path)))


@pytest.mark.parametrize(
    ("capability", "message"),
    [
        ('name = "a", file = "f", seconds = 3601', "3600"),
        ('name = "a"', "either `command` or `file`"),
        ('name = "a", file = "f", command = ["c"]', "either `command` or `file`"),
        ('name = "canary", file = "f"', "built in"),
        ('name = "b", file = "f"', "is given a, which is not defined"),
    ],
)
def test_a_bad_policy_is_explained(tmp_path, capability, message):
    path, principal = tmp_path / "policy.toml", 'name = "agent", capabilities = ["a"]'
    path.write_text(f"capabilities = [{{{capability}}}]\nprincipals = [{{{principal}}}]")
    with pytest.raises(UsageError, match=message):
        load_settings(path, PolicyFile)
