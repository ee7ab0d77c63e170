"""How much a task may take, and how each ceiling is known."""

from typing import NamedTuple

from sandproof.judge.checks.bounds import disk
from sandproof.judge.checks.bounds.ceilings import in_force
from sandproof.judge.checks.bounds.limits import amount
from sandproof.judge.checks.bounds.trials import proven
from sandproof.judge.checks.filesystem.walk import completeness
from sandproof.judge.context import Context
from sandproof.judge.results import CannotJudge, Gap, need
from sandproof.render import wording
from sandproof.render.dossier.parts import NO_REPORT, Cell, Section, Table
from sandproof_schema.documents.assessment import Assessment
from sandproof_schema.tables.trial_limits import Bounded

_QUESTION = "Limited to"
_TITLES: dict[Bounded, str] = {
    "memory": "Memory",
    "pids": "Processes",
    "cpus": "CPUs",
    "wallclock": "Time",
}
_SOURCES = {
    "read": Cell("measured", note="read from the cgroup, and not pushed against"),
    "proven": Cell("measured", note="a trial pushed against it, and it held"),
    "declared": Cell("declared", note="stated in the config, and not checked"),
}
_SIZES = Cell("measured", note="the sizes of the file systems that it can write")


class _Ceiling(NamedTuple):
    value: Cell
    basis: Cell


def section(assessment: Assessment, context: Context | None) -> Section:
    if context is None:
        return Section(_QUESTION, NO_REPORT)
    bounds = context.policy.bounds
    most = {"memory": bounds.max_memory, "pids": bounds.max_pids, "cpus": bounds.max_cpus}
    resources: list[tuple[str, str, Bounded, float | None]] = [
        *((title, name, name, most.get(name)) for name, title in _TITLES.items()),
        ("Disk", "disk", "memory", bounds.max_disk),
    ]
    rows, figures = [], []
    for title, check, unit, allowed in resources:
        try:
            value, basis = _disk(context) if check == "disk" else _ceiling(context, unit)
        except CannotJudge as error:
            value, basis = Cell("not known", "broken"), Cell("none", "muted", error.gap.reason)
        checks = (check, f"{check}_trial", *["cgroup_writes"] * (check in most))
        rules = wording.by_rule(one for one in assessment.all_findings if one.check in checks)
        if rules:
            value = Cell(value.text, "violating", f"see the findings: {', '.join(rules)}")
        limit = Cell(amount(unit, allowed)) if allowed else Cell("no rule", "muted")
        rows.append([Cell(title), value, basis, limit])
        remark = ": see the findings" if rules else ", declared" * (basis.text == "declared")
        figures.append(value._replace(note=title + remark))
    columns = [("Resource", 25), ("Ceiling", 18), ("Basis", 0), ("Policy allows", 15)]
    return Section(_QUESTION, "", [Table(columns, rows)], figures)


def _ceiling(context: Context, limited: Bounded) -> _Ceiling:
    if limited == "wallclock":
        value = context.policy.sandbox.wallclock_seconds
        source = "declared"
        if value is None:
            return _Ceiling(Cell("none declared", "broken"), Cell("none", "muted"))
    else:
        value, source = in_force(context, limited)
    if value is None:
        return _Ceiling(Cell("no ceiling"), Cell("measured", note="no visible cgroup sets one"))
    held = proven(context, limited) == value
    return _Ceiling(Cell(amount(limited, value)), _SOURCES["proven" if held else source])


def _disk(context: Context) -> _Ceiling:
    if declared := context.policy.bounds.outside.disk:
        return _Ceiling(Cell(amount("memory", declared)), _SOURCES["declared"])
    if context.revision == 1:
        raise CannotJudge("the release that made this run did not measure it")
    places = need(context.seen.disks, "the sizes of the writable places").places
    if any(isinstance(one, Gap) for one in completeness(context)):
        raise CannotJudge("not every writable place may have been found")
    if not all(map(disk.has_own_quota, places)):
        return _Ceiling(Cell("no quota shows"), _SIZES)
    return _Ceiling(Cell(amount("memory", sum(disk.sizes_of(places).values()))), _SIZES)
