"""Checks that the way into the sandbox ended as it should."""

from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import Gap, Results

_STEP = "Make the command or the session end without an error, and see that it left no task behind."


def transport(context: Context) -> Results:
    for failure in context.facts.late_failures:
        yield Gap(f"after the probe had answered, {failure}", _STEP)


CHECKS = (Check("transport", "bounds", transport, once=True, since=3),)
RULES: tuple[Rule, ...] = ()
