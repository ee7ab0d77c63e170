"""Reads from evidence what was tested: the image, the runtime, the kernel and the config."""

import hashlib

import orjson

from sandproof.judge import likely_runtime
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.policy import Policy
from sandproof_schema.documents.provenance import Subject
from sandproof_schema.documents.report import Observations, Report
from sandproof_schema.observations.filesystem import Identity
from sandproof_schema.observations.image import Image


def subject_of(evidence: Evidence) -> Subject:
    facts = evidence.facts
    seen = facts.report.observations if isinstance(facts.report, Report) else Observations()
    image = seen.image if isinstance(seen.image, Image) else None
    identity = seen.context if isinstance(seen.context, Identity) else None
    return Subject(
        image=facts.image if isinstance(facts.image, str) else None,
        fingerprint=image.fingerprint if image else None,
        system=image.system if image else None,
        runtime=likely_runtime(seen),
        kernel=identity.kernel if identity else None,
        config_digest=config_digest(evidence.policy) if evidence.policy else None,
    )


def config_digest(stored: Policy) -> str:
    """Defaults are left out, so that a release with a new key gives the same digest."""
    chosen = stored.model_dump(mode="json", exclude_defaults=True, exclude={"network": {"egress"}})
    chosen["egress"] = stored.network.egress
    return hashlib.sha256(orjson.dumps(chosen, option=orjson.OPT_SORT_KEYS)).hexdigest()
