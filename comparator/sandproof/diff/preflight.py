"""Holds a preflight against its baseline: the judge's findings, and every boundary that moved."""

from collections.abc import Iterator

from sandproof.diff import table
from sandproof.judge import LEFT_TO_A_RUN, UNCHECKED, Files, Posture, posture_of, some_of
from sandproof_schema.documents.assessment import Assessment, Cause, Finding, Gap, Invariant
from sandproof_schema.documents.difference import Move
from sandproof_schema.documents.drift import DRIFT, Drift, NotChecked
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.provenance import Provenance
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.filesystem import Sockets
from sandproof_schema.support.paths import is_under

BASELINE = "baseline"
_MEASURED: tuple[Invariant, ...] = ("network", "credentials", "filesystem", "bounds")
_NEW_BASELINE = "Make a new baseline with `sandproof run`."
_UNDO = "Undo the change, or make a new baseline with `sandproof run`."


def drift(
    baseline: Evidence, live: Evidence, origin: Provenance, *, workspace_moves: bool
) -> Drift:
    """`workspace_moves` says that each sandbox may have its workspace at another path."""
    judged = live.assessment
    gaps = [*judged.gaps, *_lost(baseline.assessment, judged)]
    moved: list[Move] = []
    unchecked = [*UNCHECKED, *_spared(live)]
    if (old := posture_of(baseline)) and (new := posture_of(live)):
        moved = _moves(old, new, judged, workspace_moves=workspace_moves)
        unchecked += _not_compared(old, new)
        told = {gap.reason for gap in gaps}
        gaps += (
            _gap(one.invariant, one.what, one.loss, _UNDO)
            for one in table.unknown(new, live=True, known_in=old)
            if one.cause not in told
        )
    findings = [*judged.findings, *(_found(one) for one in moved if one.direction == "looser")]
    untried = [(note.invariant, note.text) for note in judged.notes if note.kind == "untried"]
    return Drift(
        name=judged.name,
        status="drifted" if findings else "broken" if gaps else "unchanged",
        findings=findings,
        gaps=gaps,
        not_checked=[
            NotChecked(invariant=invariant, what=what) for invariant, what in (*unchecked, *untried)
        ],
        moved=moved,
        trusted=[f"{note.invariant}: {note.text}" for note in judged.trusted],
        waivers=[waiver for waiver in judged.waivers if waiver.state == "applied"],
        has_proxy=judged.has_proxy,
        baseline=origin,
    )


def refusal(name: str, cause: str, origin: Provenance) -> Drift:
    gaps = [_gap(one, "", f"the baseline is refused: {cause}", _NEW_BASELINE) for one in _MEASURED]
    unchecked = [NotChecked(invariant=one, what="anything") for one in _MEASURED]
    return Drift(
        name=name, status="broken", findings=[], gaps=gaps, not_checked=unchecked, baseline=origin
    )


def _gap(invariant: Invariant, subject: str, reason: str, step: str) -> Gap:
    return Gap(invariant=invariant, check=BASELINE, subject=subject, reason=reason, step=step)


def _moves(old: Posture, new: Posture, judged: Assessment, *, workspace_moves: bool) -> list[Move]:
    said = {(finding.subject, True) for finding in judged.findings}
    was, now = old.grants.workspace, new.grants.workspace
    if workspace_moves and not is_under(was, {now}):
        said |= {(path, looser) for path in (was, now) for looser in (True, False)}
        new = new._replace(grants=new.grants._replace(workspace=was))
    return table.moves(old, new, said, live=True)


def _not_compared(old: Posture, new: Posture) -> Iterator[tuple[Invariant, str]]:
    for one in table.unknown(old, live=True):
        yield one.invariant, f"whether the {one.what} is wider, since the baseline does not hold it"
    if old.image and not new.image:
        yield "filesystem", "the image's name, though its fingerprint was compared; see --image"
    for mount in new.files.mounts.values() if isinstance(new.files, Files) else ():
        if mount.kind == "granted" and mount.source.is_anonymous:
            yield "filesystem", f"which folder {mount.point} comes from: it has no lasting name"


def _spared(live: Evidence) -> Iterator[tuple[Invariant, str]]:
    report = live.facts.report
    seen = report.observations.sockets if isinstance(report, Report) else None
    if isinstance(seen, Sockets) and seen.held:
        paths = some_of([one.path for one in seen.held])
        yield "filesystem", f"what lies behind the sockets that the task itself holds: {paths}"
    if live.facts.plan and live.facts.plan.was_cut_off:
        yield (
            "network",
            "a gateway that is slow to answer or under a second old, or a new rule that sends "
            "packets round it to something silent: nobody held its address in the baseline",
        )
    if kinds := live.facts.plan and live.facts.plan.spared:
        roles = ", ".join(sorted({kind.split()[0].replace("_", " ") for kind in kinds}))
        yield (
            "network",
            f"direct attempts that would each raise an alert ({roles}): --no-every-dial",
        )


def _found(moved: Move) -> Finding:
    old, new = moved.old, moved.new
    return Finding(
        rule=DRIFT,
        invariant=moved.invariant,
        severity="high",
        subject=moved.what if old and new else f"{moved.what} {new or old}",
        seen=f"{old or 'none'} in the baseline, and {new or 'none'} now",
        fix=_UNDO,
        basis="measured",
        check=BASELINE,
        cause=Cause(id=DRIFT, title="The sandbox is looser than its baseline", change=_UNDO),
    )


def _lost(baseline: Assessment, live: Assessment) -> Iterator[Gap]:
    """No waiver covers a check that the baseline could make, and this pass could not."""
    measured = {check for one in live.invariants for check in one.measured}
    told = {*measured, *LEFT_TO_A_RUN, *(gap.check for gap in live.gaps)}
    for one in baseline.invariants if measured else ():
        for check in (check for check in one.measured if check not in told):
            reason = "the baseline measured it, and this pass did not"
            yield Gap(invariant=one.invariant, check=check, subject="", reason=reason, step=_UNDO)
