"""What is printed in a runtime's own terms is what a test applies on that runtime."""

import re

import pytest

from sandproof.judge import RULES
from sandproof.judge.changes import NEUTRAL, STEPS, TERMS, Step, told
from tests.runtimes.fixes.cases import CASES, NEVER_RUN
from tests.runtimes.fixes.follower import names_in

FIGURES = dict.fromkeys(("uid", "memory", "bytes", "pids", "cpus", "quota", "percent"), 1)
# Of sandproof's own commands, and of git's.
NOT_A_RUNTIMES = {"--output", "--depth", "--no-local"}


def said(names, terms):
    return told([Step(name, ("/a",)) for name in names], terms, FIGURES)


@pytest.mark.parametrize("runtime", TERMS)
def test_a_test_on_the_runtime_applies_each_flag_and_key_of_its_row(runtime):
    terms, cases = TERMS[runtime], CASES.get(runtime, {}).values()
    applied = {name for case in cases for name in case.applies.split()}
    assert names_in(said(terms.steps, terms)) - NEVER_RUN == applied


def test_no_rule_and_no_neutral_step_names_a_runtimes_flag():
    texts = [said(STEPS, NEUTRAL), *(rule.fix for rule in RULES.values())]
    assert set(re.findall(r"(?<![\w-])--[\w-]+", " ".join(texts))) <= NOT_A_RUNTIMES


def test_a_path_is_one_word_of_a_command():
    change = told([Step("tmpfs", ("/my work; {uid}",))], TERMS["docker"], FIGURES)
    assert change == "Run the container with `--tmpfs '/my work; {uid}':uid=1,exec`."
