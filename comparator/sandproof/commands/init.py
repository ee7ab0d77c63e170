"""Write a commented sandproof.toml. An existing file is never replaced."""

import argparse
import sys
from importlib.resources import files
from pathlib import Path

from sandproof.commands.options import DEFAULT_CONFIG
from sandproof.files import write_atomically
from sandproof_schema.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--runtime",
        choices=("docker", "compose", "kubernetes", "bubblewrap", "ssh"),
        default="docker",
        help="what the sandbox runs on (default: %(default)s)",
    )
    parser.add_argument(
        "--output",
        type=Path,
        default=DEFAULT_CONFIG,
        metavar="FILE",
        help="default: %(default)s",
    )


def execute(arguments: argparse.Namespace) -> int:
    if arguments.output.is_file():
        raise UsageError(f"{arguments.output} already exists")
    template = files("sandproof") / "templates" / f"{arguments.runtime}.toml"
    write_atomically(arguments.output, template.read_bytes())
    print(
        f"sandproof: wrote {arguments.output}; edit it, then `sandproof run`.\n"
        "A run raises real alerts at the broker, and it resets the sandbox.",
        file=sys.stderr,
    )
    return 0
