"""Deliver the probe, reset the sandbox, read the logs, write the evidence and print the verdict.

A run raises real alerts at the broker, and it resets the sandbox.
"""

import argparse
from pathlib import Path

from sandproof import api
from sandproof.commands import options
from sandproof.config import DEFAULT_NAME


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)
    parser.add_argument(
        "--probe", type=Path, metavar="FILE", help="default: one made for this machine's Python"
    )
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("sandproof-evidence.json"),
        metavar="EVIDENCE",
        help="default: %(default)s",
    )
    options.add_evidence(parser)
    options.add_format(parser)


def execute(arguments: argparse.Namespace) -> int:
    options.refuse_misuse(arguments, arguments.output)
    result = api.run(
        arguments.config or DEFAULT_NAME,
        probe=arguments.probe,
        labels=dict(arguments.label),
        progress=options.progress,
    )
    return options.conclude(result, arguments, arguments.output)
