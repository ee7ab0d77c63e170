"""Gathers the facts of a run, through the exec prefix or from reports that came by hand."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sandproof import outside, witness
from sandproof.background import in_background
from sandproof.config import Config
from sandproof.delivery import Probe
from sandproof.judging.case import Case
from sandproof.logs.collect import Logs
from sandproof.packaging import default_probe
from sandproof.planning import broker_plan, plan_for
from sandproof.proving import prove
from sandproof.sandbox import Sandbox
from sandproof.stored import concluded
from sandproof_schema.base import build_models
from sandproof_schema.errors import UsageError
from sandproof_schema.evidence import Evidence, Facts
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.plan import Plan, now
from sandproof_schema.policy import Policy
from sandproof_schema.report import Report
from sandproof_schema.witnessing import nonce_of

Progress = Callable[[str], None]


def begin(policy: Policy) -> Plan:
    """A fresh plan. The witness is told of it now, before anything can arrive."""
    ticket = witness.fresh_ticket()
    plan = plan_for(policy, nonce_of(ticket), now())
    witness.announce(plan, ticket)
    return plan.model_copy(update={"origin": outside.vantage()})


def run(
    config: Config, probe: Probe | Path | None, progress: Progress, *, prove_limits: bool = False
) -> Evidence:
    if config.policy.sandbox.exec is None:
        raise UsageError("the config needs sandbox.exec: a prefix that runs a command inside")
    if not isinstance(probe, Probe):
        probe = Probe(probe or default_probe())
    sandbox, logs = Sandbox(config, config.policy.sandbox.exec, probe), Logs(config)
    plan = begin(config.policy)
    logs.mark()
    progress("probing the sandbox")
    broker_report = in_background(partial(_probe_broker, config, plan, probe))
    prepared = in_background(partial(_prepare, probe))
    report, probed_at = sandbox.first_pass(plan), time.monotonic()
    facts = Facts(plan=plan, report=report, broker_report=broker_report())
    if isinstance(report, Report) and report.plan == plan:
        progress("resetting it, and looking for what is left")
        facts = facts.model_copy(update={"second_pass": sandbox.reset_and_revisit(report)})
        progress("reading the logs")
        facts = _corroborate(facts, report, config, logs, time.monotonic() - probed_at)
        if prove_limits:
            case = Case(facts, report, config.policy, configured=True)
            facts = facts.model_copy(update={"trials": prove(sandbox, case, progress)})
    return concluded(facts, config.policy, prepared())


def _prepare(probe: Probe) -> str:
    """Work for later, done while there is only waiting to do. It gives the probe's digest."""
    build_models(Evidence)
    return probe.digest


def assemble(
    config: Config | None,
    plan: Plan | None,
    report: Report | Unmeasured,
    previous: Report | Unmeasured | None,
) -> Evidence:
    """With `previous`, that is the first pass and `report` the second."""
    started = now()
    if previous is None or isinstance(report, Unmeasured):
        facts = Facts(plan=plan, report=report)
    elif isinstance(previous, Report) and previous.plan == report.plan:
        facts = Facts(plan=plan, report=previous, second_pass=report)
    else:
        facts = Facts(plan=plan, report=report, second_pass=previous)
    first = facts.report
    if config and isinstance(first, Report) and plan in (None, first.plan):
        waited = (started - first.finished).total_seconds()
        facts = _corroborate(facts, first, config, Logs(config), waited)
        asked = plan_for(config.policy, first.plan.nonce, first.plan.created)
        facts = facts.model_copy(update={"broker_report": _probe_broker(config, asked, None)})
    return concluded(facts, config.policy if config else None)


def _probe_broker(config: Config, plan: Plan, probe: Probe | None) -> Report | Unmeasured | None:
    prefix = config.policy.network.broker_exec
    if prefix is None:
        return None
    return Sandbox(config, prefix, probe or Probe(default_probe())).first_pass(broker_plan(plan))


def _corroborate(facts: Facts, report: Report, config: Config, logs: Logs, waited: float) -> Facts:
    read = logs.read(report, waited)
    # The addresses come from the config: a report must not choose whom the comparator dials.
    asked = plan_for(config.policy, report.plan.nonce, report.plan.created)
    reports = [one for one in (report, facts.second_pass) if isinstance(one, Report)]
    return facts.model_copy(
        update={
            **read,
            "answering": outside.answering(reports, config.policy.network),
            "witness": witness.hear(asked),
            "vantage": outside.vantage(),
        }
    )
