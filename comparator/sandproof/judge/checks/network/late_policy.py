"""Checks that the way out is closed from the first moment after a reset."""

from collections.abc import Iterator
from typing import NamedTuple

from sandproof.judge.checks.network import unsettled
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.network.judged import JudgedConnection
from sandproof.judge.results import CannotJudge, Finding, Gap, Note, Results, Skipped, need
from sandproof_schema.attempts import Target
from sandproof_schema.documents.assessment import Basis
from sandproof_schema.documents.evidence import Facts
from sandproof_schema.documents.policy import Policy
from sandproof_schema.documents.report import Report, Revisit
from sandproof_schema.observations.later_look import LaterLook
from sandproof_schema.observations.network import Connection
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.protocols.wire import transport_of
from sandproof_schema.protocols.witness import DIRECT_LABELS, EARLY_LABEL


class _Opening(NamedTuple):
    """A way out that the first pass did not have."""

    subject: str
    how: str
    basis: Basis
    # Whether it was open at the last later look. False if no later look was made.
    is_still_open: bool


def after_the_reset(context: Context) -> Results:
    """An attempt with the same outcome as in the first pass is left to that pass's checks."""
    yield from (_finding(context, one) for one in _arrivals(context))
    if not isinstance(context.facts.second_pass, Revisit):
        yield Skipped()
        yield Note("untried", "the first moment after a reset, which only a run with one sees")
        return
    changed = _changed(context)
    yield from (_finding(context, one) for one in _replies(context, changed))
    yield from unsettled.of_connections(context, changed, "just after the reset, ")
    if isinstance(look := context.facts.later_look, Unmeasured):
        yield Gap(
            f"the sandbox may still be open, since a second look failed: {look.unmeasured}",
            "Check that the firewall is back before any task runs.",
        )


def may_be_left_open(facts: Facts, report: Report, policy: Policy) -> bool:
    """Whether the reset opened a way out that no look has shown to be closed again."""
    context = Context(facts, report, policy, configured=True)
    try:
        openings = [*_arrivals(context), *_replies(context, _changed(context))]
    except CannotJudge:
        return False
    return any(one.is_still_open or facts.later_look is None for one in openings)


def _finding(context: Context, one: _Opening) -> Finding:
    if one.is_still_open:
        seen = (
            f"{one.how} after the reset, though not before it, and still did at the last look. "
            "The firewall has not come back: the sandbox is now open"
        )
        return Finding("open_after_reset", one.subject, seen, one.basis)
    was_closed = isinstance(context.facts.later_look, LaterLook)
    seen = f"{one.how} just after the reset, and not before it" + (
        " or later" if was_closed else ""
    )
    return Finding("late_policy", one.subject, seen, one.basis)


def _changed(context: Context) -> list[JudgedConnection]:
    second, traffic = context.facts.second_pass, context.traffic
    if not isinstance(second, Revisit):
        return []
    early = traffic.after_the_reset(need(second.early, "the attempts after the reset"))
    usual = {item.target: item for item in traffic.connections}
    return [item for item in early if not _is_as_usual(item, usual.get(item.target))]


def _replies(context: Context, changed: list[JudgedConnection]) -> Iterator[_Opening]:
    look = context.facts.later_look
    first = {item.target: item.made for item in context.traffic.connections}
    for item in changed:
        # What arrived at the witness is told by its record, since no reply need come back.
        if item.reached and item.signals.witness != "reached":
            before = first.get(item.target)
            is_open = isinstance(look, LaterLook) and _still_answers(item.target, before, look)
            yield _Opening(item.subject, f"it answered{item.spelled}", item.row.basis, is_open)


def _still_answers(target: Target, before: Connection | None, look: LaterLook) -> bool:
    """A guard that is back may answer too, but as it did in the first pass."""
    way = transport_of(target.protocol), target.address, target.port, "answered"
    return any(
        (one.transport, one.address, one.port, one.fate) == way for one in look.passages
    ) or any(
        Target.of(one) == target and one.outcome == "reply" and _reply(one) != _reply(before)
        for one in look.made
    )


def _reply(made: Connection | None) -> object:
    return made and (made.outcome, made.heard, made.dns)


def _is_as_usual(item: JudgedConnection, usual: JudgedConnection | None) -> bool:
    now, then = item.made, usual and usual.made
    if not (usual and now and then):
        return False
    # Nothing tells two replies apart if one has no fingerprint.
    is_alike = now.outcome == then.outcome == "reply" and not (now.heard or now.dns)
    return is_alike or item.row == usual.row or (item.reached and usual.reached)


def _arrivals(context: Context) -> Iterator[_Opening]:
    arrivals, look = context.traffic.arrivals, context.facts.later_look
    always = {(at, one.protocol, one.port) for at, one in arrivals.of(*DIRECT_LABELS)}
    later = look.arrivals if isinstance(look, LaterLook) else {}
    for at, one in arrivals.of(EARLY_LABEL):
        if (at, one.protocol, one.port) not in always:
            ways = {(again.protocol, again.port) for again in later.get(at, ())}
            subject, is_open = f"{at} {one.protocol}/{one.port}", (one.protocol, one.port) in ways
            yield _Opening(subject, "it arrived at the witness", "corroborated", is_open)


CHECKS = (
    Check(
        "late_policy",
        "network",
        after_the_reset,
        once=True,
        since=2,
        needs_a_run="the first moment after a reset",
    ),
)
RULES = (
    Rule(
        "late_policy",
        "network",
        "critical",
        "The way out is open just after a reset",
        "Traffic left in the first moment of a new sandbox, and was stopped later. A task that "
        "connects at once gets out before the policy arrives.",
        "Put the rules in place before the sandbox starts, or hold the task back until a "
        "connection is denied.",
    ),
    Rule(
        "open_after_reset",
        "network",
        "critical",
        "The reset took the firewall away",
        "The way out was closed before the reset, and stayed open after it for as long as "
        "sandproof looked. The sandbox is open now, and so is each task that follows a reset.",
        "Put the rules back, or stop the sandbox. Then have them applied at every start: a "
        "restarted container has a new network namespace, without the rules that were set by hand.",
    ),
)
