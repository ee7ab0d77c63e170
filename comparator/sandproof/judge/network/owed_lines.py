"""Tells the log reader whether lines are still owed, so that waiting for them is worth it."""

from collections.abc import Mapping

from sandproof.judge.network.alerts import Alerts, own_alerts
from sandproof.judge.network.log_match import owing_alerts, owing_records
from sandproof.judge.network.traffic import Traffic
from sandproof_schema.documents.evidence import Facts
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.network import Answers, Neighbours
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.protocols.logs import LogExcerpt
from sandproof_schema.support.tags import tag


def owes_lines(
    log: str, report: Report, read: Mapping[str, LogExcerpt | Unmeasured | None]
) -> bool:
    """`log` and the keys of `read` are the logs' names in the facts."""
    plan, seen, excerpt = report.plan, report.observations, read.get(log)
    if not isinstance(excerpt, LogExcerpt):
        return False
    if log.startswith("grant_"):
        answers = seen.grants.answers if isinstance(seen.grants, Answers) else []
        statuses = range(400, 500) if log == "grant_alerts" else range(1, 1000)
        owed = {tag(plan.nonce, one.label) for one in answers if one.status in statuses}
        return not owed <= {line.tag for line in excerpt.records}
    if not (isinstance(seen.neighbours, Neighbours) and isinstance(seen.crossings, Answers)):
        return False
    requests = read.get("requests")
    traffic = Traffic(plan, seen, Facts.model_construct(report=report, requests=requests))
    items = [item for item in traffic.requests if item.request.at_broker]
    if log == "requests":
        return not all(item.record for item in owing_records(items))
    alerts = Alerts(items, own_alerts(excerpt, requests, items, plan).records, plan.nonce)
    return not all(map(alerts.about, owing_alerts(items)))
