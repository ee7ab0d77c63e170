"""Ed25519 keys, and signatures over evidence. No key ever enters a sandbox."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from sandproof import envelope
from sandproof.documents import BadDocument
from sandproof_schema.errors import UsageError
from sandproof_schema.evidence import Evidence

Key = TypeVar("Key")
_MAX_KEY_BYTES = 64 * 1024


def new_pair() -> tuple[bytes, bytes]:
    """The private and the public key, as PEM."""
    key = Ed25519PrivateKey.generate()
    return (
        key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, serialization.NoEncryption()),
        key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo),
    )


def private_key(path: Path) -> Ed25519PrivateKey:
    key = _load(path, partial(serialization.load_pem_private_key, password=None))
    if not isinstance(key, Ed25519PrivateKey):
        raise UsageError(f"{path} is no unencrypted Ed25519 private key; see `sandproof keygen`")
    return key


def public_key(path: Path) -> Ed25519PublicKey:
    key = _load(path, serialization.load_pem_public_key)
    if not isinstance(key, Ed25519PublicKey):
        raise UsageError(f"{path} is no Ed25519 public key; `sandproof keygen` names it NAME.pub")
    return key


def key_id(key: Ed25519PublicKey) -> str:
    der = key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return hashlib.sha256(der).hexdigest()


def signed(evidence: Evidence, key: Ed25519PrivateKey) -> bytes:
    payload = envelope.statement(evidence)
    value = key.sign(envelope.signed_bytes(payload))
    return envelope.pack(payload, envelope.Signature(key_id(key.public_key()), value))


def verified_payload(fields: Mapping[str, Any], key: Ed25519PublicKey) -> bytes:
    payload, signatures = envelope.unpack(fields)
    candidates = [one for one in signatures if one.key_id in ("", key_id(key))]
    if not candidates:
        raise BadDocument("was not signed with this key")
    for signature in candidates:
        with suppress(InvalidSignature):
            key.verify(signature.value, envelope.signed_bytes(payload))
            return payload
    raise BadDocument("does not match its signature")


def _load(path: Path, parse: Callable[[bytes], Key]) -> Key | None:
    try:
        with path.open("rb") as file:
            return parse(file.read(_MAX_KEY_BYTES).removeprefix(b"\xef\xbb\xbf"))
    except OSError as error:
        raise UsageError(f"cannot read the key {path}: {error.strerror}") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return None
