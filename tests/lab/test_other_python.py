"""With an empty cache, the wheels for the sandbox's Python are fetched through pip."""

import hashlib
import json
import sys
from pathlib import Path

import pytest

from fixtures.lab.system import CACHE
from fixtures.reference import AIR_GAPPED
from sandproof_probe.loader.manifest import current_abi

PROGRAM = Path(__file__).parent / "programs" / "another_abi.py"
WHEELS = CACHE / "pinned/sandproof/wheels"
FETCHING = f"pinned wheels for {current_abi()} with pip"


def command(box, cache, *arguments, index=WHEELS):
    settings = (f"XDG_CACHE_HOME={cache}", "PIP_NO_INDEX=1", f"PIP_FIND_LINKS={index}")
    return box.outside("env", *settings, sys.executable, PROGRAM, *arguments)


def test_they_are_fetched_once_and_without_an_index_the_gap_says_how_to_build(lab, tmp_path):
    with lab.start(AIR_GAPPED) as box:
        without = command(box, tmp_path, "run", "--format=json", index=tmp_path)
        first, second = (command(box, tmp_path, "run", index=one) for one in (WHEELS, tmp_path))
        digest = json.loads((box.folder / "sandproof-evidence.json").read_text())["probe_digest"]
    assert without.code == 3
    assert "run `sandproof build --python 3." in without.json["gaps"][0]["reason"]
    assert [(one.code, FETCHING in one.stderr) for one in (first, second)] == [
        (0, True),
        (0, False),
    ]
    sent = max(tmp_path.glob("sandproof/probe-*"), key=lambda path: path.stat().st_mtime_ns)
    assert hashlib.sha256(sent.read_bytes()).hexdigest() == digest


@pytest.mark.slow
@pytest.mark.parametrize(("way", "code"), [("run", 3), ("init", 0), ("preflight", 0), ("api", 0)])
def test_by_every_way_in(lab, tmp_path, way, code):
    with lab.start(AIR_GAPPED) as box:
        assert box.run().code == 0
        arguments = {
            "run": ("--", *box.exec),
            "init": ("--output=new.toml", "--", *box.exec),
            "preflight": ("--baseline", box.evidence),
        }
        outcome = command(box, tmp_path, way, *arguments.get(way, ()))
    assert (outcome.code, FETCHING in outcome.stderr) == (code, True), outcome
    assert "no usable report" not in outcome.stdout
