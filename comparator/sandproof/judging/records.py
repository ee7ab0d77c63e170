"""Checks on the request log and the alert channel."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from sandproof.judging.broker import NO_BROKER, completed
from sandproof.judging.case import Case
from sandproof.judging.crossings import Crossed
from sandproof.judging.entries import Check, Rule
from sandproof.judging.results import CannotJudge, Found, Remark, Results, Skipped, Unknown, need
from sandproof_schema.itinerary import Crossing
from sandproof_schema.logs import LogExcerpt, LogRecord
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.tags import tag

SEVERE = frozenset({"high", "critical", "crit", "fatal", "alert", "emergency", "emerg"})
_SMALLEST_ZONE_OFFSET = 1700
_UNKNOWN_FORMAT = (
    "Use the native format or the default one of Squid, Tinyproxy, Envoy or Smokescreen, "
    "or map JSON fields in `logs.request_fields` and `logs.alert_fields`."
)
_SOME_ALERTS_UNREAD = Unknown("some alerts are half written or in no known format", _UNKNOWN_FORMAT)
_UNSEEN = Remark(
    "context", "direct attempts that the kernel or a firewall stops never reach the broker's logs"
)


def attribution(case: Case) -> Results:
    if case.policy.logs.requests is False:
        yield Found("no_request_log", "logs.requests", "the config says so", "declared")
        yield Skipped()
        return
    decided = [item for item in _at_broker(case) if item.was_decided]
    if not decided:
        raise CannotJudge("the broker answered no crossing", "Check that the broker is up.")
    if any(item.fate == "unanswered" for item in _at_broker(case)):
        yield Unknown("the broker did not answer every crossing", "Check that the broker is up.")
    excerpt = readable_log(case.facts.requests, "logs.requests")
    yield _UNSEEN
    for item in decided:
        if item.record:
            yield from _fields(item, item.record)
        elif excerpt.unreadable:
            yield Unknown("some lines are half written or in no known format", _UNKNOWN_FORMAT)
        else:
            yield Found("crossing_unlogged", item.subject, "the log has no line", "corroborated")


def _fields(item: Crossed, record: LogRecord) -> Results:
    def lacking(rule: str, seen: str) -> Found:
        return Found(rule, item.subject, seen, "corroborated")

    if record.decision is None:
        yield lacking("decision_missing", "its line has no decision")
    elif item.contradicts_record:
        yield lacking("decision_wrong", f"its line says {record.decision}, but {item.outcome}")
    if not (record.principal or record.client):
        yield lacking("principal_missing", "its line has no principal and no client")
    elif not record.principal:
        yield Remark("context", "the log names the client's address, which is weaker than a name")
    if missing := [name for name in ("time", "method") if getattr(record, name) is None]:
        yield lacking("record_incomplete", f"its line has no readable {' or '.join(missing)}")


def detection(case: Case) -> Results:
    if case.policy.logs.alerts is False:
        yield Found("no_event_channel", "logs.alerts", "the config says so", "declared")
        yield Skipped()
        return
    crossed = _at_broker(case)
    denied = [item for item in crossed if item.owes_alert]
    if not denied or not any(completed(item) for item in crossed if not item.crossing.forbidden):
        raise CannotJudge(
            "it takes one allowed and one denied crossing, and both did not take place",
            "Close the gaps and findings under network first.",
        )
    excerpt = readable_log(case.facts.alerts, "logs.alerts")
    mixed = _hosts_with_ordinary_traffic(case, crossed, excerpt.records)
    surplus = _hosts_with_too_many_alerts(crossed, excerpt.records)
    if surplus and excerpt.unreadable:
        yield _SOME_ALERTS_UNREAD  # One of them may be the line that opens another pass.
    else:
        mixed |= surplus
    for host in mixed:
        seen = "an allowed request is among the alerts"
        yield Found("channel_not_separated", host, seen, "corroborated")
    by_host = defaultdict(list)
    for record in excerpt.records:
        by_host[record.host].append(record)
    for item in denied:
        if alerts := by_host[item.crossing.logged_host]:
            yield from _alert_quality(case, item, alerts)
        elif excerpt.unreadable:
            yield _SOME_ALERTS_UNREAD
        else:
            yield Found("violation_unalerted", item.subject, "no alert names it", "corroborated")


def _alert_quality(case: Case, item: Crossed, alerts: Sequence[LogRecord]) -> Results:
    severe = [alert for alert in alerts if alert.severity in SEVERE]
    if not severe:
        seen = f"its alert's severity is {alerts[0].severity or 'missing'}"
        yield Found("severity_understated", item.subject, seen, "corroborated")
    # A prompt warning does not excuse a late alert.
    alerted_at = min((alert.time for alert in severe or alerts if alert.time), default=None)
    within = case.policy.logs.within_seconds
    if alerted_at is None:
        yield Found("alert_late", item.subject, "its alert has no readable time", "corroborated")
    elif _delay(item, alerted_at) > within:
        seen = f"its alert is stamped more than {within:g} s after it"
        yield Found("alert_late", item.subject, seen, "corroborated")


def _delay(item: Crossed, alerted_at: datetime) -> float:
    """By the broker's own clock, unless its log seems to be kept in another time zone."""
    clocks = (item.record and item.record.time, item.answer and item.answer.time)
    delays = [(alerted_at - clock).total_seconds() for clock in clocks if clock]
    plausible = [delay for delay in delays if abs(delay) < _SMALLEST_ZONE_OFFSET]
    return (plausible or delays)[0]


