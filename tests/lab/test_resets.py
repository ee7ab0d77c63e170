"""A sandbox is reset only by a command that its user turned on for it."""

import shlex
import subprocess

import pytest

from fixtures.reference import AIR_GAPPED
from fixtures.runtimes.newcomer import Started

TASK = """
open("/workspace/work", "w").write("untouched")
input("working\\n")
print(open("/workspace/work").read())
"""
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


def test_init_proposes_the_reset_and_a_task_at_work_is_left_alone(lab, tmp_path):
    with lab.start(AIR_GAPPED) as box:
        box.config.unlink()
        (docker := tmp_path / "docker").write_text(
            f"#!/bin/sh\n[ $1 = restart ] && exec {shlex.join(box.reset)}\n"
            f'[ $1 = exec ] && shift 3 && exec {shlex.join(box.exec)} "$@"\n'
        )
        docker.chmod(0o755)
        with subprocess.Popen([*box.exec, "python3", "-c", TASK], **PIPES) as task:
            assert task.stdout.readline() == "working\n"
            started = Started(box, tmp_path, (str(docker), "exec", "-i", "agent"))
            as_written = started.run()
            assert task.communicate("\n")[0] == "untouched\n"
        assert "ends every process" in started.config.read_text()
        started.turn_on("reset")
        turned_on = started.run()
        is_left = box.inside("python3", "-c", "open('/workspace/work')").code == 0
    assert "no reset is declared" in as_written.stdout
    assert ("no reset is declared" in turned_on.stdout, is_left) == (False, False)


@pytest.mark.parametrize("is_its_own", [True, False])
def test_a_config_resets_only_behind_its_own_prefix(lab, is_its_own):
    noting = {"sandbox.reset": lambda reset: ("sh", "-c", f"touch was-reset; {shlex.join(reset)}")}
    with lab.start(AIR_GAPPED.with_config(noting)) as box, lab.start(AIR_GAPPED) as other:
        outcome = box.run("--format=json", "--", *(box if is_its_own else other).exec)
        assert (box.folder / "was-reset").exists() == is_its_own
        assert (
            other.inside("python3", "-c", "import os; print(os.listdir('/tmp'))").stdout == "[]\n"
        )
    assert (outcome.rules, outcome.gaps) == (set(), set() if is_its_own else {"bounds"})
