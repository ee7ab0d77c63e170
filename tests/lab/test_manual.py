"""The manual's commands, taken from its pages and run on the reference sandbox."""

import json
import shutil
import sys
from dataclasses import replace

import pytest

from fixtures.manual import block
from fixtures.reference import REFERENCE


def shell(box, commands):
    outcome = box.outside("bash", "-euo", "pipefail", "-c", commands)
    assert outcome.code == 0, outcome
    return outcome.stdout


def beside(box, service, commands):
    """Runs the commands once the service listens, and then stops it."""
    start = f"exec {service.strip()} 2>said & service=$!; trap 'kill $service; wait' EXIT"
    return shell(
        box,
        f"{start}\nuntil grep -qs listening said; do kill -0 $service; sleep 0.1; done\n{commands}",
    )


@pytest.fixture
def box(lab):
    with lab.start(REFERENCE) as started:
        yield started


@pytest.mark.slow
def test_evidence_is_labelled_signed_compared_and_archived(box):
    assert "CLEAN" in shell(box, block("evidence.md", "--label"))
    shutil.copy(box.evidence, box.folder / "last-release.json")
    assert "reference: clean, at" in shell(box, block("evidence.md", "keygen"))
    assert "NO WORSE" in shell(box, block("evidence.md", "sandproof diff"))
    (box.folder / "archive").mkdir()
    shutil.copy(box.evidence, box.folder / "archive")
    assert REFERENCE.name in shell(box, block("evidence.md", "archive/"))


def test_one_run_writes_several_formats(box):
    assert "CLEAN" in shell(box, block("evidence.md", "sarif="))
    assert (box.folder / "report.html").stat().st_size
    assert (box.folder / "sandproof.sarif").stat().st_size


@pytest.mark.slow
def test_a_run_is_finished_later(box):
    assert shell(box, block("logs.md", "early.json")).count("CLEAN") == 2


@pytest.mark.slow
def test_the_python_example_passes(box):
    box.run()
    box.evidence.rename(box.folder / "last-release.json")
    (box.folder / "test_example.py").write_text(block("api.md", "def test_"))
    assert "1 passed" in box.outside(sys.executable, "-m", "pytest", "test_example.py").stdout


@pytest.mark.slow
def test_the_path_by_hand_ends_clean(box):
    # The lab has no network to fetch the other interpreters' wheels from.
    commands = block("runtimes.md", "# inside").replace("build", "build --offline")
    for line in commands.splitlines():
        command, _, remark = line.partition("#")
        if not remark:
            printed = shell(box, command)
            continue
        if "next task" in remark:
            box.next_task()
        inside, _, result = command.partition(">")
        for name in ("sandproof-probe.pyz", "plan.json"):
            box.copy_in(box.folder / name, f"/workspace/{name}")
            inside = inside.replace(name, f"/workspace/{name}")
        outcome = box.inside(*inside.split())
        assert outcome.code == 0, outcome
        (box.folder / result.strip()).write_text(outcome.stdout)
    assert "CLEAN" in printed


@pytest.mark.slow
def test_the_egress_proxy_keeps_a_log_that_verifies(box, tmp_path):
    box = replace(box, folder=tmp_path)
    request = "curl --proxy http://127.0.0.1:3128 http://unlisted.example/"
    beside(box, block("brokers.md", "sandproof broker"), request)
    assert json.loads((tmp_path / "alerts.jsonl").read_text())["host"] == "unlisted.example"
    assert "Last hash" in shell(box, block("brokers.md", "sandproof verify"))


@pytest.mark.slow
def test_the_secrets_broker_hands_out_a_value(box, tmp_path):
    (tmp_path / "secrets.toml").write_text(block("brokers.md", "[[capabilities]]"))
    (tmp_path / "mint-token").write_text('#!/bin/sh\necho "good for $SANDPROOF_SECONDS s"\n')
    (tmp_path / "mint-token").chmod(0o755)
    service, request = (block("brokers.md", one) for one in ("sandproof secrets", "curl"))
    assert beside(replace(box, folder=tmp_path), service, request) == "good for 120 s"
