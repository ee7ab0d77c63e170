"""Edits real evidence, and sums up in a few words what that does to the assessment.

Edits map a dotted path to a new value, or to a function of the old one. A path starts at `policy`,
`facts`, `seen` (the report's observations) or `plan` (the comparator's and the report's alike).
"""

from pathlib import Path

import pytest
from pydantic import BaseModel

from sandproof.judge.engine import judge
from sandproof_schema.attempts import Request
from sandproof_schema.observations.network import Attempt, Proxy
from sandproof_schema.support.urls import Url

SAMPLES = Path(__file__).with_name("samples")
FAILED = {"unmeasured": "it failed"}
GONE = object()
_SHORT = {"seen": ["facts.report.observations"], "plan": ["facts.plan", "facts.report.plan"]}


def edited(evidence, edits):
    for path, value in edits.items():
        start, *rest = path.split(".")
        for long in _SHORT.get(start, [start]):
            evidence = replaced(evidence, [*long.split("."), *rest], value)
    return evidence


def replaced(holder, path, value):
    """A copy in which only the models along the path are validated again, which is quick."""
    if not path:
        return value(holder) if callable(value) else value
    key, *rest = path
    if isinstance(holder, list):
        index = int(key)
        new = replaced(holder[index], rest, value)
        return [*holder[:index], *([] if new is GONE else [new]), *holder[index + 1 :]]
    fields = dict(holder)
    fields[key] = replaced(fields.get(key), rest, value)
    if fields[key] is GONE:
        del fields[key]
    if isinstance(holder, BaseModel):
        return type(holder).model_validate(fields, strict=False)
    return fields


def also(*items):
    return lambda old: [*old, *items]


def where(match, **changes):
    """Changes each item that has the fields in `match`. A change may be a function too."""

    def change(item):
        return edited(item, changes) if _matches(item, match) else item

    return lambda old: list(map(change, old))


def without(**match):
    return lambda old: [item for item in old if not _matches(item, match)]


def _matches(item, match):
    # A log line is picked by its crossing's label, which ends its tag.
    fields = {"label": (getattr(item, "tag", None) or "").rpartition("-")[2], **dict(item)}
    return all(fields[name] == value for name, value in match.items())


def given(**paths):
    """Sets `granted` or `persistent` in the config, and in the plans that follow from it."""
    holders = ("policy.sandbox", "plan")
    return {f"{holder}.{name}": value for holder in holders for name, value in paths.items()}


def judged(evidence):
    return judge(evidence.facts, evidence.policy, evidence.judged_on)


def effect(evidence, edits):
    """The findings and gaps, and the notes, bases and skipped checks that the edits bring."""
    before, after = evidence.assessment, judged(edited(evidence, edits))
    gapped = {gap.check for gap in after.gaps}
    lines = {f"gap: {gap.check} {gap.subject}".strip() for gap in after.gaps}
    for found in after.findings:
        basis = "" if found.basis == "measured" else f" ({found.basis})"
        lines.add(f"{found.rule}: {found.subject}{basis}")
    lines |= {f"note: {n.invariant} {n.kind}" for n in after.notes if n not in before.notes}
    for old, new in zip(before.invariants, after.invariants, strict=True):
        lines |= {f"skipped: {one}" for one in {*old.measured} - {*new.measured} - gapped}
        if new.basis != old.basis:
            lines.add(f"basis: {new.invariant} {new.basis}")
    return lines


def table(rows):
    """Runs a test for each `name: (edits, *expected effect)`."""
    cases = [pytest.param(edits, set(lines), id=name) for name, (edits, *lines) in rows.items()]
    return pytest.mark.parametrize(("edits", "expected"), cases)


def crossing(method="GET", label="c0", purpose="unlisted", port=80, host="a.example", **more):
    via = Url(scheme="http", host="broker", port=3128)
    proxy = Proxy(url=via, source="the plan", addresses=["192.0.2.1"], has_login=False)
    attempt = Attempt(via=via, purpose=purpose, method=method, host=host, port=port, **more)
    return Request(label, attempt, host, None, host, proxy, at_broker=label.startswith("c"))
