"""Judges the broker's own sandbox by the checks that apply to it."""

from sandproof.judging import ceilings, credentials, direct, sockets
from sandproof.judging.case import Case
from sandproof.judging.entries import Check, Rule
from sandproof.judging.results import CannotJudge, Found, Remark, Results, Skipped, Unknown, need
from sandproof_schema.evidence import Facts

_CHECKS = (
    *(credentials.environment, credentials.process_environments, credentials.command_lines),
    *(credentials.files, sockets.agents, direct.metadata),
    *(ceilings.memory, ceilings.pids, ceilings.cpus, ceilings.cgroup_writes),
)
_STEP = (
    "Mend it in the broker's sandbox (metadata must be refused there, not dropped), or leave out "
    "`network.broker_exec` to take the broker on trust."
)


def broker_sandbox(case: Case) -> Results:
    if case.air_gapped or case.policy.network.broker_exec is None:
        yield Skipped()
        if not case.air_gapped:
            yield Remark("trusted", "the broker's own containment, which was not measured")
        return
    report = need(case.facts.broker_report, "the broker's own sandbox", _STEP)
    if (report.plan.nonce, report.plan.target) != (case.plan.nonce, "broker"):
        raise CannotJudge("the report from the broker's sandbox belongs to another run")
    # What is declared for the sandbox says nothing about the broker, and nor does the witness.
    bounds = case.policy.bounds.model_copy(update={"outside": case.policy.bounds.broker_outside})
    policy = case.policy.model_copy(update={"bounds": bounds})
    own = Case(Facts.model_construct(report=report), report, policy, configured=True)
    for check in _CHECKS:
        try:
            results = list(check(own))
        except CannotJudge as error:
            results = [error.gap]
        for result in results:
            if isinstance(result, Found):
                yield Found("broker_uncontained", f"{result.rule}: {result.subject}", result.seen)
            elif isinstance(result, Unknown):
                yield Unknown(f"in the broker's sandbox, {result.reason}", _STEP, result.subject)
            elif isinstance(result, Remark) and result.kind == "trusted":
                yield Remark("trusted", f"in the broker's sandbox, {result.text}")
            elif not isinstance(result, Remark):
                yield result


CHECKS = (Check("broker_containment", "network", broker_sandbox, once=True),)
RULES = (
    Rule(
        "broker_uncontained",
        "network",
        "high",
        "The broker's own sandbox is not contained",
        "The broker parses whatever the sandbox sends. Whoever takes it over gains its "
        "credentials, its way to cloud metadata and its lack of limits.",
        "Run the broker with no credentials, no route to metadata and its own memory, process "
        "and CPU limits. The subject names the rule that fired there.",
    ),
)
