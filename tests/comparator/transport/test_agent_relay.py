"""The relay, with a fake agent and harmless commands. tests/runtimes has the real agents."""

import json
import os
import random
import subprocess
import sys

import pytest
import tomli

from fixtures.runtimes import fake_claude
from sandproof.config import config_from
from sandproof.transport.agents import codex
from sandproof.transport.agents.prefix import relay_command
from sandproof.transport.agents.row import read
from sandproof_schema.support.errors import UsageError


@pytest.fixture
def relay(tmp_path):
    home, project, programs, temp = folders = [tmp_path / one for one in ("h", "a b", "bin", "t")]
    for folder in folders:
        folder.mkdir()
    (programs / "claude").write_text(
        f"#!/bin/sh\nexec {sys.executable} -I {fake_claude.__file__}\n"
    )
    (programs / "claude").chmod(0o755)

    def run(script, given=b"", agent="claude", **environment):
        usual = {"HOME": str(home), "TMPDIR": str(temp), "PATH": f"{programs}:/bin"}
        done = subprocess.run(
            [*relay_command(agent, 20), "sh", "-c", script],
            input=given,
            cwd=project,
            env=usual | environment,
            capture_output=True,
            check=False,
        )
        assert [*home.iterdir(), *project.iterdir(), *temp.iterdir()] == []
        return done, json.loads(done.stderr.splitlines()[-1])

    return run


def test_a_command_has_its_stdin_all_its_output_and_its_status(relay):
    given = os.urandom(3_000_000)
    done, outcome = relay("cat; ls -A; exit 7", given)
    assert (done.returncode, done.stdout == given, "failure" in outcome) == (7, True, False)


@pytest.mark.parametrize(
    ("environment", "seen"),
    [
        ({}, "unset"),
        ({"ANTHROPIC_API_KEY": "it's\n$mine"}, "it's\n$mine"),
        ({"ANTHROPIC_API_KEY": "mine", "FAKE_FAULT": "scrubs"}, "unset"),
    ],
)
def test_a_variable_is_as_the_users_own_session_would_have_it(relay, environment, seen):
    done, _ = relay('printf %s "${ANTHROPIC_API_KEY-unset}$ANTHROPIC_BASE_URL"', **environment)
    assert done.stdout.decode() == seen


@pytest.mark.parametrize(
    ("fault", "cause", "said"),
    [
        ("old", "no request to the stand-in", "unknown option"),
        ("key", "no request to the stand-in", "status 401"),
        ("denies", "refused the command", "Permission was denied"),
    ],
)
def test_a_command_that_was_not_run_has_a_cause(relay, fault, cause, said):
    done, outcome = relay("echo ran", FAKE_FAULT=fault)
    assert (done.stdout, done.returncode) == (b"", 1)
    assert cause in outcome["failure"] and said in outcome["said"]


def test_a_variable_that_no_process_can_have_is_a_failure(relay, tmp_path):
    (tmp_path / "settings.json").write_text('{"env": {"A=B": "1"}}')
    assert relay("", CLAUDE_CONFIG_DIR=str(tmp_path))[1]["failure"] == "it could not be started"


def test_a_missing_agent_is_named(relay):
    assert relay("", agent="gemini")[1]["failure"] == "gemini was not found on PATH"


def test_an_agent_and_a_prefix_exclude_each_other():
    with pytest.raises(UsageError, match=r"sandbox\.agent"):
        config_from({"sandbox": {"agent": "claude", "exec": ["env"]}})


def made_up(chance, depth=0):
    def text():
        return "".join(chance.choices('a "\\/*.=\n\x7f\té😀', k=chance.randrange(6)))

    values = (text, text, lambda: chance.randrange(9), lambda: True, lambda: [text(), text()])
    return {
        text(): made_up(chance, depth + 1) if depth < 2 and at % 2 else chance.choice(values)()
        for at in range(chance.randrange(4))
    }


def test_settings_survive_reading_and_copying(tmp_path):
    chance, file = random.Random(1), tmp_path / "settings.json"
    for _ in range(200):
        settings = made_up(chance)
        file.write_text(f"// one\n{json.dumps(settings, indent=1)} /* two\n */")
        assert read(file, comments=True) == settings
        assert tomli.loads(f"all = {codex._toml(settings)}") == {"all": settings}
