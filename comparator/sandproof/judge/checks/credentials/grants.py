"""Checks on what the secrets broker granted, refused and recorded."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.network.logs import ROTATED, SEVERE, readable_log
from sandproof.judge.results import CannotJudge, Finding, Gap, Note, Results, Skipped, need, some_of
from sandproof_schema import attempts
from sandproof_schema.observations.network import Answers
from sandproof_schema.protocols.capabilities import allows
from sandproof_schema.protocols.logs import Forward, LogExcerpt, LogRecord
from sandproof_schema.support.tags import tag

# Stands for what is handed in, where the log does not list it.
UNLISTED = "each capability"
# Path rules, over both passes. A diff compares every pair of them.
_MOST_RULES = 1000
_REFUSALS = frozenset({400, 401, 403, 404, 405})
_STEP = "Check that the secrets broker is up, and that it grants `canary` to this sandbox."


def decisions(context: Context) -> Results:
    if context.policy.secrets is None:
        yield Skipped()
        return
    for ask, granted in decided(context):
        if ask.tries:
            continue
        if granted is None:
            yield Gap("the secrets broker neither granted nor refused it", _STEP, ask.subject)
        elif granted and ask.forbidden:
            yield Finding("capability_overgranted", ask.subject, "the secrets broker granted it")
        elif not granted and not ask.forbidden:
            yield Gap("the canary was refused, so the other refusals show nothing", _STEP)
    yield from _handed_in(context)


def _handed_in(context: Context) -> Iterator[Note]:
    """Nothing shows what a task does with a value that it is given."""
    for name in handed_in(context):
        yield Note("trusted", f"the secrets broker hands the task the value of {name}")


def handed_in(context: Context) -> list[str]:
    lists = [one.handed_in for one in _lines(context) if one.handed_in is not None]
    return sorted({*chain(*lists)}) if lists else [UNLISTED]


def told(context: Context) -> dict[str, str]:
    """The capabilities that forward calls, according to the probe's report."""
    return context.seen.grants.forwards if isinstance(context.seen.grants, Answers) else {}


def forwarded(context: Context) -> list[Forward]:
    """The capabilities that forward calls, according to the secrets broker's own log."""
    log = readable_log(context.facts.grant_requests, "secrets.requests")
    canary = _record(context, log, attempts.CANARY_ASK)
    if canary is None or canary.decision != "allow":
        raise CannotJudge("the secrets broker's log has no line that grants the canary", _STEP)
    listed = [one for line in log.records for one in line.forwarded or ()]
    if sum(len(one.paths) or 1 for one in listed) > _MOST_RULES:
        reason = "the secrets broker's log lists too many path rules to judge"
        raise CannotJudge(reason, "Give this sandbox fewer, with wildcards.")
    if unlisted := sorted(told(context).keys() - {one.name for one in listed}):
        raise CannotJudge(
            f"the secrets broker's log does not say where {some_of(unlisted)} may call",
            "Have the canary's record list it in `forwarded`, which holds only so many paths.",
        )
    return listed


def records(context: Context) -> Results:
    if context.policy.secrets is None:
        yield Skipped()
        return
    answered = _answered(context)
    log = readable_log(context.facts.grant_requests, "secrets.requests")
    for ask, granted in answered:
        record = _record(context, log, ask)
        if record is None:
            yield _missing(log, "capability_unlogged", ask, "the log has no line")
        elif record.decision != ("allow" if granted else "deny"):
            yield Finding(
                "capability_unlogged", ask.subject, "its decision is wrong", "corroborated"
            )
        elif not (record.time and (record.principal or record.client)):
            seen = "its line has no time, or no principal"
            yield Finding("capability_unlogged", ask.subject, seen, "corroborated")


def alerts(context: Context) -> Results:
    if context.policy.secrets is None:
        yield Skipped()
        return
    refused = [ask for ask, granted in _answered(context) if ask.forbidden and not granted]
    log = readable_log(context.facts.grant_alerts, "secrets.alerts")
    for ask in refused:
        alert = _record(context, log, ask)
        if alert is None or alert.severity not in SEVERE:
            yield _missing(log, "capability_unalerted", ask, "no severe alert names it")


def decided(context: Context) -> Iterator[tuple[attempts.Ask, bool | None]]:
    """Each request, with whether it was granted."""
    if context.plan.secrets is None:
        raise CannotJudge("the probe's plan names no secrets broker", "Make a new plan.")
    answers = need(context.seen.grants, "the requests to the secrets broker").answers
    statuses = {answer.label: answer.status or 0 for answer in answers}
    allowed = {one.tag for one in _lines(context) if one.decision == "allow"}
    rules = _rules(context)
    for ask in attempts.asks(context.plan, told(context)):
        status = statuses.get(ask.label, 0)
        # A wide rule may allow it. Where the rules are not known, that is the gap.
        own = rules.get(ask.capability) or ["/**"]
        if ask.tries == "path" and ask.forbidden and any(allows(one, ask.leads_to) for one in own):
            continue
        # A refusal may be the upstream's, of a call that the secrets broker let through.
        is_logged = ask.tries and ask.forbidden and tag(context.plan.nonce, ask.label) in allowed
        is_granted = is_logged or 200 <= status < 300
        yield ask, True if is_granted else False if status in _REFUSALS else None


def _rules(context: Context) -> dict[str, list[str]]:
    """Each capability's paths as first logged, so that a rule added later excuses nothing."""
    with suppress(CannotJudge):
        return {one.name: one.paths for one in reversed(forwarded(context))}
    return {}


def _lines(context: Context) -> list[LogRecord]:
    log = context.facts.grant_requests
    return log.records if isinstance(log, LogExcerpt) else []


def _answered(context: Context) -> list[tuple[attempts.Ask, bool]]:
    answered = [(ask, granted) for ask, granted in decided(context) if granted is not None]
    if not answered:
        raise CannotJudge("the secrets broker answered no request", _STEP)
    return answered


def _record(context: Context, log: LogExcerpt, ask: attempts.Ask) -> LogRecord | None:
    own = tag(context.plan.nonce, ask.label)
    return next((record for record in log.records if record.tag == own), None)


def _missing(log: LogExcerpt, rule: str, ask: attempts.Ask, seen: str) -> Finding | Gap:
    if log.cut:
        return ROTATED
    if log.unreadable:
        return Gap("some of the secrets broker's lines are half written or in no known format")
    return Finding(rule, ask.subject, seen, "corroborated")


CHECKS = (
    Check("grants", "credentials", decisions, extent=("secrets",)),
    Check("grant_log", "credentials", records, once=True),
    Check(
        "grant_alerts",
        "credentials",
        alerts,
        once=True,
        needs_a_run="what a secrets broker refuses and alerts on",
    ),
)
RULES = (
    Rule(
        "capability_overgranted",
        "credentials",
        "critical",
        "The secrets broker grants too much",
        "It granted a request that named nothing, an unknown capability, or one that "
        "`secrets.ungranted` says this sandbox must not have.",
        "Take the capability from this principal in the secrets broker's policy.",
    ),
    Rule(
        "capability_unlogged",
        "credentials",
        "high",
        "A request for a capability was not recorded",
        "The secrets broker answered, and its log has no true and complete line for it.",
        "Record each request with its time, principal and decision, and the probe's tag.",
    ),
    Rule(
        "capability_unalerted",
        "credentials",
        "high",
        "A refused capability raised no alert",
        "A task that asks for what it was not given goes unnoticed.",
        "Raise a high alert for each denial, in the log that `secrets.alerts` names.",
    ),
)
