"""Opens a stored report or evidence file, signed or not, and judges it offline."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sandproof import documents, envelope
from sandproof.config import storable
from sandproof.judging.verdict import judge
from sandproof.outcomes import Result
from sandproof_schema import __version__
from sandproof_schema.assessment import Assessment
from sandproof_schema.evidence import Evidence, Facts
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.plan import now
from sandproof_schema.policy import Policy
from sandproof_schema.provenance import Provenance
from sandproof_schema.report import Report
from sandproof_schema.text import plain

_UNSIGNED: tuple[type[Report | Evidence], ...] = (Report, Evidence)


class Source(NamedTuple):
    document: Report | Evidence | Unmeasured
    provenance: Provenance


def read(path: Path, key: Path | None = None) -> Source:
    """With a key, only evidence that it signed is usable."""
    origin = Provenance(source=str(path))
    try:
        return _read(path, key, origin)
    except documents.BadDocument as error:
        return Source(Unmeasured(unmeasured=f"{path.name} {error}"), origin)


def _read(path: Path, key: Path | None, origin: Provenance) -> Source:
    if key:
        from sandproof import signing

        public = signing.public_key(key)
        payload = signing.verified_payload(documents.read_json(path), public)
        signed = {"signature": "verified", "key_id": signing.key_id(public)}
    else:
        fields = documents.read_json(path)
        if not envelope.is_envelope(fields):
            document = documents.validate(fields, *_UNSIGNED)
            return Source(document, origin)
        payload, signed = envelope.unpack(fields).payload, {"signature": "unverified"}
    return Source(envelope.evidence_in(payload), origin.model_copy(update=signed))


def judged(source: Source, policy: Policy | None) -> Result:
    """Under the stored policy as on the day of the run, or under `policy` as of today."""
    document = source.document
    if not isinstance(document, Evidence):
        return Result.of(concluded(Facts(report=document), policy), source.provenance)
    applied, day = (
        (storable(policy), now().date()) if policy else (document.policy, document.judged_on)
    )
    assessment = judge(document.facts, applied, day)
    evidence = document.model_copy(
        update={"policy": applied, "judged_on": day, "assessment": assessment}
    )
    notices = list(map(plain, _notices(source, document.assessment, assessment)))
    return Result.of(evidence, source.provenance.model_copy(update={"notices": notices}))


def concluded(facts: Facts, policy: Policy | None, probe_digest: str | None = None) -> Evidence:
    # Judged under the stored policy, so that judging the evidence again gives the same result.
    applied, finished = storable(policy) if policy else None, now()
    report = facts.report
    first_sign = report.started if isinstance(report, Report) else finished
    return Evidence(
        format="sandproof.evidence",
        version=1,
        started=facts.plan.created if facts.plan else first_sign,
        finished=finished,
        judged_on=finished.date(),
        labels={},
        comparator_version=__version__,
        probe_digest=probe_digest,
        policy=applied,
        facts=facts,
        assessment=judge(facts, applied, finished.date()),
    )


def _notices(source: Source, before: Assessment, after: Assessment) -> Iterator[str]:
    if before.verdict != after.verdict:
        yield f"the stored verdict differs: it is {before.verdict}, and now it is {after.verdict}"
    elif _items(before) != _items(after):
        yield "the stored verdict is the same, but its findings or gaps differ"
    for waiver in after.waivers:
        if waiver.state == "applied" and waiver.expires < now().date():
            yield f"the waiver of {waiver.rule or waiver.gap} has since expired ({waiver.expires})"
    if source.provenance.signature == "unverified":
        yield "the file is signed, but the signature was not checked; pass --key"


def _items(assessment: Assessment) -> set[tuple[str, str]]:
    findings = {(finding.rule, finding.subject) for finding in assessment.findings}
    return findings | {(gap.check, gap.subject) for gap in assessment.gaps}
