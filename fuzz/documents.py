"""What the comparator is handed: documents, envelopes, configs, and a failed command's words."""

import json
from contextlib import suppress
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from fixtures.lab.invented import GITHUB_TOKEN
from fuzz.scratch import folder_with
from sandproof.config import load_config, storable
from sandproof.evidence import dsse, parsing, signing
from sandproof.support.commands import Completed
from sandproof.transport import failures, session
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.plan import Plan
from sandproof_schema.documents.policy import Policy
from sandproof_schema.documents.report import Report
from sandproof_schema.support.errors import UsageError
from sandproof_schema.support.inert import inert_json
from sandproof_schema.support.redaction import MAX_TEXT, redact

_FROZEN = Path(__file__).parents[1] / "tests/frozen/v1"
_KEY, _PAYLOAD = Ed25519PrivateKey.from_private_bytes(bytes(32)), b'{"_type":"?>?>"}'
_PLAN = (_FROZEN / "plan.json").read_bytes()
_PASSWORD = "correct-horse"

DOCUMENT_SEEDS = [_PLAN, b"banner\n" + _PLAN, _PLAN.decode().encode("utf-16")]
ENVELOPE_SEEDS = [signing.signed(_PAYLOAD, _KEY)]
JSON_WORDS = [b"null", b"[]", b"{}", b"true", b"1e999", b"9" * 30, b"\\ud800", b"\\u0000"]
CONFIG_SEEDS = [
    (_FROZEN / "sandproof.toml").read_bytes(),
    b'[sandbox]\nimage = ["a"]\nupload = ["{local}", "{remote}"]\ncwd = "a"\n'
    b'[network]\negress = "filter"\npolicy = "a"\npeers = ["[::1]:1"]\nwitness = "192.0.2.1"\n'
    b'[credentials]\nplaceholders = ["sk-stand-in-*"]\n[bounds]\nmax_disk = "1.5GiB"\n'
    b'[logs]\nalerts = false\ndelay_seconds = 1\nsenders = ["a"]\n'
    b'[[waivers]]\ngap = "sockets"\nreason = "r"\nexpires = "2027/3/31"\n',
]
OUTPUT_SEEDS = [
    b'Error: exec: "python3": not found\nAuthorization: Bearer abc\nhttp://me:pw@a/%41',
    b'{"format":"sandproof.report"}\n',
    b"::add-mask::x ##[error] ##vso[a section_start:1\n--- a\n@@@",
]


def check_document(data: bytes) -> None:
    with suppress(parsing.BadDocument):
        parsing.parse(data, Plan, Report).model_dump_json()


def check_envelope(data: bytes) -> None:
    with suppress(parsing.BadDocument):
        assert signing.verified_payload(parsing.parse_json(data), _KEY.public_key()) == _PAYLOAD
    with suppress(parsing.BadDocument):
        parsing.validate(dsse.predicate_of(data), Evidence)


def check_config(data: bytes) -> None:
    """One that loads can be stored in evidence, and read back from there."""
    with folder_with({"config": data}) as folder, suppress(UsageError):
        Policy.model_validate_json(
            storable(load_config(folder / "config").policy).model_dump_json()
        )


def check_output(data: bytes) -> None:
    """Whatever is printed around them, neither a token nor the command's password is shown."""
    half = len(data) // 2
    for secret in (GITHUB_TOKEN, _PASSWORD):
        said = b"%s %s %s" % (data[:half], secret.encode(), data[half:])
        shown = failures.ending_of(Completed(1, b"", said), ["login", "-p", _PASSWORD])
        assert shown.isprintable() and secret[-10:] not in shown
    session._tampering(data)


def check_shown(data: bytes) -> None:
    text = data.decode(errors="surrogateescape")
    shown = redact(text)
    assert shown.isprintable() and len(shown) <= MAX_TEXT
    assert json.loads(inert_json(json.dumps(text, ensure_ascii=False))) == text
