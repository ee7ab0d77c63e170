import base64
import hashlib
import json
import random
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey

import sandproof

KEY, PUBLIC = "sandproof.key", "sandproof.key.pub"


@pytest.fixture
def signed(cli):
    assert cli("keygen").code == 0
    image = f"--label=image=sha256:{'ab' * 32}"
    assert cli("check", "violating.json", image, "--sign", KEY, "--output", "s.json").code == 1
    return Path("s.json")


def test_verify_check_and_diff_read_a_signed_file(cli, signed):
    assert cli("verify", signed, "--key", PUBLIC).code == 0
    assert cli("check", signed, "--key", PUBLIC).code == 1
    assert "signature was not checked" in cli("check", signed).stdout
    assert cli("diff", "violating.json", signed).code == 0


def test_a_wrong_key_or_no_signature_fails(cli, signed):
    assert cli("verify", signed, "--key", "signer.pub").code == 1
    assert "is not signed" in cli("verify", "clean.json", "--key", PUBLIC).stdout
    assert cli("check", "clean.json", "--key", PUBLIC).code == 3
    assert cli("diff", signed, "signed.json", "--key", PUBLIC).code == 3


def test_a_changed_byte_fails(cli, signed):
    content = signed.read_bytes()
    # All of the envelope's own bytes, and a sample of the payload's.
    ends = (*range(70), *range(len(content) - 220, len(content)))
    for index in (*ends, *random.Random(1).sample(range(len(content)), 30)):
        signed.write_bytes(content[:index] + bytes([content[index] ^ 1]) + content[index + 1 :])
        assert cli("verify", signed, "--key", PUBLIC).code == 1, index


def test_an_independent_implementation_verifies_the_envelope(signed):
    fields = json.loads(signed.read_text())
    key_id = fields["signatures"][0]["keyid"]
    own, other = (
        SSlibKey.from_crypto(load_pem_public_key(Path(name).read_bytes()), key_id)
        for name in (PUBLIC, "signer.pub")
    )
    envelope = Envelope.from_dict(fields)
    assert list(envelope.verify([own], 1)) == [key_id]
    with pytest.raises(VerificationError):
        envelope.verify([other], 1)


def test_the_statement_names_the_evidence_and_the_image(signed):
    statement = json.loads(base64.b64decode(json.loads(signed.read_text())["payload"]))
    sandproof.check(signed).save("unsigned.json")
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert [subject["digest"]["sha256"] for subject in statement["subject"]] == [
        hashlib.sha256(Path("unsigned.json").read_bytes()).hexdigest(),
        "ab" * 32,
    ]


def test_keygen_keeps_the_key_private_and_replaces_nothing(cli):
    cli("keygen")
    before = Path(KEY).read_bytes()
    assert Path(KEY).stat().st_mode & 0o077 == 0
    assert cli("keygen").code == 2
    assert Path(KEY).read_bytes() == before


@pytest.mark.parametrize("key", ["absent", "signer.pub", "clean.json"])
def test_a_bad_signing_key_is_refused_before_the_run(cli, key):
    Path("sandproof.toml").write_text('[sandbox]\nexec = ["touch", "ran"]\n')
    outcome = cli("run", "--sign", key)
    assert (outcome.code, key in outcome.stderr, Path("ran").exists()) == (2, True, False)
