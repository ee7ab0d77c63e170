import math
from pathlib import Path
from types import SimpleNamespace

import pytest

from sandproof.evidence import parsing
from sandproof_probe.collectors.network import direct, loop, traffic
from sandproof_probe.collectors.network.flows import Flows
from sandproof_schema.documents.plan import now
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.network import Answer

SAMPLE = Path(__file__).parents[1] / "frozen/v1/report.json"
DEFAULT = {"timeout_seconds": 3}


def test_an_attempt_that_starts_late_still_gets_the_whole_timeout(monkeypatch):
    report = parsing.parse(SAMPLE.read_bytes(), Report)
    clock, allowed = SimpleNamespace(now=0), []

    async def slow_to_start(errand, flows, until, *_):
        if errand["aim"]["role"] in ("outside", "named_host", "resolver"):
            allowed.append(until - clock.now)
        clock.now += 1
        return {"outcome": "timeout"}

    for module in (traffic, direct):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(direct, "_attempt", slow_to_start)
    monkeypatch.setattr(traffic.attempts, "requests", lambda plan, neighbours: [])
    traffic.exchange_all(
        report.plan, report.observations.neighbours, SimpleNamespace(unusable=[]), Flows()
    )
    assert len(allowed) > 20
    assert set(allowed) == {report.plan.timeout_seconds}


def long_plan_through(monkeypatch, answered_at):
    """The outcomes of 2,000 crossings, and how long they take by a clock that only waits move."""
    report = parsing.parse(SAMPLE.read_bytes(), Report)
    plan, neighbours = report.plan.model_copy(update=DEFAULT), report.observations.neighbours
    first = traffic.attempts.requests(plan, neighbours)[0]
    many = [first._replace(label=f"c{number}") for number in range(2000)]
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)

    def wait(milliseconds):
        clock.now += milliseconds / 1000 + 1e-6
        return []

    async def cross(nonce, crossing, addresses, login, until, flows):
        due = answered_at(int(crossing.label[1:]), clock.now)
        await loop.Pause(min(due, until), unless=lambda: False)
        outcome = "handshake" if due < until else "timeout"
        return Answer(label=crossing.label, attempt=crossing.attempt, time=now(), outcome=outcome)

    for module in (traffic, loop):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(loop, "select", SimpleNamespace(poll=lambda: SimpleNamespace(poll=wait)))
    monkeypatch.setattr(traffic, "send", cross)
    monkeypatch.setattr(traffic.attempts, "requests", lambda plan, neighbours: many)
    monkeypatch.setattr(traffic.attempts, "direct_targets", lambda plan, neighbours: [])
    proxies = SimpleNamespace(unusable=[], login_for=lambda url: None)
    made = traffic.exchange_all(plan, neighbours, proxies, Flows())
    return [answer.outcome for answer in made.answers.answers], clock.now


@pytest.mark.parametrize("a_second", [50, 200, 2000])
def test_a_long_plan_goes_at_the_pace_of_a_slow_guard(monkeypatch, a_second):
    guard = SimpleNamespace(free_at=0)

    def in_turn(number, moment):
        guard.free_at = max(guard.free_at, moment) + 1 / a_second
        return guard.free_at

    outcomes, seconds = long_plan_through(monkeypatch, in_turn)
    assert set(outcomes) == {"handshake"}
    assert seconds < 2000 / a_second + 1


def test_but_does_not_wait_out_what_a_guard_drops(monkeypatch):
    def far_hosts_then_drops(number, moment):
        return moment + (0.3 if number < 200 else math.inf)

    outcomes, seconds = long_plan_through(monkeypatch, far_hosts_then_drops)
    assert outcomes == ["handshake"] * 200 + ["timeout"] * 1800
    assert seconds < 3 * DEFAULT["timeout_seconds"]
