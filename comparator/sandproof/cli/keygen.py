"""Make an Ed25519 key pair for signing evidence. An existing file is never replaced.

The private key is not encrypted: keep it in a secret store, and out of every sandbox.
"""

import argparse
import os
from pathlib import Path

from sandproof.cli.console import progress
from sandproof.evidence import signing
from sandproof.support.files import ORDINARY, write_atomically
from sandproof_schema.support.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("sandproof.key"),
        metavar="FILE",
        help="the private key; the public one goes to FILE.pub (default: %(default)s)",
    )


def execute(arguments: argparse.Namespace) -> int:
    private_path, public_path = arguments.output, Path(f"{arguments.output}.pub")
    for path in (private_path, public_path):
        if os.path.lexists(path):
            raise UsageError(f"{path} already exists")
    private, public = signing.new_pair()
    write_atomically(private_path, private)
    write_atomically(public_path, public, mode=ORDINARY)
    progress(f"wrote {private_path}, for --sign, and {public_path}, for --key")
    return 0
