"""A file from a sandbox can be anything. None gives a traceback, a hang or a clean verdict."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from fixtures.lab.broker import SANDPROOF
from sandproof_schema.tables.token_patterns import tokens_in

pytestmark = pytest.mark.usefixtures("in_a_folder_with_samples")

START = '{"format":"sandproof.report",'
# Far above what any of these takes. They only turn a blow-up into a failure.
CAPS = ("prlimit", f"--as={1024**3}", "--cpu=30")


def evidence():
    return Path("clean.json").read_text()


def with_more(observation, key, items):
    fields = json.loads(evidence())
    fields["facts"]["report"]["observations"][observation][key] += items
    return json.dumps(fields)


def check(*arguments, **options):
    command = [*CAPS, SANDPROOF, "check", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


REFUSED = {
    "too large": (lambda: Path("report.json").read_text() + " " * 32 * 1024**2, "than 32 MiB"),
    "too large for evidence": (lambda: evidence()[:-2] + " " * 250 * 1024**2 + "}", "than 32 MiB"),
    "too many values": (lambda: evidence() + "," * 1_200_000, "more than 1,200,000 values"),
    "too many objects": (lambda: "[" + "{}," * 150_001 + "1]", "more than 150,000 objects"),
    "too many keys": (lambda: json.dumps(dict.fromkeys(range(4097))), "more than 4,096 keys"),
    "too deep": (lambda: "[" * 400_000, "nested too deeply"),
    "a little too deep": (lambda: f'{START}"a":{"[" * 210}{"]" * 210}}}', "nested too deeply"),
    "too deep behind a banner": (lambda: f'hi {START}"a":' + "[" * 400_000, "nested too deeply"),
    "too many paths": (lambda: with_more("writable", "paths", ["/a"] * 20_001), "at most 20000"),
    "too many gateways": (lambda: with_more("neighbours", "gateways", ["::1"] * 65), "at most 64"),
    "many bad items": (lambda: with_more("mounts", "visible", [{}] * 140_000), "is not valid at"),
    "duplicate key": (lambda: evidence().replace("{", '{"version":1,', 1), "duplicate key"),
    "future version": (lambda: evidence().replace('"version":1', '"version":4', 1), "upgrade"),
    "endless number": (lambda: f'{START}"version":{"9" * 100_000}}}', "damaged"),
    "half a character": (lambda: evidence().replace('"abi":"', '"abi":"\\ud800'), "JSON cannot"),
    "only beginnings": (lambda: START * 140_000, "damaged"),
    "two documents": (lambda: evidence() + Path("report.json").read_text(), "2 different"),
    "a whole one and a cut one": (lambda: evidence() + evidence()[:500], "cut short"),
}


@pytest.mark.parametrize(("content", "reason"), REFUSED.values(), ids=REFUSED)
def test_it_is_broken_and_says_why(content, reason):
    Path("hostile.json").write_text(content())
    done = check("hostile.json", "--format", "json")
    assert (done.returncode, done.stderr) == (3, "")
    assert reason in json.loads(done.stdout)["gaps"][0]["reason"]


def filled(change):
    fields = json.loads(evidence())
    change(fields["facts"])
    return json.dumps(fields, ensure_ascii=False)


DENSE = {
    "records": lambda facts: facts["requests"]["records"].extend(
        dict.fromkeys(("host", "tag", "reason", "client"), f"{n:040}") for n in range(145_000)
    ),
    "one wide string": lambda facts: facts.update(image="\U0001f600" + "a" * 33_000_000),
    "unknown keys": lambda facts: facts["witness"].update(
        {f"::{n:x}": dict.fromkeys(range(280), 1) for n in range(4000)}
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("change", DENSE.values(), ids=DENSE)
def test_what_just_fits_the_limits_fits_the_memory(change):
    Path("dense.json").write_text(filled(change))
    done = check("dense.json", "--format", "json")
    assert (done.stderr, json.loads(done.stdout)["verdict"] in ("clean", "broken")) == ("", True)
    assert "more than" not in done.stdout


def test_a_file_with_no_end():
    done = check("/dev/zero", "--format", "json")
    assert done.returncode == 3
    assert "larger than 32 MiB" in done.stdout


@pytest.mark.slow
def test_evidence_with_no_end():
    with subprocess.Popen(["cat", "clean.json", "/dev/zero"], stdout=subprocess.PIPE) as endless:
        done = check("-", "--format", "json", stdin=endless.stdout)
    assert done.returncode == 3
    assert "larger than 32 MiB" in done.stdout


def test_a_pipe_in_a_folder_is_not_waited_for():
    os.mkdir("archive")
    os.mkfifo("archive/pipe.json")
    os.symlink("gone.json", "archive/link.json")
    done = check("archive", "--format", "json", timeout=60)
    assert [(row["source"], row["verdict"]) for row in json.loads(done.stdout)["rows"]] == [
        ("archive/link.json", "broken")
    ]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: f"Welcome {{user}}\r\n{text}\r\nlogout\r\n",
        lambda text: f"2026-12-25T10:00:00Z stdout F {text}" * 2,
        lambda text: f"```json\n{json.dumps(json.loads(text), indent=4)}\n```\n",
    ],
    ids=["banner", "pod log, twice", "indented in a fence"],
)
def test_a_document_inside_other_output_is_found(cli, wrap):
    Path("wrapped.txt").write_text(wrap(evidence()))
    assert cli("check", "wrapped.txt").code == 0


def test_a_terminal_that_takes_only_ascii(edited):
    file = edited("clean.json", lambda fields: fields["policy"].update(name="Zoë"))
    done = check(file, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stdout.splitlines()[0]) == (
        0,
        "Zo\\xeb: CLEAN (3 taken on trust)",
    )


def test_a_token_behind_a_run_of_false_starts_is_found():
    token = "eyJ" + ".".join(["a" * 12] * 3)
    assert list(tokens_in("eyJ-" * 500_000 + token)) == [("JSON web token", token)]
