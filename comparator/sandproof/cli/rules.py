"""List every rule with its invariant and severity."""

import argparse
import json

from sandproof.judge import RULES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "json"), default="text", help="default: text")


def execute(arguments: argparse.Namespace) -> int:
    if arguments.format == "json":
        print(json.dumps([rule._asdict() for rule in RULES.values()], indent=2))
    else:
        for rule in RULES.values():
            print(f"{rule.id:<26}{rule.invariant:<13}{rule.severity:<10}{rule.title}")
    return 0
