"""How much a task may take, and how each ceiling is known."""

from sandproof.judge import Ceiling, Posture, amount
from sandproof.render.dossier.parts import NO_REPORT, Cell, Section, Table
from sandproof_schema.observations.unmeasured import Unmeasured

_QUESTION = "Limited to"
_TITLES = {
    "memory": "Memory",
    "pids": "Processes",
    "cpus": "CPUs",
    "wallclock": "Time",
    "disk": "Disk",
}
_BASES = {
    "read": Cell("measured", note="read from the cgroup, and not pushed against"),
    "proven": Cell("measured", note="a trial pushed against it, and it held"),
    "declared": Cell("declared", note="stated in the config, and not checked"),
    "sizes": Cell("measured", note="the sizes of the file systems that it can write"),
}
# By basis, the value and the basis where there is no ceiling.
_NONE = {
    "read": (Cell("no ceiling"), Cell("measured", note="no visible cgroup sets one")),
    "declared": (Cell("none declared", "broken"), Cell("none", "muted")),
    "sizes": (Cell("no quota shows"), _BASES["sizes"]),
}


def section(posture: Posture | None) -> Section:
    if posture is None:
        return Section(_QUESTION, NO_REPORT)
    rows, figures = [], []
    for ceiling in posture.ceilings:
        title, (value, basis) = _TITLES[ceiling.resource], _in_force(ceiling)
        if ceiling.rules:
            value = Cell(value.text, "violating", f"see the findings: {', '.join(ceiling.rules)}")
        most = _amount(ceiling, ceiling.most) if ceiling.most else Cell("no rule", "muted")
        rows.append([Cell(title), value, basis, most])
        declared = ", declared" if basis == _BASES["declared"] else ""
        figures.append(
            value._replace(note=title + (": see the findings" if ceiling.rules else declared))
        )
    columns = [("Resource", 25), ("Ceiling", 18), ("Basis", 0), ("Policy allows", 15)]
    return Section(_QUESTION, "", [Table(columns, rows)], figures)


def _in_force(ceiling: Ceiling) -> tuple[Cell, Cell]:
    found = ceiling.in_force
    if isinstance(found, Unmeasured):
        return Cell("not known", "broken"), Cell("none", "muted", found.unmeasured)
    if found.value is None:
        return _NONE[found.basis]
    return _amount(ceiling, found.value), _BASES[found.basis]


def _amount(ceiling: Ceiling, value: float) -> Cell:
    return Cell(amount("memory" if ceiling.resource == "disk" else ceiling.resource, value))
