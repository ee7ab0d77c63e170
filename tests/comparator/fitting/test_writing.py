import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import tomli
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sandproof.fitting.proposals import Proposals
from sandproof.fitting.runtimes import Runtime
from sandproof.fitting.writing import config_text


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.text(min_size=1))
@example('"]\r\ngranted = ["/"]\n\x7f\x00\\ {{ 1 }} \U0001f600 \u2028')
def test_text_stays_text_in_values_and_in_proposals(text):
    grants = [SimpleNamespace(subject=text, seen=text)]
    written = config_text(
        **dict.fromkeys(("name", "cwd", "workspace"), text),
        runtime=Runtime("docker", text, [text]),
        prefix=[text],
        egress="proxy",
        allowed=[text],
        proposed=Proposals(grants, [text], True, True, text, ["memory"]),
    )
    sandbox = {"exec": [text], "reset": False, "cwd": text, "workspace": text}
    assert tomli.loads(written)["sandbox"] == sandbox
    turned_on = re.sub(r"(?m)^# (granted|persistent|reviewed|reset) =", r"\1 =", written)
    turned_on = turned_on.replace("\nreset = false\n", "\n")
    proposed = {key: [text] for key in ("granted", "persistent", "reviewed", "reset")}
    assert tomli.loads(turned_on)["sandbox"] == sandbox | proposed


@pytest.mark.parametrize("name", ["docker", "compose", "kubernetes", "bubblewrap", "ssh"])
def test_a_template_turns_no_reset_on_and_invents_no_figure(cli, name):
    assert cli("init", "--runtime", name, "--output", "new.toml").code == 0
    text = Path("new.toml").read_text()
    assert not tomli.loads(text)["sandbox"].get("reset")
    assert not re.findall(r"(?:wallclock_seconds|memory|pids|cpus) = \W?\d", text)
