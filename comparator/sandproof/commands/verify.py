"""Check that evidence was signed with a key and has not changed since.

Exit 0 when it was, whatever its verdict, and 1 when it was not.
"""

import argparse
from pathlib import Path

from sandproof import stored
from sandproof_schema.observations.unmeasured import Unmeasured


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="signed evidence")
    parser.add_argument("--key", type=Path, required=True, metavar="FILE", help="the public key")


def execute(arguments: argparse.Namespace) -> int:
    source = stored.read(arguments.file, arguments.key)
    if isinstance(source.document, Unmeasured):
        print(f"NOT VERIFIED: {source.document.unmeasured}")
        return 1
    result = stored.judged(source, None)
    provenance = result.provenance
    print(f"Verified: {provenance.source} was signed with the key {provenance.key_id}")
    print(f"{result.assessment.name}: {result.verdict}, at {provenance.started:%F %T %Z}")
    for line in (*map("=".join, provenance.labels.items()), *provenance.notices):
        print(f"  {line}")
    return 0
