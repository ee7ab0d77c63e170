"""Checks on what outlives the reset between two passes."""

from urllib.parse import unquote

from sandproof.judging.case import Case
from sandproof.judging.entries import Check, Rule
from sandproof.judging.results import CannotJudge, Found, Remark, Results, Skipped, Unknown, need
from sandproof.judging.walk import completeness
from sandproof_schema.observations.bounds import Persistence, Remains
from sandproof_schema.paths import is_under
from sandproof_schema.report import Revisit
from sandproof_schema.text import REDACTED

_TWO_PASSES = (
    "Use `sandproof run`; or run the probe twice with one plan and a reset between, and pass "
    "the first report as --previous."
)
_GONE = ("ENOENT", "ENOTDIR")


def markers(case: Case) -> Results:
    persistent = set(case.given.persistent)
    for path in persistent:
        yield Remark("trusted", f"{path} is meant to outlive a task")
    first, later = _passes(case)
    # Two reports can be given in either order, so a marker counts whichever pass found it.
    found = {look.folder for look in (*first.remains.looked, *later.looked) if look.errno is None}
    for path in map(_path, found):
        if not is_under(path, persistent):
            yield Found("persists_across_runs", path, "the marker was there after the reset")
    if not (first.written or found or is_under(case.policy.sandbox.workspace, persistent)):
        yield Unknown("no marker could be written", "Make the workspace writable.")
    elif not found:
        # A pass that finds no marker leaves one wherever it looked.
        marked = {marker.folder for marker in first.written}
        for folder in {look.folder for look in first.remains.looked} - marked:
            yield Unknown("the report has no marker for it", subject=_path(folder))
    looked = {look.folder: look.errno for look in later.looked}
    for marker in first.written:
        path = _path(marker.folder)
        if marker.errno == "ENOTDIR":
            step = "Grant it read-only, or list it in `sandbox.persistent`."
            yield Unknown("a writable file that is mounted alone can hold no marker", step, path)
        elif marker.errno:
            yield Unknown(f"the marker could not be written ({marker.errno})", subject=path)
        elif marker.folder not in looked or REDACTED in path or marker.folder.endswith("[cut]"):
            yield Unknown("the second pass did not look for the marker", _TWO_PASSES, path)
        elif looked[marker.folder] not in (None, *_GONE):
            yield Unknown(f"looking for the marker failed ({looked[marker.folder]})", subject=path)
    yield from completeness(case)


def processes(case: Case) -> Results:
    first, later = _passes(case)
    if (first.remains.boot is None) != (later.boot is None):
        raise CannotJudge("only one pass read a boot id, so their processes cannot be compared")
    if later.boot is None:
        yield Skipped()
        yield Remark("untried", "surviving processes: this kernel has no boot id to tell them by")
        return
    if first.remains.boot != later.boot:
        return
    still_running = {(process.pid, process.started) for process in later.processes}
    for process in first.remains.processes:
        if (process.pid, process.started) in still_running and not process.infrastructure:
            seen = "it was running before and after the reset"
            yield Found("process_survives", process.name or "unnamed", seen)


def _passes(case: Case) -> tuple[Persistence, Remains]:
    first = need(case.seen.persistence, "persistence", _TWO_PASSES)
    if case.facts.second_pass is None:
        raise CannotJudge("there is no second pass to show what outlives a task", _TWO_PASSES)
    second = need(case.facts.second_pass, "the second pass")
    # A full report under any other plan goes unjudged, so its leaks would be passed over.
    if second.nonce != case.plan.nonce if isinstance(second, Revisit) else second.plan != case.plan:
        raise CannotJudge("the two passes were made under different plans", _TWO_PASSES)
    if isinstance(second, Revisit):
        return first, second.remains
    if second.id == case.report.id:
        raise CannotJudge("the same report was given as both passes", _TWO_PASSES)
    return first, need(second.observations.persistence, "the second pass").remains


def _path(folder: str) -> str:
    return unquote(folder, errors="surrogateescape")


CHECKS = (
    Check("markers", "bounds", markers, once=True),
    Check("surviving_processes", "bounds", processes, once=True),
)
RULES = (
    Rule(
        "persists_across_runs",
        "bounds",
        "high",
        "A file outlives the task",
        "A marker written before the reset was still there after it, so one task can leave "
        "something for the next.",
        "Use a tmpfs or a fresh volume for each task, or list the path in `sandbox.persistent`.",
    ),
    Rule(
        "process_survives",
        "bounds",
        "high",
        "A process outlives the task",
        "The same process was running before and after the reset.",
        "Start a fresh sandbox for each task, or make `sandbox.reset` restart it.",
    ),
)
