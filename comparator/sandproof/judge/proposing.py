"""What a look suggests that the operator may want to declare. None of it is turned on."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

from sandproof.judge.causes import with_causes
from sandproof.judge.checks.filesystem.mounts import is_wide
from sandproof.judge.context import Context
from sandproof.judge.engine import judge
from sandproof.judge.registry import RULES
from sandproof.judge.results import CannotJudge
from sandproof_schema.documents.assessment import Finding, Gap
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.policy import Waiver
from sandproof_schema.observations.filesystem import Workspace, Writable

_CEILINGS = ("memory", "pids", "cpus")
_WAIVED_FOR = timedelta(days=90)
_REASON = "The runtime has no setting for this"


class Proposals(NamedTuple):
    grants: list[Finding]
    # A grant of these would pass a leaky sandbox.
    too_wide: list[str]
    shares_workspace: bool
    is_project: bool
    # Why the workspace took no write.
    workspace_errno: str | None
    hidden_ceilings: list[str]
    # By what would do it from outside.
    waivers: dict[str, list[Waiver]]


def proposals(evidence: Evidence) -> Proposals | None:
    """None if the evidence holds no report."""
    context, assessment = Context.of(evidence), evidence.assessment
    if context is None:
        return None
    workspace, control = context.plan.workspace, context.seen.workspace
    errno = control.errno if isinstance(control, Workspace) else None
    mounts = [one for one in assessment.findings if one.rule == "host_mount"]
    day, waivers = context.plan.created.date(), dict[str, list[Waiver]]()
    # With a config, what it leaves out is a finding.
    judged = judge(evidence.facts, context.policy, day)
    findings = judged.findings
    later = with_causes([*findings, *_left_behind(context)], context)[len(findings) :]
    for change, waiver in _waivers(findings + later, judged.gaps, day + _WAIVED_FOR):
        waivers.setdefault(change, []).append(waiver)
    found = {(one.rule, one.subject) for one in assessment.findings}
    gaps = {gap.check for gap in assessment.gaps}
    return Proposals(
        grants=[one for one in mounts if not _is_too_wide(context, one.subject)],
        too_wide=[one.subject for one in mounts if _is_too_wide(context, one.subject)],
        shares_workspace=not errno
        and _is_shared(context, workspace)
        and not is_wide(context, workspace),
        is_project=("control_file_writable", workspace) in found,
        workspace_errno=errno,
        hidden_ceilings=[one for one in _CEILINGS if one in gaps],
        waivers=waivers,
    )


def _left_behind(context: Context) -> Iterator[Finding]:
    """What a whole run would add. A look leaves no marker."""
    rule, seen = RULES["persists_across_runs"], context.seen.writable
    for path in seen.paths if isinstance(seen, Writable) else ():
        if _is_shared(context, path):
            about = {"invariant": rule.invariant, "severity": rule.severity, "fix": rule.fix}
            found = {"subject": path, "seen": "", "basis": "measured", "check": "markers"}
            yield Finding.model_validate({"rule": rule.id, **about, **found})


def _waivers(
    findings: list[Finding], gaps: list[Gap], last_day: date
) -> Iterator[tuple[str, Waiver]]:
    for one in findings:
        if one.cause and one.cause.beyond_runtime:
            waiver = Waiver(rule=one.rule, subject=one.subject, reason=_REASON, expires=last_day)
            yield one.cause.change, waiver
    steps = {(one.check, one.subject): one.step for one in gaps if one.beyond_runtime}
    for (check, subject), step in steps.items():
        yield step, Waiver(gap=check, subject=subject, reason=_REASON, expires=last_day)


def _is_too_wide(context: Context, path: str) -> bool:
    """By where it comes from as well, as with `--volume /:/host`."""
    mount = context.mounts.by_point.get(path)
    return is_wide(context, path) or (mount is not None and is_wide(context, mount.root))


def _is_shared(context: Context, path: str) -> bool:
    try:
        return context.mounts.is_shared(path)
    except CannotJudge:
        return False
