"""Check that evidence, or a broker's log, has not changed.

  sandproof verify evidence.json --key signer.pub
  sandproof verify evidence.json --sha256 DIGEST   # the very file that a page cites
  sandproof verify requests.jsonl*        # the log, its head and rotated files, in any order
  sandproof verify requests.jsonl* --chain-key chain.key

Exit 0 when it has not, whatever its verdict, and 1 when that cannot be shown.
"""

import argparse
import re
from pathlib import Path

from sandproof_schema.support.errors import UsageError
from sandproof_schema.support.inert import inert_message


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE", help="evidence, or one log")
    parser.add_argument("--key", type=Path, metavar="FILE", help="for evidence: the public key")
    parser.add_argument(
        "--sha256", type=_digest, metavar="DIGEST", help="for evidence: the file's, from its page"
    )
    parser.add_argument(
        "--expect",
        type=_digest,
        metavar="HASH",
        help="for a log: a hash noted earlier; with no head file, the very last one",
    )
    parser.add_argument(
        "--chain-key", type=Path, metavar="FILE", help="for a log: the broker's --chain-key"
    )


def _digest(text: str) -> str:
    digest = text.strip().lower().removeprefix("sha256:")
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise argparse.ArgumentTypeError("must be 64 hexadecimal digits")
    return digest


def execute(arguments: argparse.Namespace) -> int:
    if not (arguments.key or arguments.sha256):
        return _verify_log(arguments.files, arguments.expect, arguments.chain_key)
    if arguments.expect or arguments.chain_key:
        flag = "--expect" if arguments.expect else "--chain-key"
        raise UsageError(f"--key and --sha256 are for evidence, and {flag} is for a log")
    return max(
        [_verify_evidence(file, arguments.key, arguments.sha256) for file in arguments.files]
    )


def _verify_evidence(file: Path, key: Path | None, digest: str | None) -> int:
    from sandproof.evidence import store
    from sandproof.results import Result
    from sandproof_schema.observations.unmeasured import Unmeasured

    source = store.read(file, key)
    if isinstance(source.document, Unmeasured):
        _tell(f"NOT VERIFIED: {source.document.unmeasured}")
        return 1
    result = Result.of(*store.judged(source, None))
    provenance = result.provenance
    if digest not in (None, provenance.file_digest):
        _tell(f"NOT VERIFIED: the SHA-256 of {provenance.source} is {provenance.file_digest}")
        return 1
    if key:
        _tell(f"Verified: {provenance.source} was signed with the key {provenance.key_id}")
    if digest:
        unchecked = "" if key else "; no signature was checked"
        _tell(f"Verified: {provenance.source} has the SHA-256 {digest}{unchecked}")
    _tell(f"{result.assessment.name}: {result.verdict}, at {provenance.started:%F %T %Z}")
    for line in (*map("=".join, provenance.labels.items()), *provenance.notices):
        _tell(f"  {line}")
    return 0


def _verify_log(files: list[Path], expected: str | None, key: Path | None) -> int:
    from sandproof_broker.records.chain import read_key
    from sandproof_broker.records.verification import BrokenChain, verify
    from sandproof_schema.support.redaction import redact

    try:
        verified = verify(files, expected, read_key(key))
    except BrokenChain as error:
        _tell(f"NOT VERIFIED: {redact(str(error))}")
        if files[0].suffix.lower() == ".json":
            _tell("Signed evidence needs --key.")
        return 1
    if not verified.first:
        _tell("Verified: the log is empty, and its head file counts no record")
        return 0
    span, signed = f"{verified.first} to {verified.last.seq}", ", under the key" if key else ""
    _tell(f"Verified: records {span} form one unbroken chain{signed}")
    _tell(f"Last hash: {verified.last.hash}")
    if verified.lost:
        _tell(f"Alerts that the broker could not keep, as the log itself says: {verified.lost}")
    return 0


def _tell(line: str) -> None:
    print(inert_message(line))
