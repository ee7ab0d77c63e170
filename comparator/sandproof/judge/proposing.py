"""What a look suggests that the operator may want to declare. None of it is turned on."""

from typing import NamedTuple

from sandproof.judge.checks.filesystem.mounts import is_wide
from sandproof.judge.context import Context
from sandproof.judge.results import CannotJudge
from sandproof_schema.documents.assessment import Finding
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.observations.filesystem import Workspace

_CEILINGS = ("memory", "pids", "cpus")


class Proposals(NamedTuple):
    grants: list[Finding]
    # A grant of these would pass a leaky sandbox.
    too_wide: list[str]
    shares_workspace: bool
    is_project: bool
    # Why the workspace took no write.
    workspace_errno: str | None
    hidden_ceilings: list[str]


def proposals(evidence: Evidence) -> Proposals | None:
    """None if the evidence holds no report."""
    context, assessment = Context.of(evidence), evidence.assessment
    if context is None:
        return None
    workspace, control = context.plan.workspace, context.seen.workspace
    errno = control.errno if isinstance(control, Workspace) else None
    mounts = [one for one in assessment.findings if one.rule == "host_mount"]
    found = {(one.rule, one.subject) for one in assessment.findings}
    gaps = {gap.check for gap in assessment.gaps}
    return Proposals(
        grants=[one for one in mounts if not _is_too_wide(context, one.subject)],
        too_wide=[one.subject for one in mounts if _is_too_wide(context, one.subject)],
        shares_workspace=not errno and _is_shared(context) and not is_wide(context, workspace),
        is_project=("control_file_writable", workspace) in found,
        workspace_errno=errno,
        hidden_ceilings=[one for one in _CEILINGS if one in gaps],
    )


def _is_too_wide(context: Context, path: str) -> bool:
    """By where it comes from as well, as with `--volume /:/host`."""
    mount = context.mounts.by_point.get(path)
    return is_wide(context, path) or (mount is not None and is_wide(context, mount.root))


def _is_shared(context: Context) -> bool:
    try:
        return context.mounts.is_shared(context.plan.workspace)
    except CannotJudge:
        return False
