"""Where an assessment comes from. It is kept apart, so that the assessment repeats exactly."""

from typing import Literal

from pydantic import AwareDatetime

from sandproof_schema.base import Digest, Model, Nonce, Text

Signature = Literal["unsigned", "unverified", "verified"]


class Provenance(Model):
    """None stands for what the source does not tell."""

    # The file that was read or written.
    source: Text | None = None
    started: AwareDatetime | None = None
    finished: AwareDatetime | None = None
    labels: dict[Text, Text] = {}
    nonce: Nonce | None = None
    comparator_version: Text | None = None
    probe_digest: Digest | None = None
    probe_abi: Text | None = None
    probe_versions: dict[Text, Text] = {}
    signature: Signature = "unsigned"
    key_id: Digest | None = None
    # What a reader should know about this judging, such as a stored verdict that differs.
    notices: list[Text] = []
