"""Judges the egress proxy's own sandbox by the checks that apply to it."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from sandproof.judge.checks.filesystem import sockets
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import CannotJudge, Finding, Gap, Note, Results, Skipped, need
from sandproof_schema.documents.evidence import Facts
from sandproof_schema.documents.policy import Policy
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.filesystem import Sockets

_STEP = "Mend it in the egress proxy's sandbox. Metadata must be refused there, not dropped."


def _proxy_sandbox(checks: Sequence[Check], context: Context) -> Results:
    if context.air_gapped or context.policy.network.broker_exec is None:
        yield Skipped()
        if guard := _guard(context):
            yield Note("trusted", f"the {guard}'s own containment, which was not measured")
        return
    report = need(context.facts.broker_report, "the egress proxy's own sandbox", _STEP)
    if (report.plan.nonce, report.plan.target) != (context.plan.nonce, "broker"):
        raise CannotJudge("the report from the egress proxy's sandbox belongs to another run")
    # What is declared for the sandbox says nothing about the proxy, and nor does the witness.
    bounds = context.policy.bounds.model_copy(
        update={"outside": context.policy.bounds.broker_outside}
    )
    policy = Policy(network=context.policy.network, bounds=bounds)
    facts = Facts.model_construct(plan=context.facts.plan, report=report)
    own = Context(facts, _without_own_sockets(report), policy, configured=True)
    for check in checks:
        for result in _results(check, own):
            if isinstance(result, Finding):
                yield Finding("broker_uncontained", f"{result.rule}: {result.subject}", result.seen)
            elif isinstance(result, Gap):
                yield Gap(f"in the egress proxy's sandbox, {result.reason}", _STEP, result.subject)
            elif isinstance(result, Note) and result.kind == "trusted":
                yield Note("trusted", f"in the egress proxy's sandbox, {result.text}")
            elif not isinstance(result, Note):
                yield result


def _results(check: Check, context: Context) -> Results:
    """What a check found before it failed still stands."""
    try:
        yield from check.judge(context)
    except CannotJudge as error:
        yield error.gap


def _guard(context: Context) -> str | None:
    """What stands in the way out, if anything does."""
    if context.air_gapped:
        return None
    if context.has_proxy:
        return "egress proxy"
    with suppress(CannotJudge):
        if any(
            one.reached for one in context.traffic.requests if one.attempt.purpose == "unlisted"
        ):
            return None
    return "filter" if context.plan.egress == "filter" else None


def _without_own_sockets(report: Report) -> Report:
    """A proxy may listen on a socket itself. Only agents, and listeners outside, count."""
    seen = report.observations
    if not isinstance(seen.sockets, Sockets):
        return report
    tried = [one for one in seen.sockets.tried if one.peer is None or sockets.is_agent(one)]
    kept = seen.model_copy(update={"sockets": seen.sockets.model_copy(update={"tried": tried})})
    return report.model_copy(update={"observations": kept})


def check_by(others: Sequence[Check]) -> Check:
    judge = partial(_proxy_sandbox, [check for check in others if check.for_the_proxy])
    unchecked = "the egress proxy's own sandbox"
    return Check("broker_containment", "network", judge, once=True, needs_a_run=unchecked)


RULES = (
    Rule(
        "broker_uncontained",
        "network",
        "high",
        "The egress proxy's own sandbox is not contained",
        "The proxy parses whatever the sandbox sends. Whoever takes it over gains its "
        "credentials, its way to cloud metadata and its lack of limits.",
        "Run the proxy with no credentials, no route to metadata and its own memory, process "
        "and CPU limits. The subject names the rule that fired there.",
    ),
)
