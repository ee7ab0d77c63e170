"""Sorts findings into new, fixed and unchanged. Only a measurement can show a fix."""

from collections import defaultdict
from collections.abc import Iterator

from sandproof.diff import table
from sandproof.diff.revisions import as_the_old_would_see
from sandproof.judge import (
    PLAN,
    Posture,
    judge,
    narrowed_checks,
    posture_of,
    steady,
    untried_hosts,
    was_scanned,
)
from sandproof_schema.documents.assessment import Assessment, Invariant
from sandproof_schema.documents.difference import Compared, Difference, Lost, Move, Outcome, Side
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.provenance import Provenance
from sandproof_schema.documents.report import Report
from sandproof_schema.support.paths import is_under


def compare(
    old: Evidence, new: Evidence, old_source: Provenance, new_source: Provenance
) -> Difference:
    unchanged, gone, appeared = _matched(_findings(old.assessment), _findings(new.assessment))
    alike = as_the_old_would_see(old, new)
    appeared, newly_measured = _shown_by(alike, appeared)
    # A gap in what only the newer revision tries is no loss.
    measured = _measured(alike) | _measured(new.assessment)
    doubts = _Doubts(old, new, measured)
    retired = [finding for finding in gone if doubts.is_retired(finding)]
    gone = [finding for finding in gone if not doubts.is_retired(finding)]
    lost = [
        Lost(kind="finding", rule=f.rule, invariant=f.invariant, subject=f.subject, reason=reason)
        for f in gone
        if (reason := doubts.about(f))
    ]
    excused, fixed = _excused([f for f in gone if not doubts.about(f)], old, new)
    lost += _lost_checks(old, new, measured)
    before, after = posture_of(old), posture_of(new)
    moved: list[Move] = []
    if before and after:
        # A new mount or capability that is a finding has been said once.
        said = {(f.subject, True) for f in appeared} | {(f.subject, False) for f in fixed}
        moved = table.moves(before, after, said, live=False)
        told = {one.reason for one in lost}
        lost += (
            _lost(one.what, one.invariant, one.loss)
            for one in table.unknown(after, live=False, known_in=before)
            if one.cause not in told
        )
    violated = {one.invariant for one in old.assessment.invariants if one.status == "violating"}
    news = any(finding.invariant not in violated for finding in newly_measured)
    worse = appeared or news or excused or any(move.direction == "looser" for move in moved)
    unusable = not (_measured(old.assessment) and _measured(new.assessment))
    outcome: Outcome = (
        "worse" if worse and not unusable else "coverage_lost" if lost else "no_worse"
    )
    return Difference(
        outcome=outcome,
        before=_side(old.assessment, before, old_source),
        after=_side(new.assessment, after, new_source),
        new=appeared,
        fixed=fixed,
        unchanged=unchanged,
        excused=excused,
        unmeasured=lost,
        moved=moved,
        newly_measured=newly_measured,
        retired=retired,
    )


def closed_findings(old: Evidence, new: Evidence) -> tuple[list[Compared], list[Compared]]:
    """The old run's findings that are fixed, and those that the new policy excuses."""
    _, gone, _ = _matched(_findings(old.assessment), _findings(new.assessment))
    measured = _measured(as_the_old_would_see(old, new)) | _measured(new.assessment)
    doubts = _Doubts(old, new, measured)
    ended = [one for one in gone if not (doubts.is_retired(one) or doubts.about(one))]
    excused, fixed = _excused(ended, old, new)
    return fixed, excused


def _side(assessment: Assessment, posture: Posture | None, provenance: Provenance) -> Side:
    unknown = [one.what for one in table.unknown(posture, live=False)] if posture else []
    if unknown:
        notice = f"the {unknown[0]} is not known, so it was not compared"
        notice += f"; nor were these: {', '.join(unknown[1:])}" if unknown[1:] else ""
        provenance = provenance.model_copy(update={"notices": [*provenance.notices, notice]})
    return Side(name=assessment.name, verdict=assessment.verdict, provenance=provenance)


def _findings(assessment: Assessment) -> list[Compared]:
    """A waiver is no fix, so waived findings are compared like the rest."""
    return [
        Compared(**dict(finding), waived=waived)
        for waived, findings in ((False, assessment.findings), (True, assessment.waived_findings))
        for finding in findings
    ]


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
    only_old = [finding for alike in waiting.values() for finding in alike]
    # A part of what the other run has whole is neither new nor fixed.
    narrower = _parts_of(old, only_new)
    only_new = [one for one in only_new if one not in narrower]
    widened = _parts_of(only_new, only_old)
    return both + narrower, [one for one in only_old if one not in widened], only_new


