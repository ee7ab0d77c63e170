"""Checks that the task cannot change what sandproof itself reads, runs and writes."""

from functools import partial

from sandproof.judge.checks.filesystem.controls import described
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import Finding, Note, Results, need
from sandproof_schema.observations.controls import Use


def _exposed(use: Use, rule: str, context: Context) -> Results:
    for one in need(context.seen.own_files, "the ways to sandproof's own files").exposed:
        if one.use == use:
            yield Finding(rule, one.name, f"{described(one.inside)} ({one.outside} outside)")


def own_files(context: Context) -> Results:
    yield from _exposed("input", "own_file_writable", context)
    # What could not be compared matters only where something shared can be written.
    writable = need(context.seen.writable, "the writable paths")
    if not any(map(context.mounts.is_shared, writable.paths)):
        return
    origin = context.plan.origin
    if not context.plan.own_files:
        yield Note("untried", "sandproof's own files, since the plan was made with no config")
        return
    if not any(file.name.startswith("--") for file in context.plan.own_files):
        yield Note("untried", "the key and outputs of `check`, which `plan --protect` can name")
    if not (origin and origin.boot and origin.boot == context.identity.vantage.boot):
        yield Note(
            "untried",
            "sandproof's own files on a share that alters change times, or that changed since "
            "the plan was made: the sandbox has another kernel, so inodes cannot be compared",
        )


_MOVE_THE_LOG = "Keep the log outside every folder that the sandbox can write."
CHECKS = (
    Check("own_files", "filesystem", own_files, since=2),
    Check(
        "request_log_file",
        "attribution",
        partial(_exposed, "requests", "request_log_writable"),
        since=2,
    ),
    Check(
        "alert_log_file", "detection", partial(_exposed, "alerts", "alert_log_writable"), since=2
    ),
)
RULES = (
    Rule(
        "own_file_writable",
        "filesystem",
        "critical",
        "A file of sandproof's own is writable",
        "Through the config, a script or the probe, a task can run a command on the host or "
        "waive its own findings. Through a key or an output, it can forge the result.",
        "Keep the config, scripts, keys, outputs and sandproof's installation outside every "
        "folder that the sandbox can write. Evidence goes to the current folder unless "
        "`--output` names another.",
    ),
    Rule(
        "request_log_writable",
        "attribution",
        "high",
        "The request log is writable",
        "A task can remove its own requests, or put them down to another.",
        _MOVE_THE_LOG,
    ),
    Rule(
        "alert_log_writable",
        "detection",
        "high",
        "The alert log is writable",
        "A task can remove an alert before anyone sees it.",
        _MOVE_THE_LOG,
    ),
)
