"""A probe that is started by hand says that it does not judge, and gives the command that does."""

import shlex

import pytest

from fixtures.reference import AIR_GAPPED
from sandproof_schema.protocols.requests import DOES_NOT_JUDGE
from tests.lab import by_hand

PROBE = ("python3", "/tmp/probe.pyz")
NO_PLAN = "no plan was given, so the report may be a replay"


@pytest.fixture(scope="module")
def box(lab):
    sandbox = by_hand.without_exec(AIR_GAPPED).with_config({"sandbox.reset": False})
    with lab.start(sandbox) as box:
        by_hand.write_plan(box)
        box.copy_in(box.probe, PROBE[1])
        box.copy_in(box.folder / by_hand.PLAN, "/tmp/my plan.json")
        yield box


def in_tmp(box, arguments):
    """The guest has no shell."""
    start = "import os, sys; os.chdir('/tmp'); os.execvp(sys.argv[1], sys.argv[1:])"
    plan = (box.folder / by_hand.PLAN).read_bytes()
    return box.inside("python3", "-c", start, *PROBE, *shlex.split(arguments), stdin=plan)


@pytest.mark.parametrize(
    ("arguments", "report", "plan"),
    [
        ("", None, None),
        ("--plan 'my plan.json' --output=-it.json", "-it.json", "my plan.json"),
        pytest.param("--plan - --output /dev/stdout", None, "plan.json", marks=pytest.mark.slow),
    ],
)
def test_the_command_that_it_prints_judges_the_report(box, arguments, report, plan):
    done = in_tmp(box, arguments)
    (line,) = done.stderr.splitlines()
    assert (done.code, "does not judge" in line) == (0, True)
    if report:
        assert done.stdout == ""
        done = box.inside("python3", "-c", f"print(open('/tmp/{report}').read())")
    assert done.json["format"] == "sandproof.report"
    (box.folder / (report or "report.json")).write_text(done.stdout)
    if plan:
        (box.folder / plan).write_bytes((box.folder / by_hand.PLAN).read_bytes())

    program, *command = shlex.split(line.partition("run there: ")[2])
    judged = box.sandproof(*command, "--format=json")
    assert program == "sandproof"
    assert "report" not in {gap["check"] for gap in judged.json["gaps"]}
    assert (NO_PLAN in {gap["reason"] for gap in judged.json["gaps"]}) == (plan is None)


def test_a_dry_run_has_no_report_to_judge(box):
    done = box.inside(*PROBE, "--dry-run")
    assert (done.code, done.stderr) == (0, "")


@pytest.mark.slow
def test_a_log_that_puts_the_line_inside_the_report_is_read(box):
    done = in_tmp(box, "--plan -")
    (box.folder / "pod.log").write_text(done.stdout[:999] + done.stderr + done.stdout[999:])
    judged = box.sandproof("check", "pod.log", "--format=json")
    assert "report" not in {gap["check"] for gap in judged.json["gaps"]}


@pytest.mark.slow
def test_with_stderr_closed_stdout_is_still_only_the_report(box):
    start = "import os, sys; os.close(2); os.execvp(sys.argv[1], sys.argv[1:])"
    done = box.inside("python3", "-c", start, *PROBE)
    assert (done.code, done.json["format"]) == (0, "sandproof.report")


@pytest.mark.slow
def test_a_request_from_sandproof_gets_no_such_line(box):
    """A probe that carries its interpreter is sent its request as `--plan -`."""
    plan = (box.folder / by_hand.PLAN).read_text()
    request = (
        f'{{"format":"sandproof.pass-plan","plan":{plan},"broker_login":null,"may_ask":false}}'
    )
    done = box.inside(*PROBE, "--plan", "-", stdin=request.encode())
    assert (done.code, done.stderr, done.json["format"]) == (0, "", "sandproof.report")


@pytest.mark.slow
def test_a_run_neither_shows_the_line_nor_blames_it(lab):
    failing = {"sandbox.exec": lambda prefix: ("sh", "-c", '"$@"; exit 9', "sh", *prefix)}
    with lab.start(AIR_GAPPED.with_config(failing)) as box:
        outcome = box.run()
    assert "exited with 9" in outcome.stdout
    assert DOES_NOT_JUDGE not in outcome.stdout + outcome.stderr
