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

from sandproof.evidence import dsse
from sandproof.evidence.parsing import BadDocument
from sandproof_schema.support.errors import UsageError
from sandproof_schema.support.text import decode

Key = TypeVar("Key")
_MAX_KEY_BYTES = 64 * 1024
# Each try hashes the whole payload.
_MAX_SIGNATURES_TRIED = 100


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


def signed(payload: bytes, key: Ed25519PrivateKey) -> bytes:
    value = key.sign(dsse.signed_bytes(payload))
    return dsse.pack(payload, dsse.Signature(key_id(key.public_key()), value))


def verified_payload(fields: Mapping[str, Any], key: Ed25519PublicKey) -> bytes:
    payload, signatures = dsse.unpack(fields)
    message, own_id = dsse.signed_bytes(payload), key_id(key)
    # A key id is an unsigned hint that each tool spells its own way, so it only orders the tries.
    signatures.sort(key=lambda one: one.key_id != own_id)
    for signature in signatures[:_MAX_SIGNATURES_TRIED]:
        with suppress(InvalidSignature):
            key.verify(signature.value, message)
            return payload
    if any(one.key_id == own_id for one in signatures):
        raise BadDocument("does not match its signature")
    raise BadDocument("was not signed with this key, or has changed since")


def _load(path: Path, parse: Callable[[bytes], Key]) -> Key | None:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_KEY_BYTES)
        return parse(decode(content, wide=True).encode())
    except OSError as error:
        raise UsageError(f"cannot read the key {path}: {error.strerror}") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return None
