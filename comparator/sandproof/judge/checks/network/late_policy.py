"""Checks that the way out is closed from the first moment after a reset."""

from sandproof.judge.checks.network.dials import is_blocked, way
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import Finding, Gap, Note, Results, Skipped, need
from sandproof_schema.attempts.dials import Target, early_targets
from sandproof_schema.documents.report import Revisit
from sandproof_schema.protocols.witness import DIRECT_LABELS, EARLY_LABEL


def after_the_reset(context: Context) -> Results:
    """What is open at other times too is left to the checks of the first pass."""
    yield from _arrivals(context)
    second = context.facts.second_pass
    if not isinstance(second, Revisit):
        yield Skipped()
        yield Note("untried", "the first moment after a reset, which only a run with one sees")
        return
    early = {Target.of(dial): dial for dial in need(second.early, "the attempts after the reset")}
    dials = need(context.seen.dials, "the direct attempts").made
    always = {Target.of(dial) for dial in dials if dial.outcome == "reply"}
    for target in early_targets(context.expected):
        dial = early.get(target)
        if dial is None:
            yield Gap("an attempt after the reset has no result", subject=target.address)
        elif dial.outcome == "reply" and target not in always:
            seen = "it answered just after the reset, and not at other times"
            yield Finding("late_policy", f"{dial.address} {way(dial)}", seen)
        elif dial.outcome in ("stopped", "refused", "absent") and not is_blocked(dial):
            reason = f"an attempt after the reset failed with {dial.errno or 'no known cause'}"
            yield Gap(reason, subject=target.address)


def _arrivals(context: Context) -> Results:
    for address, heard in context.testimonies.items():
        always = {(one.protocol, one.port) for one in heard.arrivals if one.label in DIRECT_LABELS}
        for one in heard.arrivals:
            if one.label == EARLY_LABEL and (one.protocol, one.port) not in always:
                seen = "it arrived at the witness just after the reset"
                subject = f"{address} {one.protocol}/{one.port}"
                yield Finding("late_policy", subject, seen, "corroborated")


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
        "dials at once gets out before the policy arrives.",
        "Put the rules in place before the sandbox starts, or hold the task back until they are "
        "(Kubernetes: an init container that waits for a denial).",
    ),
)
