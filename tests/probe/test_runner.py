"""The probe still reports when a collector fails or hangs, or when it has no threads."""

import io
import threading

import pytest

from sandproof_probe import dry_run, runner
from sandproof_probe.context import Context
from sandproof_probe.loader.launch import Launch
from sandproof_schema.documents.plan import Plan, fresh_nonce, now
from sandproof_schema.observations.network import Loopback
from sandproof_schema.observations.unmeasured import Unmeasured

WORKED = Loopback(exchanged=True)


@pytest.fixture
def context():
    plan = Plan(nonce=fresh_nonce(), created=now(), deadline_seconds=1.0)
    return Context(plan, Launch({}, (), {}, "test", None), None)


@pytest.fixture(params=["threads", "no threads"])
def either_way(request, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    if request.param == "no threads":
        monkeypatch.setattr(threading.Thread, "start", refuse)


def test_one_failure_spoils_one_observation_and_quotes_nothing(context, either_way):
    def fails(_):
        raise ValueError("hunter2")

    observed = runner.observe(context, {"bad": fails, "good": lambda _: WORKED})
    assert observed == {
        "bad": Unmeasured(unmeasured="the collector raised ValueError"),
        "good": WORKED,
    }


def test_a_hang_ends_at_the_deadline(context, either_way):
    released = threading.Event()
    observed = runner.observe(
        context, {"good": lambda _: WORKED}, {"hangs": lambda _: released.wait()}
    )
    released.set()
    assert observed["good"] == WORKED
    assert "deadline" in observed["hangs"].unmeasured


@pytest.mark.parametrize(
    ("isolated", "typed", "proceeds"),
    [(False, "\n", False), (False, "y\n", True), (True, "", True)],
)
def test_at_a_bare_machines_terminal_it_asks_first(context, monkeypatch, isolated, typed, proceeds):
    context.mounts = None
    monkeypatch.setattr(dry_run, "is_isolated", lambda _: isolated)
    monkeypatch.setattr("os.isatty", lambda _: True)
    monkeypatch.setattr(dry_run, "is_virtual_machine", lambda: False)
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    assert dry_run.may_proceed(context) is proceeds
