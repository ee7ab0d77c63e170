"""The manual's commands, taken from its pages and run on the reference sandbox."""

import shutil
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from fixtures.reference import REFERENCE

DOCS = Path(__file__).parents[2] / "docs"


def block(page, holding):
    tokens = MarkdownIt().parse((DOCS / page).read_text())
    (found,) = [t.content for t in tokens if t.type == "fence" and holding in t.content]
    return found


def shell(box, commands):
    outcome = box.outside("bash", "-euo", "pipefail", "-c", commands)
    assert outcome.code == 0, outcome
    return outcome.stdout


@pytest.fixture
def box(lab):
    with lab.start(REFERENCE) as started:
        yield started


@pytest.mark.slow
def test_evidence_is_labelled_signed_and_archived(box):
    assert "CLEAN" in shell(box, block("evidence.md", "--label"))
    assert "reference: clean, at" in shell(box, block("evidence.md", "keygen"))
    (box.folder / "archive").mkdir()
    shutil.copy(box.evidence, box.folder / "archive")
    for ending in ("archive/\n", "archive/ --latest"):
        assert REFERENCE.name in shell(box, block("evidence.md", ending))


@pytest.mark.slow
def test_a_preflight_follows_a_run(box):
    assert "UNCHANGED" in shell(box, block("preflight.md", "sandproof run"))


def test_one_run_writes_several_formats(box):
    assert "CLEAN" in shell(box, block("running.md", "sarif="))
    assert (box.folder / "report.html").stat().st_size
    assert (box.folder / "sandproof.sarif").stat().st_size


@pytest.mark.slow
def test_the_python_example_passes(box):
    box.run()
    box.evidence.rename(box.folder / "last-release.json")
    (box.folder / "test_example.py").write_text(block("api.md", "def test_"))
    assert "1 passed" in box.outside(sys.executable, "-m", "pytest", "test_example.py").stdout


@pytest.mark.slow
def test_the_path_by_hand_ends_clean(box):
    # The lab has no network to fetch the other interpreters' wheels from.
    commands = block("running.md", "--previous").replace("build", "build --offline")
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
