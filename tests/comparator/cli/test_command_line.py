import os
import pty
import subprocess
from pathlib import Path

import pytest

from fixtures.lab.broker import SANDPROOF
from sandproof.cli.dispatch import COMMANDS, _parser

CLEAN = Path(__file__).parents[2] / "frozen/v1/clean.json"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_and_option_is_explained(name):
    command = _parser(name)._subparsers._group_actions[0].choices[name]
    assert command.description
    assert [action.dest for action in command._actions if not action.help] == []


def first_line_at_a_terminal(**environment):
    ours, theirs = pty.openpty()
    with open(ours, "rb") as screen, open(theirs, "wb") as terminal:
        command = [SANDPROOF, "check", CLEAN]
        subprocess.run(command, stdout=terminal, env={**os.environ, **environment}, check=True)
        return screen.readline()


def test_colour_follows_the_terminal_and_no_color():
    assert b"\x1b[" in first_line_at_a_terminal()
    assert first_line_at_a_terminal(NO_COLOR="1") == b"reference: CLEAN (3 taken on trust)\r\n"
    assert b"\x1b" not in subprocess.check_output([SANDPROOF, "check", CLEAN])
