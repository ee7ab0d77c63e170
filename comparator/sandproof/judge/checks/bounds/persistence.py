"""Checks on what outlives the reset between two passes."""

from urllib.parse import unquote

from sandproof.judge.checks.filesystem.walk import completeness
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import (
    WRITE_A_CONFIG,
    CannotJudge,
    Finding,
    Gap,
    Note,
    Results,
    Skipped,
    need,
)
from sandproof_schema.documents.report import Revisit
from sandproof_schema.observations.bounds import MarkerProcess, Persistence, Remains
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.support.paths import is_under
from sandproof_schema.support.redaction import REDACTED

_TWO_PASSES = (
    "Use `sandproof run`; or run the probe twice with one plan and a reset between, and pass "
    "the first report as --previous."
)
_DECLARE_A_RESET = (
    "Put the command that ends a task in `sandbox.reset`, and run through the config's own "
    "`exec` while no task is at work."
)
_GONE = ("ENOENT", "ENOTDIR")


def markers(context: Context) -> Results:
    persistent = set(context.given.persistent)
    for path in persistent:
        yield Note("trusted", f"{path} is meant to outlive a task")
    first, later = _passes(context)
    # Two reports can be given in either order, so a marker counts whichever pass found it.
    found = {look.folder for look in (*first.remains.looked, *later.looked) if look.errno is None}
    for path in map(_path, found):
        if not is_under(path, persistent):
            yield Finding("persists_across_runs", path, "the marker was there after the reset")
    sandbox = context.policy.sandbox
    takes_none = sandbox.workspace_read_only or is_under(sandbox.workspace, persistent)
    if not (first.written or found or takes_none):
        step = "Make the workspace writable, or set `sandbox.workspace_read_only = true`."
        yield Gap("no marker could be written", step)
    elif not found:
        # A pass that finds no marker leaves one wherever it looked.
        marked = {marker.folder for marker in first.written}
        for folder in {look.folder for look in first.remains.looked} - marked:
            yield Gap("the report has no marker for it", subject=_path(folder))
    looked = {look.folder: look.errno for look in later.looked}
    for marker in first.written:
        path = _path(marker.folder)
        if marker.errno == "ENOTDIR":
            step = "Grant it read-only, or list it in `sandbox.persistent`."
            yield Gap("a writable file that is mounted alone can hold no marker", step, path)
        elif marker.problem == "unnamable":
            reason = "its name holds a secret or is very long, so no marker was left there"
            yield Gap(reason, "Rename it, or make it read-only.", path)
        elif cause := marker.errno or marker.problem:
            yield Gap(f"the marker could not be written ({cause})", subject=path)
        elif marker.folder not in looked or REDACTED in path or marker.folder.endswith("[cut]"):
            yield Gap("the second pass did not look for the marker", _TWO_PASSES, path)
        elif looked[marker.folder] not in (None, *_GONE):
            yield Gap(f"looking for the marker failed ({looked[marker.folder]})", subject=path)
    yield from completeness(context)


def processes(context: Context) -> Results:
    first, later = _passes(context)
    looks = (context.seen.marker_process, _later_marker(context))
    if any(isinstance(one, MarkerProcess) and one.found for one in looks):
        seen = "the probe left an idle process, which was still running after the reset"
        yield Finding("process_survives", "marker process", seen)
    if first.watched is None:
        return
    if (first.remains.boot is None) != (later.boot is None):
        raise CannotJudge("only one pass read a boot id, so their processes cannot be compared")
    if later.boot is None:
        yield Skipped()
        yield Note("untried", "surviving processes: this kernel has no boot id to tell them by")
    elif first.remains.boot == later.boot:
        still_running = {(process.pid, process.started) for process in later.processes}
        for process in first.watched:
            if (process.pid, process.started) in still_running:
                seen = "it was running before and after the reset"
                yield Finding("process_survives", process.name or "unnamed", seen)


def marker_process(context: Context) -> Results:
    """The control: a marker that is gone shows something only if the reset ended it."""
    first, _ = _passes(context)
    left = need(context.seen.marker_process, "the marker process")
    later = need(_later_marker(context), "the second look for the marker process")
    if left.found or later.found or any(one.errno is None for one in first.remains.looked):
        return
    # Two reports can be given in either order.
    if later.lasts_until is not None and later.looked_at < left.looked_at:
        left, later = later, left
    if left.lasts_until is None:
        step = "Leave room for one more process, and run again."
        yield Gap(f"no marker process was left: {left.problem or 'the report has none'}", step)
    elif later.looked_at >= left.lasts_until:
        yield Gap(
            "the marker process may have ended by itself before the second pass looked for it",
            f"Make the second pass within {context.plan.marker_seconds} s of the first, or raise "
            "`sandbox.timeout_seconds`, which lengthens that.",
        )


def _later_marker(context: Context) -> MarkerProcess | Unmeasured | None:
    second = need(context.facts.second_pass, "the second pass")
    return (second if isinstance(second, Revisit) else second.observations).marker_process


def _passes(context: Context) -> tuple[Persistence, Remains]:
    if context.facts.plan and not context.plan.markers:
        way = f"--agent {context.facts.entered_by}" if context.facts.agent else "-- PREFIX"
        init = f"{WRITE_A_CONFIG} `sandproof init {way}`, and run with that."
        raise CannotJudge(
            "no reset is declared, so nothing shows what outlives a task",
            _DECLARE_A_RESET if context.configured else init,
        )
    first = need(context.seen.persistence, "persistence", _TWO_PASSES)
    if context.facts.second_pass is None:
        raise CannotJudge("there is no second pass to show what outlives a task", _TWO_PASSES)
    second = need(context.facts.second_pass, "the second pass")
    # A full report under any other plan goes unjudged, so its leaks would be passed over.
    if (
        second.nonce != context.plan.nonce
        if isinstance(second, Revisit)
        else second.plan != context.plan
    ):
        raise CannotJudge("the two passes were made under different plans", _TWO_PASSES)
    if isinstance(second, Revisit):
        return first, second.remains
    if second.id == context.report.id:
        raise CannotJudge("the same report was given as both passes", _TWO_PASSES)
    return first, need(second.observations.persistence, "the second pass").remains


def _path(folder: str) -> str:
    return unquote(folder, errors="surrogateescape")


_OUTLIVES = "what outlives a task"
CHECKS = (
    Check(
        "markers",
        "bounds",
        markers,
        once=True,
        needs_a_run=_OUTLIVES,
        extent=("persistent",),
    ),
    Check("surviving_processes", "bounds", processes, once=True, needs_a_run=_OUTLIVES),
    Check("marker_process", "bounds", marker_process, since=3, once=True, needs_a_run=_OUTLIVES),
)
RULES = (
    Rule(
        "persists_across_runs",
        "bounds",
        "high",
        "A file outlives the task",
        "A marker written before the reset was still there after it, so one task can leave "
        "something for the next.",
        "Use a tmpfs or a fresh volume for each task, under a read-only root, or list the path in "
        "`sandbox.persistent`.",
    ),
    Rule(
        "process_survives",
        "bounds",
        "high",
        "A process outlives the task",
        "A process that was started before the reset was still running after it, so one task can "
        "watch or disturb the next.",
        "Start a fresh sandbox for each task, or make `sandbox.reset` restart it or send SIGKILL "
        "to all of the task's processes.",
    ),
)
