"""The probe still reports when a collector fails or hangs, or when it has no threads."""

import io
import threading

import pytest

from sandproof_probe import preview, survey
from sandproof_probe.launch import Launch
from sandproof_probe.scene import Scene
from sandproof_schema.observations.network import Loopback
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.plan import Plan, fresh_nonce, now

WORKED = Loopback(exchanged=True)


@pytest.fixture
def scene():
    plan = Plan(nonce=fresh_nonce(), created=now(), deadline_seconds=1.0)
    return Scene(plan, Launch({}, (), {}, "test", None), None)


@pytest.fixture(params=["threads", "no threads"])
def either_way(request, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    if request.param == "no threads":
        monkeypatch.setattr(threading.Thread, "start", refuse)


def test_one_failure_spoils_one_observation_and_quotes_nothing(scene, either_way):
    def fails(_):
        raise ValueError("hunter2")

    observed = survey.observe(scene, {"bad": fails, "good": lambda _: WORKED})
    assert observed == {
        "bad": Unmeasured(unmeasured="the collector raised ValueError"),
        "good": WORKED,
    }


def test_a_hang_ends_at_the_deadline(scene, either_way):
    released = threading.Event()
    observed = survey.observe(
        scene, {"good": lambda _: WORKED}, {"hangs": lambda _: released.wait()}
    )
    released.set()
    assert observed["good"] == WORKED
    assert "deadline" in observed["hangs"].unmeasured


@pytest.mark.parametrize(
    ("runtime", "typed", "proceeds"),
    [("machine", "\n", False), ("machine", "y\n", True), ("docker", "", True)],
)
def test_at_a_bare_machines_terminal_it_asks_first(scene, monkeypatch, runtime, typed, proceeds):
    scene.runtime = runtime
    monkeypatch.setattr("os.isatty", lambda _: True)
    monkeypatch.setattr(preview, "is_virtual_machine", lambda: False)
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    assert preview.may_proceed(scene) is proceeds
