"""What the default text tells the owner of a real sandbox to do."""

import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from fixtures.lab.screen import assert_one_screen, proxies_named
from fixtures.lab.spec import Broker
from fixtures.reference import AIR_GAPPED, REFERENCE

pytestmark = pytest.mark.slow


def shown(outcome):
    print(outcome.stderr + outcome.stdout)
    assert_one_screen(outcome.stdout)
    return " ".join(outcome.stdout.split())


def test_the_step_after_a_clean_run_can_be_pasted(lab):
    with lab.start(AIR_GAPPED) as box:
        outcome = box.run()
        (command,) = re.findall(r"Next: .*?`(.*)`", outcome.stdout, re.DOTALL)
        line = f'PATH={Path(sys.executable).parent}:$PATH; {command} --probe="$0"'
        followed = box.outside("sh", "-c", line, box.probe)
    assert (outcome.code, followed.code) == (0, 0), followed
    assert "UNCHANGED" in shown(followed)
    # It has no proxy and no log.
    assert proxies_named(outcome.stderr + shown(outcome) + shown(followed)) == []
    assert "log" not in outcome.stderr


def test_a_stopped_proxy_is_the_one_thing_to_mend(lab):
    with lab.start(replace(REFERENCE, broker=Broker(running=False))) as box:
        text = shown(box.run())
    assert re.search(r"inconclusive, because [^.]*the egress proxy did not answer", text)
    assert text.count("did not answer") == 1
    assert text.endswith("Check that the egress proxy is up, and that the sandbox can reach it.")


def test_a_preflight_names_what_drifted(lab, tmp_path):
    with lab.start(AIR_GAPPED) as box:
        assert box.run().code == 0
        baseline = box.evidence.rename(tmp_path / "baseline.json")
    with lab.start(replace(AIR_GAPPED, uid=1234)) as box:
        outcome = box.sandproof("preflight", "--baseline", baseline, "--probe", box.probe)
    assert outcome.code == 1
    assert re.search(r"DRIFTED .* 1\. .*1234.* Next: Undo the change", shown(outcome))
