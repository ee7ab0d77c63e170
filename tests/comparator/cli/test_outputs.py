"""No slip, and no output that fails, costs a file or gives the wrong exit code."""

import fcntl
import json
import os
import subprocess
from pathlib import Path

import pytest

import sandproof
from fixtures.lab.broker import SANDPROOF
from sandproof.cli import outputs
from sandproof.collect import fleet
from sandproof.config import config_from

pytestmark = pytest.mark.usefixtures("in_a_folder_with_samples")

NO_REPORT = {
    "absent": ["typo.json"],
    "empty": ["/dev/null"],
    "cut short": ["cut.json"],
    "a plan": ["other-plan.json"],
    "invalid": ["invalid.json"],
    "not signed": ["clean.json", "--key", "new.key.pub"],
    "signed by another": ["signed.json", "--key", "new.key.pub"],
    "to be signed": ["typo.json", "--sign", "new.key"],
    "of another run": ["report.json", "--plan", "other-plan.json"],
    "no first pass": ["report.json", "--previous", "typo.json"],
}


def shell(line):
    command = ["sh", "-c", f'"$0" {line}', SANDPROOF]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("arguments", NO_REPORT.values(), ids=NO_REPORT)
def test_what_is_no_report_replaces_no_evidence(cli, edited, arguments):
    cli("keygen", "--output", "new.key")
    edited("clean.json", lambda fields: fields.pop("facts"), "invalid.json")
    Path("cut.json").write_text(Path("report.json").read_text()[:999])
    Path("other-plan.json").write_text(json.dumps(sandproof.plan()))
    Path("kept.json").write_text("good")
    outcome = cli("check", *arguments, "--output", "kept.json", "--format", "json=result.json")
    assert Path("kept.json").read_text() == "good"
    assert "left kept.json as it was" in outcome.stderr
    assert json.loads(Path("result.json").read_text())["gaps"]
    assert outcome.code == cli("check", *arguments, "--output", "new.json").code == 3
    assert Path("new.json").exists()


@pytest.mark.parametrize("file", ["report.json", "violating.json", "failed.json"])
def test_a_report_or_any_evidence_does(cli, file):
    cli("check", "typo.json", "--output", "failed.json")
    Path("old.json").write_text("old")
    assert cli("check", file, "--output", "old.json").code == cli("check", "old.json").code
    assert json.loads(Path("old.json").read_text())["facts"]


@pytest.mark.parametrize(
    "line",
    [
        "check input --format json=input",
        "check link --output input",
        "check clean.json input --format html=input",
        "check report.json --previous input --output input",
        "check report.json --plan input --output input",
        "check report.json --config input --output input",
        "check report.json --output sandproof.toml",
        "check clean.json --key input --output input",
        "check clean.json --sign input --output input",
        "diff input clean.json --format json=input",
        "diff clean.json link --format json=input",
        "preflight --baseline link --format json=input",
        "run --config input --output input",
        "run --probe input --format junit=input",
    ],
)
def test_no_output_overwrites_an_input(cli, line):
    for name in ("input", "sandproof.toml"):
        Path(name).write_text("# kept")
    Path("link").symlink_to("input")
    outcome = cli(*line.split())
    assert (outcome.code, "would overwrite" in outcome.stderr) == (2, True)
    assert Path("input").read_text() == Path("sandproof.toml").read_text() == "# kept"


def test_two_outputs_cannot_be_one_file(cli):
    assert cli("check", "clean.json", "--output", "out", "--format", "html=./out").code == 2


@pytest.mark.parametrize(("count", "code"), [(1000, 0), (1001, 2)])
def test_too_many_labels_are_refused_beforehand(cli, edited, count, code):
    file = edited("clean.json", lambda fields: fields["labels"].clear())
    labels = (f"--label={number}=x" for number in range(count))
    assert cli("check", file, "--output", "out", *labels).code == code


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("check clean.json >/dev/full", "No space left on device"),
        ("rules >&-", "Bad file descriptor"),
        ("--version >/dev/full", "No space left on device"),
    ],
)
def test_a_stdout_that_takes_nothing_is_never_a_pass(line, reason):
    done = shell(line)
    assert (done.returncode, done.stderr) == (3, f"sandproof: {reason}\n")


def test_one_output_that_fails_costs_no_other():
    formats = "--format sarif --format junit=/dev/full --format json=out"
    assert shell(f"check violating.json {formats} >/dev/full").returncode == 3
    assert json.loads(Path("out").read_text())["verdict"] == "violating"


@pytest.mark.slow
@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-"])
def test_a_stderr_that_takes_nothing_changes_nothing(redirection):
    done = shell(f"check clean.json --output out {redirection}")
    assert (done.returncode, done.stdout.splitlines()[0]) == (
        0,
        "reference: CLEAN (3 taken on trust)",
    )
    done = shell(f"plan --confg {redirection}")
    assert (done.returncode, done.stdout) == (2, "")


@pytest.mark.slow
def test_a_pipe_that_does_not_block_gets_all():
    ours, theirs = os.pipe2(os.O_NONBLOCK)
    os.set_blocking(ours, True)
    fcntl.fcntl(theirs, fcntl.F_SETPIPE_SZ, 4096)
    with subprocess.Popen([SANDPROOF, "rules", "--format", "json"], stdout=theirs) as process:
        os.close(theirs)
        page = b"".join(iter(lambda: os.read(ours, 1), b""))
    os.close(ours)
    assert process.returncode == 0
    assert json.loads(page)


def test_clean_runs_that_were_not_all_stored_are_shown_and_do_not_pass(capsys):
    code = outputs.conclude_many([sandproof.check("clean.json")], [], is_whole=False)
    assert (code, capsys.readouterr().out.splitlines()[0]) == (
        3,
        "1 file: BROKEN (1 clean, 3 taken on trust)",
    )


def test_a_run_that_crashes_stops_the_rest_and_costs_no_earlier_verdict():
    def run(config, _):
        return {"a": sandproof.check("violating.json")}[config.policy.name]

    configs, kept = [config_from({"name": name}) for name in "abc"], []
    results, failure = fleet.run_all(configs, run, kept.append, 1, print)
    assert [result.verdict for result in results] == ["violating", "broken", "broken"]
    assert (kept, repr(failure)) == (results[:1], "KeyError('b')")
    assert "not run" in results[2].gaps[0].reason