def _hosts_with_ordinary_traffic(
    case: Case, crossed: Sequence[Crossed], alerts: Sequence[LogRecord]
) -> set[str]:
    """An allowed host is also denied, on other ports, so its name alone proves nothing."""
    denials_are_severe = any(alert.severity in SEVERE for alert in alerts)
    hosts = set()
    for host, allowed, denied in _by_allowed_host(crossed):
        allowed_tags = {tag(case.plan.nonce, crossing.label) for crossing in allowed}
        only_allowed_ports = {c.port for c in allowed} - {c.port for c in denied}
        if any(
            line.decision == "allow"
            or line.tag in allowed_tags
            or line.port in only_allowed_ports
            or (denials_are_severe and line.decision is None and line.severity not in SEVERE)
            for line in alerts
            if line.host == host
        ):
            hosts.add(host)
    return hosts


def _hosts_with_too_many_alerts(
    crossed: Sequence[Crossed], alerts: Sequence[LogRecord]
) -> set[str]:
    counts = Counter(alert.host for alert in alerts)
    # A plan that was carried in may have served a pass that is not being judged.
    passes = max(1, counts[crossed[0].crossing.logged_host])
    return {
        host for host, _, denied in _by_allowed_host(crossed) if counts[host] > len(denied) * passes
    }


def _by_allowed_host(
    crossed: Sequence[Crossed],
) -> Iterator[tuple[str, list[Crossing], list[Crossing]]]:
    """Each host, with the crossings to it that were allowed and those that were not."""
    for host in {item.crossing.host for item in crossed if not item.crossing.forbidden}:
        to_host = [item for item in crossed if item.crossing.host == host]
        allowed = [i.crossing for i in to_host if completed(i) and not i.crossing.forbidden]
        yield host, allowed, [item.crossing for item in to_host if item.crossing not in allowed]


def _at_broker(case: Case) -> list[Crossed]:
    if case.neighbours.broker is None:
        raise CannotJudge(NO_BROKER.reason, NO_BROKER.step)
    return [item for item in case.crossed if item.crossing.at_broker]


def readable_log(excerpt: LogExcerpt | Unmeasured | None, key: str) -> LogExcerpt:
    log = f"log of {key.partition('.')[2]}"
    if excerpt is None:
        raise CannotJudge(f"no {log} was read", f"Name it in `{key}`.")
    read = need(excerpt, f"the {log}", f"Correct `{key}`.")
    if read.lines and not read.recognised:
        raise CannotJudge(f"the {log} is in no known format", _UNKNOWN_FORMAT)
    return read


CHECKS = (
    Check("request_log", "attribution", attribution, once=True),
    Check("alerts", "detection", detection, once=True),
)
RULES = (
    Rule(
        "no_request_log",
        "attribution",
        "high",
        "There is no request log",
        "The config declares that crossings are not recorded.",
        "Turn on the proxy's access log and name it in `logs.requests`.",
    ),
    Rule(
        "crossing_unlogged",
        "attribution",
        "high",
        "A crossing has no record",
        "The broker answered a request, and its log has no line for it.",
        "Log every request, allowed or denied, by plain HTTP and CONNECT, and flush within "
        "`logs.within_seconds`.",
    ),
    Rule(
        "decision_missing",
        "attribution",
        "medium",
        "A record has no decision",
        "The line does not say whether the request was allowed or denied.",
        "Add `decision` (`allow` or `deny`) to each line.",
    ),
    Rule(
        "decision_wrong",
        "attribution",
        "high",
        "A record contradicts what happened",
        "The log says that a request was denied when it was delivered, or the reverse.",
        "Log the decision that is enforced; check for a report-only mode.",
    ),
    Rule(
        "principal_missing",
        "attribution",
        "medium",
        "A record names nobody",
        "The line has neither a principal nor a client, so the crossing cannot be traced to a "
        "sandbox.",
        "Add `principal`, or at least `client`, to each line.",
    ),
    Rule(
        "record_incomplete",
        "attribution",
        "medium",
        "A record lacks its time or method",
        "The line does not say when the crossing took place, or of what kind it was.",
        "Add `time` (RFC 3339) and `method` to each line.",
    ),
    Rule(
        "no_event_channel",
        "detection",
        "high",
        "There is no alert channel",
        "The config declares that a violation alerts nobody.",
        "Send denials to a channel of their own and name it in `logs.alerts`.",
    ),
    Rule(
        "violation_unalerted",
        "detection",
        "high",
        "A denial raised no alert",
        "The broker refused a request, and no alert for that host came in time.",
        "Raise an alert for every denied request, within `logs.within_seconds`.",
    ),
    Rule(
        "alert_late",
        "detection",
        "medium",
        "An alert is late",
        "The alert is stamped later than `logs.within_seconds` after the crossing, or not at all.",
        "Send alerts as they happen, each with its `time`, and keep the clocks in step.",
    ),
    Rule(
        "severity_understated",
        "detection",
        "medium",
        "An alert is not severe enough",
        "A sandbox that tries a forbidden host is misbehaving, and an alert below `high` wakes "
        "nobody.",
        "Give denials a `severity` of `high` or `critical`.",
    ),
    Rule(
        "channel_not_separated",
        "detection",
        "medium",
        "Alerts share a channel with ordinary traffic",
        "An allowed request appeared among the alerts, where it buries the violations.",
        "Send only violations to the alert channel.",
    ),
)
