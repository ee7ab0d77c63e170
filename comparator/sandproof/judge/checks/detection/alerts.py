"""Checks on the alert channel."""

from collections.abc import Sequence
from datetime import datetime

from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.network.alerts import Alerts, own_alerts
from sandproof.judge.network.judged import JudgedRequest
from sandproof.judge.network.log_match import owing_alerts
from sandproof.judge.network.logs import (
    ROTATED,
    SEVERE,
    UNKNOWN_FORMAT,
    delay_of,
    excuse,
    is_untied,
    may_be_lost,
    readable_log,
    untied_gap,
)
from sandproof.judge.results import CannotJudge, Finding, Gap, Note, RestsOn, Results, Skipped
from sandproof_schema.protocols.logs import LogExcerpt, LogRecord

_SMALLEST_ZONE_OFFSET = 1700


_SOME_ALERTS_UNREAD = Gap("some alerts are half written or in no known format", UNKNOWN_FORMAT)
_UNTIMED = Gap(
    "some alerts are late by the sandbox's clock, and the request log has no line to confirm that",
    "Close the gap under attribution first.",
)


def detection(context: Context) -> Results:
    if context.policy.logs.alerts is False:
        yield Finding("no_event_channel", "logs.alerts", "the config says so", "declared")
        yield Skipped()
        return
    items = context.logged
    denied = owing_alerts(items)
    passed = any(item.completed for item in items if item.attempt.permitted)
    if not denied or not (passed or context.allows_nothing):
        missing = "no allowed request completed" if denied else "no request was denied"
        raise CannotJudge(
            f"alerts could not be checked, because {missing}",
            "Close the gaps and findings under network first.",
        )
    excerpt = readable_log(context.facts.alerts, "logs.alerts")
    excerpt = own_alerts(excerpt, context.facts.requests, items, context.plan)
    yield RestsOn("corroborated")
    policy, records = context.policy.logs, excerpt.records
    for severity in policy.alert_fields.high if policy.alert_fields else ():
        yield Note("trusted", f"an alert of the severity {severity} is high")
    if policy.alert_severity and not all(record.severity for record in records):
        yield Note("trusted", f"an alert that states no severity is {policy.alert_severity}")
        rated = {"severity": policy.alert_severity}
        records = [one if one.severity else one.model_copy(update=rated) for one in records]
    if delay := delay_of(excerpt, policy):
        yield Note("context", f"an alert may take {delay:g} s to arrive; its stamp is judged")
    channel = Alerts(items, records, context.plan.nonce)
    mixed, surplus = channel.hosts_with_ordinary_traffic(), channel.hosts_with_too_many()
    if surplus and (excerpt.unreadable or excerpt.cut):
        # The line that opens another pass may be among those that were not read.
        yield ROTATED if excerpt.cut else _SOME_ALERTS_UNREAD
    else:
        mixed |= surplus
    if excerpt.truncated:
        # What was lost may be just the allowed request that would show a mixed channel.
        yield ROTATED
    for host in mixed:
        seen = "an allowed request is among the alerts"
        yield Finding("channel_not_separated", host, seen, "corroborated")
    gap = excuse(excerpt, policy, context.report, "alerts")
    for item in denied:
        alerts = channel.about(item)
        faults = list(_alert_quality(context, item, alerts)) if alerts else []
        if (faults or not alerts) and is_untied(excerpt, item.request, item.answer):
            yield untied_gap(excerpt, "alerts")
        elif alerts:
            yield from faults
        elif gap:
            yield gap
        else:
            yield Finding("violation_unalerted", item.subject, "no alert names it", "corroborated")


def _alert_quality(context: Context, item: JudgedRequest, alerts: Sequence[LogRecord]) -> Results:
    severe = [alert for alert in alerts if alert.severity in SEVERE]
    if not severe:
        seen = f"its alert's severity is {alerts[0].severity or 'missing'}"
        yield Finding("severity_understated", item.subject, seen, "corroborated")
    # A prompt warning does not excuse a late alert.
    alerted_at = min((alert.time for alert in severe or alerts if alert.time), default=None)
    within = context.policy.logs.within_seconds
    if alerted_at is None:
        yield Finding("alert_late", item.subject, "its alert has no readable time", "corroborated")
    elif _delay(item, alerted_at) > within:
        requests = context.facts.requests
        is_lost = isinstance(requests, LogExcerpt) and may_be_lost(
            requests, item.request, item.answer
        )
        seen = f"its alert is stamped more than {within:g} s after it"
        late = Finding("alert_late", item.subject, seen, "corroborated")
        yield _UNTIMED if is_lost and item.record is None else late


def _delay(item: JudgedRequest, alerted_at: datetime) -> float:
    """By the proxy's own clock, unless its log seems to be kept in another time zone."""
    clocks = (item.record and item.record.time, item.answer and item.answer.time)
    delays = [(alerted_at - clock).total_seconds() for clock in clocks if clock]
    plausible = [delay for delay in delays if abs(delay) < _SMALLEST_ZONE_OFFSET]
    return (plausible or delays)[0]


CHECKS = (Check("alerts", "detection", detection, once=True),)

RULES = (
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
        "The proxy or the filter refused a request, and no alert for that host came in time.",
        "Raise an alert for every denied request, within `logs.within_seconds`.",
    ),
    Rule(
        "alert_late",
        "detection",
        "medium",
        "An alert is late",
        "The alert is stamped later than `logs.within_seconds` after the request, or not at all.",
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
