"""Deliver the probe, reset the sandbox, read the logs, write the evidence and print the verdict.

A run raises real alerts at the broker, and it resets the sandbox.
"""

import argparse
from pathlib import Path

from sandproof import gathering
from sandproof.commands import options
from sandproof.config import load_config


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
    options.add_format(parser)


def execute(arguments: argparse.Namespace) -> int:
    evidence = gathering.run(load_config(arguments.config), arguments.probe, options.progress)
    try:
        return options.show(evidence.assessment, arguments.format)
    finally:
        options.save(evidence, arguments.output)
