"""Compare two runs: what is new, what is fixed, what is no longer measured, and what moved.

Exit 0 when nothing got worse, 1 when something did, and 3 when coverage was lost or a file is
unreadable.
"""

import argparse
from functools import partial
from pathlib import Path

from sandproof import api
from sandproof.cli import options
from sandproof.cli.outputs import emit
from sandproof.render import DIFF_FORMATS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD", help="a report or evidence")
    parser.add_argument("new", type=Path, metavar="NEW", help="a later one")
    options.add_config(parser, "judge both under this policy (default: each under its own)")
    options.add_key(parser)
    options.add_format(parser, DIFF_FORMATS)


def execute(arguments: argparse.Namespace) -> int:
    options.refuse_misuse(arguments)
    config = arguments.config and options.config_at(arguments.config, arguments)
    comparison = api.diff(arguments.old, arguments.new, config=config, key=arguments.key)
    emit(
        arguments.format,
        lambda _, module: partial(module.difference, comparison.difference),
        passed=bool(comparison),
    )
    return comparison.exit_code
