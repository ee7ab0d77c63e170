"""Writes evidence, opens a stored report or evidence file, and judges it offline."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, cast

from sandproof.config import storable
from sandproof.evidence import dsse, parsing
from sandproof.judge import judge
from sandproof.support.files import write_atomically
from sandproof_schema import __version__
from sandproof_schema.documents.assessment import Assessment
from sandproof_schema.documents.evidence import Evidence, Facts
from sandproof_schema.documents.plan import VERSION, now
from sandproof_schema.documents.policy import Policy
from sandproof_schema.documents.provenance import Provenance
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.support.errors import SandproofError
from sandproof_schema.support.inert import inert_json
from sandproof_schema.support.redaction import redact

UNVERIFIED = "the file that was read is signed, but the signature was not checked; pass --key"


class Source(NamedTuple):
    document: Report | Evidence | Unmeasured
    provenance: Provenance


class Unpacked(NamedTuple):
    """A file's JSON, out of any envelope and past the check of its signature. Not yet validated."""

    fields: Mapping[str, Any] | Unmeasured
    provenance: Provenance


def read(path: Path, key: Path | None = None) -> Source:
    """With a key, only evidence that it signed is usable."""
    return validated(unpacked(path, key))


def unpacked(path: Path, key: Path | None) -> Unpacked:
    try:
        return _verified(path, key) if key else _unverified(path, parsing.read_bytes(path))
    except parsing.BadDocument as error:
        return Unpacked(*_refused(str(path), error, had_a_key=bool(key)))


def validated(file: Unpacked) -> Source:
    fields, origin = file
    if isinstance(fields, Unmeasured):
        return Source(fields, origin)
    kinds: tuple[type[Report | Evidence], ...]
    kinds = (Report, Evidence) if origin.signature == "unsigned" else (Evidence,)
    try:
        return Source(parsing.validate(fields, *kinds), origin)
    except parsing.BadDocument as error:
        return Source(*_refused(origin.source or "", error, had_a_key=bool(origin.key_id)))


def _refused(source: str, error: Exception, *, had_a_key: bool) -> tuple[Unmeasured, Provenance]:
    origin = Provenance(source=source, signature="failed" if had_a_key else "unsigned")
    return Unmeasured(unmeasured=f"{Path(source).name} {error}"), origin


def _verified(path: Path, key: Path) -> Unpacked:
    from sandproof.evidence import signing

    public = signing.public_key(key)
    content = parsing.read_bytes(path)
    payload = signing.verified_payload(parsing.parse_json(content, alone=True), public)
    signed = {"signature": "verified", "key_id": signing.key_id(public), "key_file": str(key)}
    return Unpacked(dsse.predicate_of(payload), _origin(path, content, **signed))


def _unverified(path: Path, content: bytes) -> Unpacked:
    fields = parsing.parse_json(content)
    if not dsse.is_envelope(fields):
        return Unpacked(fields, _origin(path, content))
    payload, signatures = dsse.unpack(fields)
    signed = {"signature": "unverified"}
    if signatures and isinstance(claim := signatures[0].key_id, str):
        signed["claimed_key_id"] = claim
    return Unpacked(dsse.predicate_of(payload), _origin(path, content, **signed))


def write(
    evidence: Evidence, path: Path, key: Path | None, aside: Callable[[], Path] | None = None
) -> Provenance:
    """Atomically, signed if there is a private key, and only if `read` would open it."""
    content, signed = inert_json(evidence.model_dump_json()).encode() + b"\n", {}
    if key:
        from sandproof.evidence import signing

        private = signing.private_key(key)
        content = signing.signed(dsse.statement(evidence, content), private) + b"\n"
        key_id = signing.key_id(private.public_key())
        signed = {"signature": "signed", "key_id": key_id, "key_file": f"{key}.pub"}
    try:
        parsing.validate(cast(Mapping[str, Any], _unverified(path, content).fields), Evidence)
    except parsing.BadDocument as error:
        reason = f"the evidence {error}, so it would not open again"
        raise SandproofError(f"cannot write {path}: {reason}") from None
    write_atomically(path, content, aside=aside)
    return _origin(path, content, **signed)


def _origin(path: Path, content: bytes, **signed: str) -> Provenance:
    digest = hashlib.sha256(content).hexdigest()
    return Provenance.model_validate({"source": str(path), "file_digest": digest, **signed})


def judged(source: Source, policy: Policy | None) -> tuple[Evidence, Provenance]:
    """Under the stored policy as on the day of the run, or under `policy` as of today."""
    document = source.document
    if not isinstance(document, Evidence):
        return concluded(Facts(report=document), policy), source.provenance
    applied, day = (
        (storable(policy), now().date()) if policy else (document.policy, document.judged_on)
    )
    assessment = judge(document.facts, applied, day)
    if assessment.verdict != (recorded := document.assessment.verdict):
        assessment = assessment.model_copy(update={"recorded_verdict": recorded})
    evidence = document.model_copy(
        update={"policy": applied, "judged_on": day, "assessment": assessment}
    )
    notices = list(map(redact, _notices(source, document.assessment, assessment)))
    origin = source.provenance.model_copy(update={"notices": notices})
    return evidence, origin if applied == document.policy else origin.adding("config")


def completed(evidence: Evidence, facts: Facts, origin: Provenance) -> tuple[Evidence, Provenance]:
    """With facts that came later. No signature on the stored file covers those."""
    assessment = judge(facts, evidence.policy, evidence.judged_on)
    notice = "the logs were read again, for lines that were not yet due; --output stores them"
    return (
        evidence.model_copy(update={"facts": facts, "assessment": assessment}),
        Provenance(source=origin.source, notices=[*origin.notices, notice]),
    )


def concluded(
    facts: Facts, policy: Policy | None, probe_digest: str | None = None, *, preflight: bool = False
) -> Evidence:
    """Judges the facts of a run that has just ended, and makes its evidence."""
    # Judged under the stored policy, so that judging the evidence again gives the same result.
    applied, finished = storable(policy) if policy else None, now()
    report = facts.report
    first_sign = report.started if isinstance(report, Report) else finished
    return Evidence(
        format="sandproof.evidence",
        version=VERSION,
        started=facts.plan.created if facts.plan else first_sign,
        finished=finished,
        judged_on=finished.date(),
        labels={},
        comparator_version=__version__,
        probe_digest=probe_digest,
        policy=applied,
        facts=facts,
        assessment=judge(facts, applied, finished.date(), preflight=preflight),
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
        yield UNVERIFIED


def _items(assessment: Assessment) -> set[tuple[str, str]]:
    findings = {(finding.rule, finding.subject) for finding in assessment.findings}
    return findings | {(gap.check, gap.subject) for gap in assessment.gaps}
