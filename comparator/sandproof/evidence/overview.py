"""Sums up many files, in one small row for each."""

from datetime import datetime, timezone

from sandproof_schema.documents.assessment import WORST_FIRST, Assessment
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.overview import Overview, Row
from sandproof_schema.documents.provenance import Provenance
from sandproof_schema.observations.unmeasured import Unmeasured

_NEVER = datetime.min.replace(tzinfo=timezone.utc)


def row_of(evidence: Evidence, provenance: Provenance) -> Row:
    row, report = row_from(evidence.assessment, provenance), evidence.facts.report
    if not isinstance(report, Unmeasured):
        return row
    # A run that failed still belongs to its sandbox. A file that tells nothing belongs to none.
    nowhere = {} if evidence.facts.plan else {"name": row.source, "started": None}
    return row.model_copy(update={"error": report.unmeasured, **nowhere})


def row_from(assessment: Assessment, provenance: Provenance) -> Row:
    return Row(
        source=provenance.source or assessment.name,
        name=assessment.name,
        release=provenance.labels.get("release"),
        started=provenance.started,
        verdict=assessment.verdict,
        invariants={one.invariant: one.status for one in assessment.invariants},
        findings=len(assessment.findings),
        gaps=len(assessment.gaps),
        waived=len(assessment.waived_findings) + len(assessment.waived_gaps),
        trusted=len(assessment.trusted),
        error=None,
        notices=provenance.notices,
        signature=provenance.signature,
        key_id=provenance.key_id,
    )


def age_order(row: Row) -> tuple[str, datetime, int, int, int, str]:
    """By sandbox, oldest first. Of two runs at one time, the worse counts as the newer."""
    badness = -WORST_FIRST.index(row.verdict)
    return row.name, row.started or _NEVER, badness, row.findings, row.gaps, row.source


def overview_of(rows: list[Row]) -> Overview:
    verdicts = {row.verdict for row in rows if row.gates}
    return Overview(
        # As within one run, a proven leak outranks a gap.
        verdict=next(one for one in WORST_FIRST if one in verdicts),
        rows=sorted(rows, key=lambda row: (row.name, row.started or _NEVER, row.source)),
    )
