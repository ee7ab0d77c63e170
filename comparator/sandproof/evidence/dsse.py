"""Evidence as an in-toto statement in a DSSE envelope. The cryptography is in `signing`."""

import base64
import hashlib
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import orjson

from sandproof.evidence import parsing
from sandproof.evidence.parsing import BadDocument
from sandproof_schema.documents.evidence import Evidence

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:sandproof:evidence:v1"


class Signature(NamedTuple):
    key_id: str
    value: bytes


class Envelope(NamedTuple):
    payload: bytes
    signatures: list[Signature]


def statement(evidence: Evidence, unsigned: bytes) -> bytes:
    """Its subjects are the unsigned evidence file, and each label that holds a digest."""
    digests = [(evidence.assessment.name, hashlib.sha256(unsigned).hexdigest())]
    for name, value in evidence.labels.items():
        if match := re.search(r"sha256:([0-9a-f]{64})$", value):
            digests.append((name, match[1]))
    return orjson.dumps(
        {
            "_type": STATEMENT_TYPE,
            "subject": [{"name": name, "digest": {"sha256": digest}} for name, digest in digests],
            "predicateType": PREDICATE_TYPE,
            "predicate": orjson.Fragment(unsigned.rstrip()),
        }
    )


def predicate_of(payload: bytes) -> Mapping[str, Any]:
    """The fields of the evidence in a statement. They are not validated yet."""
    fields = parsing.parse_json(payload)
    types = fields.get("_type"), fields.get("predicateType")
    predicate = fields.get("predicate")
    if types != (STATEMENT_TYPE, PREDICATE_TYPE) or not isinstance(predicate, dict):
        raise BadDocument("holds a statement that is not sandproof evidence")
    return predicate


def signed_bytes(payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    return b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)


def pack(payload: bytes, signature: Signature) -> bytes:
    encoded_payload, value = (
        base64.b64encode(data).decode() for data in (payload, signature.value)
    )
    return orjson.dumps(
        {
            "payloadType": PAYLOAD_TYPE,
            "payload": encoded_payload,
            "signatures": [{"keyid": signature.key_id, "sig": value}],
        }
    )


def is_envelope(fields: Mapping[str, Any]) -> bool:
    return "payloadType" in fields


def unpack(fields: Mapping[str, Any]) -> Envelope:
    if not is_envelope(fields):
        raise BadDocument("is not signed")
    try:
        if fields["payloadType"] == PAYLOAD_TYPE:
            signatures = [_signature(entry) for entry in fields["signatures"]]
            return Envelope(_decoded(fields["payload"]), signatures)
    except (LookupError, TypeError, ValueError):
        raise BadDocument("is a damaged envelope") from None
    raise BadDocument("is an envelope with no in-toto statement in it")


def _signature(entry: Mapping[str, Any]) -> Signature:
    """DSSE has a reader ignore the fields that it does not know, and `keyid` is optional."""
    value = _decoded(entry["sig"])
    return Signature(entry.get("keyid") or "", value)


def _decoded(text: str) -> bytes:
    """Either alphabet, padded or not, with no stray character or bit."""
    data = base64.urlsafe_b64decode(text + "==")
    padded = [encode(data).decode() for encode in (base64.b64encode, base64.urlsafe_b64encode)]
    if not any(text in (spelling, spelling.rstrip("=")) for spelling in padded):
        raise ValueError("not canonical base64")
    return data
