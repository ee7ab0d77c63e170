"""The first release, taken from the history, side by side with today's code."""

import json
import sys
from dataclasses import replace

import pytest

from fixtures.lab.broker import mock_broker
from fixtures.lab.system import CHECKOUT, call
from fixtures.leaky import LEAKY
from fixtures.matrix import registries
from fixtures.reference import AIR_GAPPED, REFERENCE

RELEASE = "7a2f712"
PACKAGES = ("schema", "probe", "comparator", "broker")
SANDBOXES = pytest.mark.parametrize(
    ("sandbox", "code"),
    [(REFERENCE, 0), (AIR_GAPPED, 0), (LEAKY, 1)],
    ids=lambda one: getattr(one, "name", ""),
)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """Its command, and the probe that it builds."""
    folder = tmp_path_factory.mktemp("release")
    git = ("git", "-c", "safe.directory=*", "-C", CHECKOUT)
    call(*git, "archive", "--output", folder / "code.tar", RELEASE, *PACKAGES)
    call("tar", "-xf", "code.tar", cwd=folder)
    path = ":".join(str(folder / name) for name in PACKAGES)
    command = ("env", f"PYTHONPATH={path}", f"{sys.prefix}/bin/sandproof")
    call(*command, "build", "--offline", "--output", folder / "probe.pyz")
    return command, folder / "probe.pyz"


def run_old(box, release):
    """Leaves its evidence in old.json."""
    command, probe = release
    config = box.config.read_text().replace('egress = "none"', "broker = false")
    (box.folder / "old.toml").write_text(config)
    outcome = box.outside(
        *command,
        "run",
        "--config=old.toml",
        "--probe",
        probe,
        "--output",
        "old.json",
        "--format=json",
    )
    assert (box.folder / "old.json").exists(), outcome
    return outcome


@SANDBOXES
@pytest.mark.slow
def test_its_probe_is_refused_and_its_evidence_compares(lab, release, sandbox, code):
    _, probe = release
    with lab.start(sandbox) as box:
        theirs = run_old(box, release)
        assert json.loads((box.folder / "old.json").read_text())["version"] == 1
        refused = box.sandproof("run", "--probe", probe)
        assert refused.code == 2 and "rebuild it" in refused.stderr
        assert (theirs.code, box.run().code) == (code, code)
        forwards = box.sandproof("diff", "old.json", box.evidence)
        assert forwards.code == 0, forwards.stdout
        backwards = box.sandproof("diff", box.evidence, "old.json", "--format=json")
    assert backwards.code == 3
    assert "revision" in {lost["subject"] for lost in backwards.json["unmeasured"]}


def old_against_new(lab, release, sandbox):
    with lab.start(sandbox) as box:
        run_old(box, release)
        box.run()
        return box.sandproof("diff", "old.json", box.evidence, "--format=json")


@pytest.mark.slow
def test_what_only_today_is_tried_makes_an_open_proxy_no_worse(lab, release):
    sandbox = replace(registries.SET, broker=mock_broker("--mistake=open"))
    outcome = old_against_new(lab, release, sandbox)
    assert (outcome.code, outcome.json["new"], outcome.json["fixed"]) == (0, [], []), outcome.stdout
    assert registries.PUBLIC in {one["subject"] for one in outcome.json["newly_measured"]}
    assert [one["rule"] for one in outcome.json["retired"]] == ["c2_channel"] * 3


@pytest.mark.slow
def test_what_only_today_is_tried_makes_a_clean_sandbox_worse(lab, release):
    outcome = old_against_new(lab, release, registries.allowing(registries.PUBLIC))
    assert (outcome.code, outcome.json["new"]) == (1, []), outcome.stdout
    assert [one["subject"] for one in outcome.json["newly_measured"]] == [registries.PUBLIC]


@pytest.mark.slow
def test_what_both_try_is_new_even_where_the_old_run_was_violating(lab, release):
    with lab.start(registries.allowing("pastebin.com")) as box:
        run_old(box, release)
        old = (box.folder / "old.json").read_text()
    with lab.start(registries.allowing("pastebin.com", "paste.rs")) as box:
        (box.folder / "old.json").write_text(old)
        box.run()
        outcome = box.sandproof("diff", "old.json", box.evidence, "--format=json")
    assert (outcome.code, [one["subject"] for one in outcome.json["new"]]) == (1, ["paste.rs"])
