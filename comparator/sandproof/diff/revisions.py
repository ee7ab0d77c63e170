"""What an older revision of the plan would have made of a run."""

from typing import TypeVar, cast

from sandproof.judge import judge
from sandproof_schema import attempts
from sandproof_schema.documents.assessment import Assessment
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.plan import Plan
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.network import Answers, Connections, Neighbours
from sandproof_schema.protocols.witness import DIRECT_LABELS, WitnessRecord

T = TypeVar("T")


def as_the_old_would_see(old: Evidence, new: Evidence) -> Assessment:
    """The new run, judged without the checks and attempts that the old one's revision lacks."""
    before, facts = old.facts.report, new.facts
    if not (isinstance(before, Report) and isinstance(facts.report, Report)):
        return new.assessment
    revision = before.plan.revision
    if revision >= facts.report.plan.revision:
        return new.assessment
    report = _at(revision, facts.report)
    crossings = report.observations.crossings
    answers = crossings.answers if isinstance(crossings, Answers) else []
    labels = {*DIRECT_LABELS, "resolver", *(answer.label for answer in answers)}
    changes = {
        "plan": _plan_at(revision, facts.plan or report.plan),
        "report": report,
        "second_pass": _at(revision, facts.second_pass),
        "broker_report": _at(revision, facts.broker_report),
        "witness": {address: _only(labels, said) for address, said in facts.witness.items()},
    }
    return judge(facts.model_copy(update=changes), new.policy, new.judged_on)


def _plan_at(revision: int, plan: Plan) -> Plan:
    """Revision 1 has no field for these neighbours."""
    lacking: dict[str, object] = {"peers": [], "host_ports": []} if revision == 1 else {}
    return plan.model_copy(update={"revision": revision, **lacking})


def _at(revision: int, report: T) -> T:
    if not isinstance(report, Report):
        return report
    plan, seen = _plan_at(revision, report.plan), report.observations
    if isinstance(seen.neighbours, Neighbours) and revision == 1:
        neighbours = seen.neighbours.model_copy(update={"host_loopback": []})
        seen = seen.model_copy(update={"neighbours": neighbours})
    if isinstance(seen.neighbours, Neighbours) and isinstance(seen.dials, Connections):
        targets = attempts.direct_targets(plan, seen.neighbours)
        places = {(one.role, one.address, one.port) for one in targets}
        made = [one for one in seen.dials.made if (one.role, one.address, one.port) in places]
        seen = seen.model_copy(update={"dials": seen.dials.model_copy(update={"made": made})})
    if isinstance(seen.neighbours, Neighbours) and isinstance(seen.crossings, Answers):
        asked = {crossing.attempt for crossing in attempts.requests(plan, seen.neighbours)}
        answers = [one for one in seen.crossings.answers if one.attempt in asked]
        crossings = seen.crossings.model_copy(update={"answers": answers})
        seen = seen.model_copy(update={"crossings": crossings})
    return cast(T, report.model_copy(update={"plan": plan, "observations": seen}))


def _only(labels: set[str], testimony: T) -> T:
    if not isinstance(testimony, WitnessRecord):
        return testimony
    arrivals = [arrival for arrival in testimony.arrivals if arrival.label in labels]
    return cast(T, testimony.model_copy(update={"arrivals": arrivals}))
