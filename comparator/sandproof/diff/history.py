"""When each finding of one sandbox came and went. As in a diff, only a measurement ends one."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from sandproof.diff.compare import closed_findings
from sandproof.judge import steady
from sandproof_schema.documents.assessment import Assessment, Finding
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.overview import Run, Span

T = TypeVar("T")


@dataclass(eq=False)
class _Followed:
    span: Span
    # The last run that showed it, by its place in the timeline.
    seen_at: int


def spans(
    timeline: Sequence[tuple[Run, T]],
    assessment_of: Callable[[T], Assessment],
    evidence_of: Callable[[T], Evidence],
) -> list[Span]:
    """The runs come oldest first. Their evidence is asked for only where a finding goes missing."""
    followed: list[_Followed] = []
    standing: list[_Followed] = []
    for place, (run, entry) in enumerate(timeline):
        assessment = assessment_of(entry)
        findings = assessment.all_findings
        known = _continued(standing, findings)
        for index, finding in enumerate(findings):
            span = Span(
                name=assessment.name,
                rule=finding.rule,
                severity=finding.severity,
                subject=finding.subject,
                state="open" if index < len(assessment.findings) else "waived",
                first_seen=known[index].span.first_seen if index in known else run,
                last_seen=run,
            )
            if index in known:
                known[index].span, known[index].seen_at = span, place
            else:
                followed.append(_Followed(span, place))
                standing.append(followed[-1])
        missing = defaultdict(list)
        for one in standing:
            if one.span.last_seen.started < run.started:
                missing[one.seen_at].append(one)
        for seen_at, absent in missing.items():
            _settle(absent, evidence_of(timeline[seen_at][1]), evidence_of(entry), run)
        standing = [one for one in standing if not one.span.ended]
    return [one.span for one in followed]


def _continued(standing: list[_Followed], findings: list[Finding]) -> dict[int, _Followed]:
    """By a finding's index, the one it continues: of the same subject, or else of a like one."""
    pairs: dict[int, _Followed] = {}
    for spelling in (str, steady):
        taken, waiting = set(pairs.values()), defaultdict(list)
        for one in standing:
            if one not in taken:
                waiting[one.span.rule, spelling(one.span.subject)].append(one)
        for index, finding in enumerate(findings):
            if index not in pairs and (alike := waiting[finding.rule, spelling(finding.subject)]):
                pairs[index] = alike.pop()
    return pairs


def _settle(absent: list[_Followed], old: Evidence, new: Evidence, run: Run) -> None:
    """`old` is the last run that showed them, so a blind run between cannot pass for a fix."""
    states = {
        (finding.rule, finding.subject): state
        for state, findings in zip(("fixed", "excused"), closed_findings(old, new), strict=True)
        for finding in findings
    }
    for one in absent:
        state = states.get((one.span.rule, one.span.subject))
        changes = {"state": state or "unmeasured", "ended": run if state else None}
        one.span = one.span.model_copy(update=changes)
