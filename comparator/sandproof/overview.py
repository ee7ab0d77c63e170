"""Judges many files, offline, and keeps one small row for each."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timezone
from pathlib import Path

from sandproof import stored
from sandproof.outcomes import Result
from sandproof_schema.assessment import Verdict
from sandproof_schema.errors import UsageError
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.overview import Overview, Row
from sandproof_schema.policy import Policy

_PROGRESS_EVERY = 200
_WORST_FIRST: tuple[Verdict, ...] = ("violating", "broken", "clean")
_NEVER = datetime.min.replace(tzinfo=timezone.utc)


def results(
    paths: Sequence[Path], policy: Policy | None, key: Path | None, progress: Callable[[str], None]
) -> Iterator[Result]:
    files = list(dict.fromkeys(file for path in paths for file in _files(path)))
    for count, file in enumerate(files, 1):
        yield stored.judged(stored.read(file, key), policy)
        if count % _PROGRESS_EVERY == 0:
            progress(f"judged {count:,} of {len(files):,} files")


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # A pipe would be waited on for ever. A dead link stays, and spoils its row.
    found = path.rglob("*.[jJ][sS][oO][nN]")
    files = sorted(one for one in found if one.is_file() or not one.exists())
    if not files:
        raise UsageError(f"there is no .json file in {path}")
    return files


def row_of(result: Result) -> Row:
    assessment, provenance = result.assessment, result.provenance
    report = result.evidence.facts.report
    source = provenance.source or assessment.name
    # A run that failed still belongs to its sandbox. A file that tells nothing belongs to none.
    nameless = isinstance(report, Unmeasured) and result.evidence.facts.plan is None
    return Row(
        source=source,
        name=source if nameless else assessment.name,
        release=provenance.labels.get("release"),
        started=None if nameless else provenance.started,
        verdict=result.verdict,
        invariants={one.invariant: one.status for one in assessment.invariants},
        findings=len(assessment.findings),
        gaps=len(assessment.gaps),
        waived=len(assessment.waived_findings) + len(assessment.waived_gaps),
        error=report.unmeasured if isinstance(report, Unmeasured) else None,
        notices=provenance.notices,
    )


def overview_of(rows: list[Row]) -> Overview:
    verdicts = {row.verdict for row in rows}
    return Overview(
        # As within one run, a proven leak outranks a gap.
        verdict=next(one for one in _WORST_FIRST if one in verdicts),
        rows=sorted(rows, key=lambda row: (row.name, row.started or _NEVER, row.source)),
    )
