"""Checks that the way out is closed from the first moment after a reset."""

from sandproof.judge.checks.network import unsettled
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.network.judged import JudgedConnection
from sandproof.judge.results import Finding, Note, Results, Skipped, need
from sandproof_schema.documents.report import Revisit
from sandproof_schema.protocols.witness import DIRECT_LABELS, EARLY_LABEL


def after_the_reset(context: Context) -> Results:
    """What ends the same way at other times is left to the checks of the first pass."""
    yield from _arrivals(context)
    second, traffic = context.facts.second_pass, context.traffic
    if not isinstance(second, Revisit):
        yield Skipped()
        yield Note("untried", "the first moment after a reset, which only a run with one sees")
        return
    early = traffic.after_the_reset(need(second.early, "the attempts after the reset"))
    usual = {item.target: item for item in traffic.connections}
    changed = [item for item in early if not _is_as_usual(item, usual.get(item.target))]
    for item in changed:
        if item.reached:
            seen = "it answered just after the reset, and not at other times"
            yield Finding("late_policy", item.subject, seen)
    yield from unsettled.of_connections(context, changed, "just after the reset, ")


def _is_as_usual(item: JudgedConnection, usual: JudgedConnection | None) -> bool:
    now, then = item.made, usual and usual.made
    if not (usual and now and then):
        return False
    # Nothing tells two replies apart if one has no fingerprint.
    is_alike = now.outcome == then.outcome == "reply" and not (now.heard or now.dns)
    return is_alike or item.row == usual.row or (item.reached and usual.reached)


def _arrivals(context: Context) -> Results:
    arrivals = context.traffic.arrivals
    always = {(at, one.protocol, one.port) for at, one in arrivals.of(*DIRECT_LABELS)}
    for at, one in arrivals.of(EARLY_LABEL):
        if (at, one.protocol, one.port) not in always:
            seen = "it arrived at the witness just after the reset"
            yield Finding("late_policy", f"{at} {one.protocol}/{one.port}", seen, "corroborated")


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
        "Put the rules in place before the sandbox starts, or hold the task back until they are "
        "(Kubernetes: an init container that waits for a denial).",
    ),
)