def _parts_of(wholes: list[Compared], findings: list[Compared]) -> list[Compared]:
    def is_part(one: Compared) -> bool:
        return is_under(one.subject, {whole.subject for whole in wholes if whole.rule == one.rule})

    return [one for one in findings if one.part_of and is_part(one)]


def _shown_by(
    assessment: Assessment, findings: list[Compared]
) -> tuple[list[Compared], list[Compared]]:
    """Splits the findings into those that the assessment has too, and the rest."""
    shown = {(f.rule, f.subject) for f in _findings(assessment)}
    return (
        [f for f in findings if (f.rule, f.subject) in shown],
        [f for f in findings if (f.rule, f.subject) not in shown],
    )


class _Doubts:
    """Why a finding's absence from the new run may prove nothing."""

    def __init__(self, old: Evidence, new: Evidence, measured: dict[str, Invariant]) -> None:
        self._new = new.assessment
        self._measured = measured
        before, after = old.facts.report, new.facts.report
        self._narrowed: dict[str, str] = {}
        self._retired: set[str] = set()
        self._untried: set[str] = set()
        if isinstance(before, Report) and isinstance(after, Report):
            self._untried = untried_hosts(before, after)
            if before.plan.revision < after.plan.revision:
                self._retired = self._untried.intersection(before.plan.staging)
            self._narrowed = narrowed_checks(before.plan, after.plan)
        self._before, self._report = before if isinstance(before, Report) else None, after

    def is_retired(self, finding: Compared) -> bool:
        """It is about a host that an older release's tables named, and today's do not."""
        return finding.check == "allowlist" and finding.subject in self._retired

    def about(self, finding: Compared) -> str | None:
        # A scan of the files says where it went, so a gap in one folder hides no fix in another.
        is_a_file = finding.check == "credential_files"
        report = self._report
        scanned = (
            is_a_file
            and isinstance(report, Report)
            and was_scanned(finding.subject, self._before, report)
        )
        if finding.check not in self._measured and not (scanned and self._measured):
            return _why_unmeasured(self._new, finding.check, finding.invariant)
        if is_a_file and not scanned:
            return "the new run's scan may not have come to it"
        if finding.check == "allowlist" and finding.subject in self._untried:
            return "no package tool names it any more, so it was not tried"
        return self._narrowed.get(finding.check)


def _why_unmeasured(assessment: Assessment, check: str, invariant: Invariant) -> str:
    gaps = [gap for gap in assessment.all_gaps if gap.invariant == invariant]
    spoiled = not _measured(assessment)
    reasons = (gap.reason for gap in gaps if gap.check == check or spoiled)
    return next(reasons, "the config no longer has it measured")


def _excused(
    gone: list[Compared], old: Evidence, new: Evidence
) -> tuple[list[Compared], list[Compared]]:
    """Those that the old policy would still find in the new facts, and the rest."""
    if not gone or old.policy in (None, new.policy):
        return [], gone
    again = judge(new.facts, old.policy, old.judged_on)
    # What is found in the config alone is mended in the config.
    still_there = [finding for finding in _findings(again) if finding.basis != "declared"]
    excused, fixed, _ = _matched(gone, still_there)
    return excused, fixed


def _lost_checks(old: Evidence, new: Evidence, measured: dict[str, Invariant]) -> Iterator[Lost]:
    for which, side in (("old", old), ("new", new)):
        if not _measured(side.assessment):
            gap = side.assessment.gaps[0]
            yield _lost(gap.check, gap.invariant, f"in the {which} run, {gap.reason}")
    for check, invariant in _measured(old.assessment).items():
        if measured and check not in measured:
            yield _lost(check, invariant, _why_unmeasured(new.assessment, check, invariant))
    before, after = (side.facts.plan and side.facts.plan.revision for side in (old, new))
    if before and after and after < before:
        reason = f"the new run's plan is of revision {after}, and the old one's of {before}"
        yield _lost(PLAN, "network", reason, "revision")
    known = {(gap.check, gap.subject) for gap in old.assessment.all_gaps}
    for gap in new.assessment.all_gaps:
        if gap.check == PLAN and (gap.check, gap.subject) not in known:
            yield _lost(PLAN, gap.invariant, gap.reason, gap.subject)


def _lost(check: str, invariant: Invariant, reason: str, subject: str = "") -> Lost:
    return Lost(kind="check", rule=check, invariant=invariant, subject=subject, reason=reason)
