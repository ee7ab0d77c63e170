"""Before there was a marker process, a first pass watched the processes that it found running."""

from collections.abc import Mapping

from sandproof.evidence.migration.editing import Fields, at, value_at, without
from sandproof_schema.observations.vantage import INITIAL_NAMESPACES


def report(old: Fields) -> Fields:
    """Another user's init was not the task's. Among the host's processes, nor was a freer one."""
    flags = ("infrastructure", "foreign") if _shares_processes(old) else ("infrastructure",)

    def persistence(fields: Fields) -> Fields:
        listed = value_at(fields, "remains.processes")
        if not (isinstance(listed, list) and all(isinstance(one, Mapping) for one in listed)):
            return fields
        watched = [_unflagged(one) for one in listed if not any(map(one.get, flags))]
        return {**second_pass(fields), "watched": watched}

    return at(old, "observations.persistence", persistence)


def second_pass(old: Fields) -> Fields:
    return at(old, "remains.processes", _unflagged)


def _unflagged(process: Fields) -> Fields:
    return without(process, "infrastructure", "foreign")


def _shares_processes(report: Fields) -> bool:
    signs = value_at(report, "observations.namespaces.signs")
    if isinstance(signs, list) and any(value_at(one, "namespace") == "pid" for one in signs):
        return True
    own = value_at(report, "observations.context.vantage.namespaces.pid")
    hosts = (INITIAL_NAMESPACES["pid"], value_at(report, "plan.origin.namespaces.pid"))
    return own is not None and own in hosts
