"""What an earlier release's walks left unfinished is a gap today."""

import json
from pathlib import Path

import pytest

import sandproof

FROZEN = Path(__file__).parents[2] / "frozen"
STOP = {"folder": "/opt/sdk", "finished": ["/home"], "unfinished": ["/opt", "/etc"]}
DEEP = {"cuts": [{"root": "/opt", "limit": "depth"}]}


@pytest.mark.parametrize(
    ("release", "observation", "stored", "check", "subjects"),
    [
        ("v2", "walk", DEEP, "sockets", {"/opt"}),
        ("v2", "walk", DEEP, "credential_files", set()),
        ("v2", "credential_files", {"stop": STOP}, "credential_files", {"/opt", "/etc"}),
        ("v2", "credential_files", {"stop": STOP | {"folder": ""}}, "credential_files", {"/"}),
        ("v2", "programs", {"searched": True, "unfinished": ["/opt"]}, "programs", {"/opt"}),
        ("v1", "walk", DEEP, "credential_files", {"/opt"}),
        ("v1", "credential_files", {"skipped": 3}, "credential_files", {"/"}),
    ],
)
def test_each_becomes_a_cut(tmp_path, release, observation, stored, check, subjects):
    evidence = json.loads((FROZEN / release / "clean.json").read_text())
    evidence["facts"]["report"]["observations"][observation].update(stored)
    (path := tmp_path / "old.json").write_text(json.dumps(evidence))
    result = sandproof.check(path)
    assert result.verdict == "broken"
    assert {gap.subject for gap in result.gaps if gap.check == check} == subjects
