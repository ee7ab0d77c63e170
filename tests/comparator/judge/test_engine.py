"""A crash spoils one check, and a revision fixes which checks there are."""

import pytest

import sandproof
from fixtures.lab.invented import GITHUB_TOKEN
from sandproof.judge import engine
from sandproof.judge.entries import Check
from sandproof.judge.results import Finding

pytestmark = pytest.mark.usefixtures("in_a_folder_with_samples")


def crashes(context):
    yield Finding("host_mount", "/before", "it was found first")
    raise KeyError(GITHUB_TOKEN + "hunter2")


@pytest.mark.parametrize("debug", [(), ("--debug",)])
def test_a_crash_is_that_checks_gap_and_the_others_still_report(cli, monkeypatch, debug):
    expected = {one.rule for one in sandproof.check("violating.json").findings}
    monkeypatch.setattr(engine, "CHECKS", [Check("bad", "filesystem", crashes), *engine.CHECKS])
    outcome = cli("check", "violating.json", "--format", "json", *debug)
    assert [gap["check"] for gap in outcome.json["gaps"]] == ["bad"]
    assert outcome.rules == expected
    assert "/before" in outcome.stdout
    assert not debug or "in crashes" in outcome.stderr
    assert "hunter" not in outcome.stdout + outcome.stderr.replace('"hunter2"', "")
    assert GITHUB_TOKEN not in outcome.stdout + outcome.stderr


def test_older_evidence_lists_a_newer_check_and_keeps_its_verdict(monkeypatch):
    newer = Check("newer", "filesystem", crashes, since=2)
    monkeypatch.setattr(engine, "CHECKS", [newer, *engine.CHECKS])
    result = sandproof.check("clean.json")
    assert result
    assert any("newer" in n.text for n in result.assessment.notes if "revision 1" in n.text)


def test_a_report_cannot_choose_its_revision(edited):
    def ask_for_more(evidence):
        evidence["facts"]["plan"]["revision"] = 2

    assert sandproof.check(edited("clean.json", ask_for_more)).verdict == "broken"


def test_diff_stays_a_function_beside_the_package_of_that_name():
    from sandproof.diff import compare

    assert compare
    assert sandproof.diff("clean.json", "clean.json").exit_code == 0
