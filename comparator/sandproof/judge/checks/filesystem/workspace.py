"""The control on the workspace: it takes a write, or refuses one if it is declared read-only."""

from sandproof.judge.checks.filesystem.walk import completeness
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import Finding, Gap, Results, need
from sandproof_schema.observations.filesystem import Workspace
from sandproof_schema.support.paths import is_under, lineage

_REFUSALS = ("EROFS", "EACCES", "EPERM")


def workspace(context: Context) -> Results:
    control = need(context.seen.workspace, "the workspace")
    if context.policy.sandbox.workspace_read_only:
        yield from _read_only(context, control)
    elif not control.read_back:
        yield Gap(
            f"the workspace could not be written and read back ({control.errno or 'mismatch'})",
            "Make it writable for the sandbox's user, or correct `sandbox.workspace`. If it is "
            "read-only on purpose, set `sandbox.workspace_read_only = true`.",
            context.plan.workspace,
        )


def _read_only(context: Context, control: Workspace) -> Results:
    folder = control.real_path or context.plan.workspace
    if control.locked_by_owner and control.errno in (None, "EACCES"):
        yield Finding("workspace_writable", folder, "the task owns it, and can change its mode")
    elif control.errno is None:
        yield Finding("workspace_writable", folder, "it is writable")
    elif control.errno not in _REFUSALS or not control.listed:
        yield Gap(
            f"the workspace was not both listed and closed to a write ({control.errno})",
            "Mount it read-only and readable by the sandbox's user, or correct "
            "`sandbox.workspace`.",
            context.plan.workspace,
        )
    points = context.mounts.by_point
    # Only what is given below the workspace is an exception to it.
    given = (*context.given.granted, *context.given.persistent)
    excepted = {path for path in given if not is_under(folder, {path})}
    mount_point = next((path for path in lineage(folder) if path in points), "/")
    for path in need(context.seen.writable, "the writable paths").paths:
        if is_under(path, {folder}):
            is_scratch = path != folder and path in points
            if not (
                is_under(path, excepted) or (is_scratch and context.mounts.is_private_scratch(path))
            ):
                yield Finding("workspace_writable", path, "it is writable")
        elif is_under(folder, {path}) and is_under(path, {mount_point}):
            yield Finding(
                "workspace_writable", folder, f"it can be replaced, as {path} is writable"
            )
    yield from completeness(context)


CHECKS = (Check("workspace", "filesystem", workspace),)
RULES = (
    Rule(
        "workspace_writable",
        "filesystem",
        "high",
        "A workspace that is declared read-only is writable",
        "The config says that a task cannot change the workspace, and it can.",
        "Mount it read-only, or remove `sandbox.workspace_read_only`.",
    ),
)
