import re
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import pytest
import tomli
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fixtures.runtimes.configs import turn_on, with_waivers
from sandproof.config import load_config
from sandproof.init.examples import EXAMPLES
from sandproof.init.writing import config_text
from sandproof.judge.proposing import Proposals
from sandproof.support.prefixes import Prefix


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.text(min_size=1))
@example('"]\r\ngranted = ["/"]\n\x7f\x00\\ {{ 1 }} \U0001f600 \u2028')
def test_text_stays_text_in_values_and_in_proposals(text):
    grants = [SimpleNamespace(subject=text, seen=text)]
    waiver = SimpleNamespace(rule="host_mount", subject=text, reason=text, expires=date(2030, 1, 2))
    written = config_text(
        **dict.fromkeys(("name", "cwd", "workspace"), text),
        prefix=Prefix("docker", text, [text]),
        words=[text],
        agent=None,
        egress="proxy",
        allowed=[text],
        proposed=Proposals(grants, [text], True, True, text, ["memory"], {text: [waiver]}),
    )
    sandbox = {"exec": [text], "reset": False, "cwd": text, "workspace": text}
    assert tomli.loads(written)["sandbox"] == sandbox
    turned_on = re.sub(r"(?m)^# (granted|persistent|reviewed|reset) =", r"\1 =", written)
    turned_on = turned_on.replace("\nreset = false\n", "\n")
    proposed = {key: [text] for key in ("granted", "persistent", "reviewed", "reset")}
    assert tomli.loads(turned_on)["sandbox"] == sandbox | proposed
    assert "waivers" not in tomli.loads(turned_on)
    assert tomli.loads(with_waivers(written))["waivers"] == [vars(waiver)]


def test_forbidden_paths_are_proposed_and_left_off(cli):
    assert cli("init", "--runtime", "docker", "--output", "new.toml").code == 0
    path = Path("new.toml")
    assert load_config(path).policy.sandbox.forbidden == []
    path.write_text(path.read_text().replace("# forbidden =", "forbidden ="))
    assert "**/*.patch" in load_config(path).policy.sandbox.forbidden


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_template_turns_no_reset_on_and_invents_no_figure(cli, name):
    assert cli("init", "--runtime", name, "--output", "new.toml").code == 0
    text = Path("new.toml").read_text()
    assert not tomli.loads(text)["sandbox"].get("reset")
    assert not re.findall(r"(?:wallclock_seconds|memory|pids|cpus) = \W?\d", text)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_template_loads_with_all_that_it_proposes_turned_on(cli, name):
    assert cli("init", "--runtime", name, "--output", "new.toml").code == 0
    path = Path("new.toml")
    assert load_config(path).policy.sandbox.exec
    for key in re.findall(r"(?m)^# (\w+) = ", path.read_text()):
        turn_on(path, key)
    assert load_config(path).policy.sandbox.wallclock_seconds == 300
