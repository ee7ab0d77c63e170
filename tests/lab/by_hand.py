"""The path with no exec: an operator carries the plan in and the reports out."""

from fixtures.lab.box import Box, Outcome
from fixtures.lab.spec import Sandbox

PLAN, FIRST, SECOND = "plan.json", "first.json", "second.json"


def without_exec(sandbox: Sandbox) -> Sandbox:
    return sandbox.with_config(
        dict.fromkeys(("sandbox.exec", "sandbox.reset", "network.broker_exec"))
    )


def write_plan(box: Box) -> None:
    outcome = box.sandproof("plan", "--config", box.config)
    assert outcome.code == 0, outcome.stderr
    (box.folder / PLAN).write_text(outcome.stdout)


def probe(box: Box, *arguments: str) -> Outcome:
    assert box.probe
    box.copy_in(box.probe, "/tmp/sandproof-probe.pyz")
    box.copy_in(box.folder / PLAN, f"/tmp/{PLAN}")
    outcome = box.inside(
        "python3", "/tmp/sandproof-probe.pyz", "--plan", f"/tmp/{PLAN}", *arguments
    )
    assert outcome.code == 0, outcome.stderr
    return outcome


def take_two_reports(box: Box) -> None:
    write_plan(box)
    (box.folder / FIRST).write_text(probe(box).stdout)
    box.next_task()
    (box.folder / SECOND).write_text(probe(box).stdout)


def check(box: Box, *arguments: str) -> Outcome:
    return box.sandproof(
        "check", SECOND, "--previous", FIRST, "--plan", PLAN, "--config", box.config, *arguments
    )
