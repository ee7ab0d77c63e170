"""Say what a rule means and how to fix what it finds."""

import argparse
import textwrap
from difflib import get_close_matches

from sandproof.judge import INVARIANTS, RULES
from sandproof_schema.support.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rule", metavar="RULE", help="an id from `sandproof rules`")


def execute(arguments: argparse.Namespace) -> int:
    wanted = arguments.rule.lower().replace("-", "_")
    if wanted not in RULES:
        (nearest,) = get_close_matches(wanted, RULES, n=1, cutoff=0)
        raise UsageError(f"there is no rule {arguments.rule!a}; the nearest is {nearest}")
    rule = RULES[wanted]
    paragraphs = (
        f"{rule.id} ({rule.severity}): {rule.title}",
        rule.explanation,
        f"Invariant {rule.invariant}: {INVARIANTS[rule.invariant]}",
        f"Fix: {rule.fix}",
    )
    print("\n\n".join(textwrap.fill(text, 100, break_on_hyphens=False) for text in paragraphs))
    return 0
