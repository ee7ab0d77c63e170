"""Make the probe: one file that runs inside a sandbox with nothing but Python.

It is built from the installed packages, with no network, for the Python minor version, C library
and processor that run this command. The same packages always give the same bytes.
"""

import argparse
import sys
from pathlib import Path

from sandproof.packaging import build_probe
from sandproof_probe.loader.manifest import current_abi
from sandproof_schema.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("sandproof-probe.pyz"),
        metavar="FILE",
        help="where to write the probe (default: %(default)s)",
    )


def execute(arguments: argparse.Namespace) -> int:
    output: Path = arguments.output
    if output.is_dir():
        raise UsageError(f"--output: {output} is a folder; name a file")
    if not output.parent.is_dir():
        raise UsageError(f"--output: the folder {output.parent} does not exist")
    build_probe(output)
    print(f"Built {output} for {current_abi()}", file=sys.stderr)
    return 0
