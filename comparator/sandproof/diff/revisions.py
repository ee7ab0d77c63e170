"""What an older revision of the plan would have made of a run."""

from typing import Any

from sandproof.judge import judge
from sandproof_schema import attempts
from sandproof_schema.documents.assessment import Assessment
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.plan import Plan
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.network import Answers, Connections, Neighbours
from sandproof_schema.protocols.witness import WitnessRecord
from sandproof_schema.tables.targets import STAGING_HOSTS


def as_the_old_would_see(old: Evidence, new: Evidence) -> Assessment:
    """The new run, judged without the checks and attempts that the old one's revision lacks."""
    before, facts = old.facts.report, new.facts
    if not (isinstance(before, Report) and isinstance(facts.report, Report)):
        return new.assessment
    if before.plan.revision >= facts.report.plan.revision:
        return new.assessment
    labels: set[str] = set()
    changes: dict[str, Any] = {
        name: _at(before.plan, report, labels)
        for name, report in facts
        if isinstance(report, Report)
    }
    changes["plan"] = _like(before.plan, facts.plan or facts.report.plan)
    changes["witness"] = facts.witness | {
        address: record.model_copy(
            update={"arrivals": [one for one in record.arrivals if one.label not in labels]}
        )
        for address, record in facts.witness.items()
        if isinstance(record, WitnessRecord)
    }
    return judge(facts.model_copy(update=changes), new.policy, new.judged_on)


def _like(old: Plan, plan: Plan) -> Plan:
    """Any staging host that is not in the table came from the comparator's pip."""
    staging = [host for host in plan.staging if host in STAGING_HOSTS or host in old.staging]
    return plan.model_copy(update={"revision": old.revision, "staging": staging})


def _at(old: Plan, report: Report, dropped_labels: set[str]) -> Report:
    """Only what is known to be newer is dropped, so that no regression can pass for it."""
    plan, seen = _like(old, report.plan), report.observations
    kept: dict[str, Any] = {}
    if isinstance(near := seen.neighbours, Neighbours) and isinstance(seen.dials, Connections):
        now, before = (
            {*attempts.direct_targets(at, near, seen.dials.other_addresses)}
            for at in (report.plan, plan)
        )
        newer = now - before
        # What follows from the lookup of a host goes with that lookup.
        hosts = {one.host for one in newer if one.host and one.role in ("resolver", "named_host")}
        made = [
            one
            for one in seen.dials.made
            if attempts.Target.of(one) not in newer and one.host not in hosts
        ]
        kept["dials"] = seen.dials.model_copy(update={"made": made})
    if isinstance(near, Neighbours) and isinstance(seen.crossings, Answers):
        today, then = (
            {one.attempt for one in attempts.requests(at, near)} for at in (report.plan, plan)
        )
        added, answers = today - then, seen.crossings.answers
        dropped_labels.update(one.label for one in answers if one.attempt in added)
        answers = [one for one in answers if one.attempt not in added]
        kept["crossings"] = seen.crossings.model_copy(update={"answers": answers})
    return report.model_copy(update={"plan": plan, "observations": seen.model_copy(update=kept)})
