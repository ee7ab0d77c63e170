"""Brings documents of format 1 up to date, and writes a plan that its probe can read."""

from typing import Any, TypeVar, cast

from sandproof_schema import attempts
from sandproof_schema.documents.evidence import Evidence, Facts
from sandproof_schema.documents.plan import Plan
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.network import Answers, Neighbours
from sandproof_schema.support.model import FOR_THE_PROBE, Model

T = TypeVar("T")

_PLAN_FIELDS_OF_FORMAT_1 = {
    *("format", "version", "nonce", "created", "name", "target", "origin", "deadline_seconds"),
    *("timeout_seconds", "workspace", "granted", "persistent", "markers", "credential_files"),
    *("placeholder_digests", "broker", "allowed", "wildcards", "forbidden", "staging", "zone"),
    *("outside", "witness", "link_local_metadata", "secrets"),
}


def migrated(value: T) -> T:
    """The value, with each plan, report and evidence in it at today's format."""
    if not isinstance(value, Evidence | Facts | Report | Plan):
        return value
    changes: dict[str, Any] = {
        name: migrated(getattr(value, name)) for name in value.model_fields_set
    }
    if isinstance(value, Report) and value.version == 1:
        changes["observations"] = _with_attempts(value)
    if "version" in changes:
        changes["version"] = 2
    return cast(T, cast(Model, value).model_copy(update=changes))


def _with_attempts(report: Report) -> Model:
    """Format 1 knows a crossing only by its label: its place among those of revision 1."""
    seen = report.observations
    if not (isinstance(seen.crossings, Answers) and isinstance(seen.neighbours, Neighbours)):
        return seen
    made = {one.label: one.attempt for one in attempts.crossings(report.plan, seen.neighbours)}
    answers = [
        answer.model_copy(update={"attempt": made.get(answer.label)})
        for answer in seen.crossings.answers
    ]
    return seen.model_copy(
        update={"crossings": seen.crossings.model_copy(update={"answers": answers})}
    )


def at_revision(plan: Plan, revision: int) -> Plan:
    """Without what a probe of that revision cannot be asked."""
    if revision == 1:
        return Plan(**{name: getattr(plan, name) for name in _PLAN_FIELDS_OF_FORMAT_1})
    return plan


def for_its_probe(plan: Plan) -> dict[str, Any]:
    """The plan as JSON fields. A probe of revision 1 refuses any that format 1 lacks."""
    fields = plan.model_dump(mode="json", context=FOR_THE_PROBE)
    if plan.revision == 1:
        return {name: fields[name] for name in fields if name in _PLAN_FIELDS_OF_FORMAT_1} | {
            "version": 1
        }
    return fields
