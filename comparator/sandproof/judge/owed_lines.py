"""Tells the log reader whether lines are still owed, so that waiting for them is worth it."""

from collections.abc import Mapping

from sandproof.judge.analysis.alerts import Alerts
from sandproof.judge.analysis.crossings import crossed, tried
from sandproof.judge.analysis.logs import was_read_early
from sandproof.judge.analysis.records import MIXED_NAMES, owing_alerts, owing_records
from sandproof.judge.network.shared_alerts import tied_alerts
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.network import Answers, Neighbours
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.protocols.logs import LogExcerpt
from sandproof_schema.support.tags import tag

__all__ = ["owes_lines", "was_read_early"]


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
    requests = one if isinstance(one := read.get("requests"), LogExcerpt) else None
    pairs = tried(plan, seen.neighbours, seen.crossings.answers)
    items = crossed(pairs, requests.records if requests else [], plan.nonce)
    items = [item for item in items if item.crossing.at_broker]
    if log == "requests":
        return not all(item.record for item in owing_records(items))
    denied, sent = owing_alerts(items), [item.crossing for item in items]
    plain = [item.crossing for item in denied if item.attempt.purpose not in MIXED_NAMES]
    alerts = tied_alerts(excerpt, requests, plan.nonce, sent, plain, plan.egress == "filter")
    return not all(map(Alerts(items, alerts.records, plan.nonce).about, denied))
