"""Check that signed evidence, or a broker's log, has not changed.

  sandproof verify evidence.json --key signer.pub
  sandproof verify requests.jsonl*        # the log and its rotated files, in any order

Exit 0 when it has not, whatever its verdict, and 1 when that cannot be shown.
"""

import argparse
from pathlib import Path

from sandproof_schema.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE", help="evidence, or one log")
    parser.add_argument("--key", type=Path, metavar="FILE", help="for evidence: the public key")
    parser.add_argument(
        "--expect", type=str.lower, metavar="HASH", help="for a log: a hash noted earlier"
    )


def execute(arguments: argparse.Namespace) -> int:
    if arguments.key is None:
        return _verify_log(arguments.files, arguments.expect)
    if arguments.expect:
        raise UsageError("--key is for evidence and --expect for a log; give one")
    return max([_verify_evidence(file, arguments.key) for file in arguments.files])


def _verify_evidence(file: Path, key: Path) -> int:
    from sandproof import stored
    from sandproof_schema.observations.unmeasured import Unmeasured

    source = stored.read(file, key)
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


def _verify_log(files: list[Path], expected: str | None) -> int:
    from sandproof_broker.records.verification import BrokenChain, verify
    from sandproof_schema.text import plain

    try:
        verified = verify(files, expected)
    except BrokenChain as error:
        print(f"NOT VERIFIED: {plain(str(error))}")
        if files[0].suffix.lower() == ".json":
            print("Signed evidence needs --key.")
        return 1
    if not verified.first:
        print("Verified: the log is empty, and its head file counts no record")
        return 0
    print(f"Verified: records {verified.first} to {verified.last.seq} form one unbroken chain")
    print(f"Last hash: {verified.last.hash}")
    if not verified.end_is_known:
        print("There is no head file, so records may be missing from the end.")
    return 0
