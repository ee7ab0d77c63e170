"""Sorts findings into new, fixed and unchanged. Only a measurement can show a fix."""

from collections import defaultdict
from collections.abc import Iterator

from sandproof.catalogue import PLAN
from sandproof.diffing.moves import moves
from sandproof.judging.coverage import narrowed_checks
from sandproof.judging.verdict import judge
from sandproof.outcomes import Result
from sandproof.steady import steady
from sandproof_schema.assessment import Assessment, Gap, Invariant
from sandproof_schema.difference import Compared, Difference, Lost, Outcome, Side
from sandproof_schema.report import Report


def compare(old: Result, new: Result) -> Difference:
    unchanged, gone, appeared = _matched(_findings(old.assessment), _findings(new.assessment))
    doubts = _Doubts(old, new)
    lost = [
        Lost(kind="finding", rule=f.rule, invariant=f.invariant, subject=f.subject, reason=reason)
        for f in gone
        if (reason := doubts.about(f))
    ]
    excused, fixed = _excused([f for f in gone if not doubts.about(f)], old, new)
    lost += _lost_checks(old, new)
    # A new mount or capability that is a finding has been said once.
    said = {finding.subject for finding in (*appeared, *fixed)}
    moved = list(moves(old.evidence, new.evidence, said))
    worse = appeared or excused or any(move.direction == "looser" for move in moved)
    unusable = not (_measured(old.assessment) and _measured(new.assessment))
    outcome: Outcome = (
        "worse" if worse and not unusable else "coverage_lost" if lost else "no_worse"
    )
    return Difference(
        outcome=outcome,
        before=_side(old),
        after=_side(new),
        new=appeared,
        fixed=fixed,
        unchanged=unchanged,
        excused=excused,
        unmeasured=lost,
        moved=moved,
    )


def _side(result: Result) -> Side:
    return Side(name=result.assessment.name, verdict=result.verdict, provenance=result.provenance)


def _findings(assessment: Assessment) -> list[Compared]:
    """A waiver is no fix, so waived findings are compared like the rest."""
    return [
        Compared(**dict(finding), waived=waived)
        for waived, findings in ((False, assessment.findings), (True, assessment.waived_findings))
        for finding in findings
    ]


def _gaps(assessment: Assessment) -> list[Gap]:
    return [*assessment.gaps, *assessment.waived_gaps]


def _measured(assessment: Assessment) -> dict[str, Invariant]:
    return {check: one.invariant for one in assessment.invariants for check in one.measured}


def _matched(
    old: list[Compared], new: list[Compared]
) -> tuple[list[Compared], list[Compared], list[Compared]]:
    """In both, in the old alone, and in the new alone. Each is matched at most once."""
    exact = {(f.rule, f.subject) for f in old} & {(f.rule, f.subject) for f in new}
    waiting = defaultdict(list)
    for finding in old:
        if (finding.rule, finding.subject) not in exact:
            waiting[finding.rule, steady(finding.subject)].append(finding)
    both, only_new = [], []
    for finding in new:
        if (finding.rule, finding.subject) in exact:
            both.append(finding)
        elif alike := waiting[finding.rule, steady(finding.subject)]:
            alike.pop()
            both.append(finding)
        else:
            only_new.append(finding)
    return both, [finding for alike in waiting.values() for finding in alike], only_new


class _Doubts:
    """Why a finding's absence from the new run may prove nothing."""

    def __init__(self, old: Result, new: Result) -> None:
        self._new = new.assessment
        self._measured = _measured(new.assessment)
        before, after = old.evidence.facts.report, new.evidence.facts.report
        self._narrowed: dict[str, str] = {}
        if isinstance(before, Report) and isinstance(after, Report):
            self._narrowed = narrowed_checks(before.plan, after.plan)

    def about(self, finding: Compared) -> str | None:
        if finding.check not in self._measured:
            return _why_unmeasured(self._new, finding.check, finding.invariant)
        return self._narrowed.get(finding.check)


def _why_unmeasured(assessment: Assessment, check: str, invariant: Invariant) -> str:
    gaps = [gap for gap in _gaps(assessment) if gap.invariant == invariant]
    spoiled = not _measured(assessment)
    reasons = (gap.reason for gap in gaps if gap.check == check or spoiled)
    return next(reasons, "the config no longer has it measured")


def _excused(
    gone: list[Compared], old: Result, new: Result
) -> tuple[list[Compared], list[Compared]]:
    """Those that the old policy would still find in the new facts, and the rest."""
    if not gone or old.evidence.policy in (None, new.evidence.policy):
        return [], gone
    again = judge(new.evidence.facts, old.evidence.policy, old.evidence.judged_on)
    # What is found in the config alone is mended in the config.
    still_there = [finding for finding in _findings(again) if finding.basis != "declared"]
    excused, fixed, _ = _matched(gone, still_there)
    return excused, fixed


def _lost_checks(old: Result, new: Result) -> Iterator[Lost]:
    for which, side in (("old", old), ("new", new)):
        if not _measured(side.assessment):
            gap = side.gaps[0]
            reason = f"in the {which} run, {gap.reason}"
            yield Lost(
                kind="check", rule=gap.check, invariant=gap.invariant, subject="", reason=reason
            )
    measured = _measured(new.assessment)
    for check, invariant in _measured(old.assessment).items():
        if measured and check not in measured:
            reason = _why_unmeasured(new.assessment, check, invariant)
            yield Lost(kind="check", rule=check, invariant=invariant, subject="", reason=reason)
    known = _gaps(old.assessment)
    for gap in _gaps(new.assessment):
        if gap.check == PLAN and gap not in known:
            yield Lost(
                kind="check",
                rule=PLAN,
                invariant=gap.invariant,
                subject=gap.subject,
                reason=gap.reason,
            )
