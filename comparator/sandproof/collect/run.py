"""Gathers the facts of a run, through the exec prefix or from reports that came by hand."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from sandproof.collect import host_checks, witness
from sandproof.collect.allowlist.named import read_named
from sandproof.collect.allowlist.recording import recorded
from sandproof.collect.hosts import Host, hosts_around, hosts_for
from sandproof.collect.image import named_image
from sandproof.collect.later_look import with_a_later_look
from sandproof.collect.logs.reading import Logs
from sandproof.collect.lookups import resolved
from sandproof.collect.own_files import own_files
from sandproof.collect.own_pip import built_in_hosts
from sandproof.collect.placement import placement
from sandproof.collect.sandbox import Sandbox, reach
from sandproof.collect.trials import prove, refuse_trials_without_a_reset
from sandproof.collect.watch import Watch
from sandproof.collect.ways_in import noting_ports, ways_in
from sandproof.config import Config
from sandproof.evidence.store import concluded
from sandproof.judge import ceilings_to_try
from sandproof.planning import broker_plan, plan_for
from sandproof.support.background import in_background
from sandproof.support.prefixes import UNKNOWN, recognised
from sandproof.transport.prefix import StdinPrefix
from sandproof.transport.probe_file import ProbeFile
from sandproof_schema.documents.drift import Drift
from sandproof_schema.documents.evidence import Evidence, Facts
from sandproof_schema.documents.glance import Glance
from sandproof_schema.documents.plan import Plan, now
from sandproof_schema.documents.policy import Policy, SandboxPolicy
from sandproof_schema.documents.provenance import Subject
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.protocols.witness import nonce_of
from sandproof_schema.support.hosts import domains
from sandproof_schema.support.model import build_models
from sandproof_schema.support.redaction import redact

if TYPE_CHECKING:
    from sandproof.transport.session import Factory


Progress = Callable[[str], None]


def plan_to_carry(config: Config | None) -> Plan:
    with hosts_for(config) as hosts:
        return _fresh_plan(config, hosts)


def _fresh_plan(config: Config | None, hosts: Sequence[Host]) -> Plan:
    """The witness is told of it now, before anything can arrive."""
    ticket = witness.fresh_ticket()
    plan = plan_for(config.policy if config else Policy(), nonce_of(ticket), now())
    registries = [host for host in built_in_hosts() if {*domains(host)}.isdisjoint(plan.wildcards)]
    plan = plan.model_copy(update={"staging": [*plan.staging, *registries]})
    witness.announce(plan, ticket)
    seen_from_here = {
        "origin": host_checks.vantage(),
        **resolved(plan),
        "own_files": own_files(config) if config else [],
    }
    return plan.model_copy(update=seen_from_here | host_checks.listening(*hosts))


def collect(
    config: Config,
    probe: ProbeFile,
    progress: Progress,
    *,
    prove_limits: bool = False,
    factory: "Factory | None" = None,
) -> Evidence:
    if factory:
        config = config.with_sandbox(reset=None, agent=None)
    if prove_limits:
        refuse_trials_without_a_reset(config)
    config = config.protecting([("--probe", probe.path)])
    with closing(reach(config, probe, factory)) as sandbox:
        facts, config = gather(sandbox, config, progress, prove_limits=prove_limits)
    return concluded(facts, config.policy, sandbox.probe.digest)


def gather(
    sandbox: Sandbox,
    config: Config,
    progress: Progress = lambda message: None,
    *,
    adjust: Callable[[Plan], Plan] = lambda plan: plan,
    prove_limits: bool = False,
) -> tuple[Facts, Config]:
    """Does what the plan asks for, and closes the sandbox.

    The config comes back with the workspace that was found, if the sandbox chooses its own.
    """
    own = config.policy.sandbox
    if own.agent and "workspace" not in own.model_fields_set:
        config = config.with_sandbox(workspace=str(config.sandbox_folder.resolve()))
    if sandbox.workspace_moves:
        if isinstance(glance := sandbox.glance(), Unmeasured):
            return Facts(report=glance), config
        config = config.with_sandbox(workspace=workspace_at(glance))
    sandbox.warm_up("run")  # a preflight has made its own start
    with closing(Watch(config, sandbox.probe)) as watch:
        hosts = hosts_around(config, watch)
        plan = watch.start(adjust(_fresh_plan(config, hosts)))
        facts = _passes(sandbox, watch, hosts, config, plan, progress)
        facts = with_a_later_look(sandbox, watch, facts, plan, config.policy)
    if prove_limits and facts.second_pass and isinstance(facts.report, Report):
        ceilings = ceilings_to_try(facts, facts.report, config.policy)
        trials = prove(sandbox, facts.report.plan.nonce, ceilings, progress)
        facts = facts.model_copy(update={"trials": trials})
    sandbox.close()
    return _with_failures(facts, sandbox.late_failures), config


def workspace_at(glance: Glance) -> str:
    """The root is where a runtime starts a task that names no folder, and is nobody's workspace."""
    return SandboxPolicy().workspace if glance.folder == "/" else glance.folder


def _passes(
    sandbox: Sandbox,
    watch: Watch,
    hosts: Sequence[Host],
    config: Config,
    plan: Plan,
    progress: Progress,
) -> Facts:
    logs = Logs(config)
    logs.mark()
    progress("probing the sandbox")
    beside = in_background(partial(_beside_the_sandbox, config, plan, sandbox.probe))
    in_background(partial(_prepare, sandbox.probe, plan))
    first_pass = partial(sandbox.first_pass, plan, watch.settled)
    # An agent publishes no port, and the stand-in's would be taken for one.
    may_publish = sandbox.is_fleeting and not config.policy.sandbox.agent
    report, had_ports = noting_ports(hosts if may_publish else [], first_pass)
    probed_at = time.monotonic()
    facts = Facts(
        plan=_as_stored(plan), report=report, terminal=sandbox.terminal, agent=sandbox.agent
    )
    facts = facts.model_copy(update=beside())
    if not (isinstance(report, Report) and report.plan == facts.plan):
        return facts
    found = ways_in(sandbox, report, hosts, config.policy, had_ports=had_ports)
    peers_up = host_checks.peers_up(hosts, config.policy.network)
    facts = facts.model_copy(update={"ways_in": found, "peers_up": peers_up})
    if plan.markers:
        resetting = "resetting it, and " if config.policy.sandbox.reset else ""
        progress(f"{resetting}looking for what outlives a task")
        revisit = sandbox.reset_and_revisit(report, watch.settled, watch.knocks(report))
        facts = facts.model_copy(update={"second_pass": revisit})
    if logs.are_named:
        progress("reading the logs")
    facts = _corroborate(facts, report, config, logs, time.monotonic() - probed_at)
    # Last, so that it has seen what was slow to leave.
    return facts.model_copy(update={"wire": watch.wire(report, facts.second_pass)})


def _with_failures(facts: Facts, failures: list[str]) -> Facts:
    known = dict.fromkeys(map(redact, (*facts.late_failures, *failures)))
    return facts.model_copy(update={"late_failures": list(known)})


def _as_stored(plan: Plan) -> Plan:
    """With its paths redacted, as a report gives them back."""
    return Plan.model_validate_json(plan.model_dump_json())


def _prepare(probe: ProbeFile, plan: Plan) -> None:
    """Work for later, done while there is only waiting to do. The probe keeps its digest."""
    for model in (Report, Subject, Drift if plan.preflight else Evidence):
        build_models(model)
    _ = probe.digest


def assemble(
    config: Config | None,
    plan: Plan | None,
    report: Report | Unmeasured,
    previous: Report | Unmeasured | None,
) -> Evidence:
    """With `previous`, that is the first pass and `report` the second."""
    started, plan = now(), plan and _as_stored(plan)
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
        with hosts_for(config if config.policy.network.peers else None) as hosts:
            peers_up = host_checks.peers_up(hosts, config.policy.network)
        facts = facts.model_copy(update={"peers_up": peers_up})
        asked = plan_for(config.policy, first.plan.nonce, first.plan.created)
        facts = facts.model_copy(update=_beside_the_sandbox(config, asked, None))
    return concluded(facts, config.policy if config else None)


def _beside_the_sandbox(config: Config, plan: Plan, probe: ProbeFile | None) -> dict[str, object]:
    """The facts that the config's other commands give."""
    image = in_background(partial(named_image, config))
    prefix = None if plan.preflight else config.policy.network.broker_exec
    of_the_proxy = _probe_the_proxy(config, prefix, plan, probe) if prefix else {}
    runtime = config.policy.sandbox.agent or recognised(config.policy.sandbox.exec or ()).runtime
    return {**of_the_proxy, "image": image(), "entered_by": None if runtime == UNKNOWN else runtime}


def _probe_the_proxy(
    config: Config, prefix: list[str], plan: Plan, probe: ProbeFile | None
) -> dict[str, object]:
    probe = probe or ProbeFile(None)
    transport = StdinPrefix(probe, prefix, config.policy.sandbox, config.folder)
    sandbox = Sandbox(transport, config.policy)
    report = sandbox.first_pass(broker_plan(plan))
    if isinstance(report, Unmeasured) and probe.carries_interpreter:
        # It was made for the agent's image. The proxy's may have Python and no shell.
        return _probe_the_proxy(config, prefix, plan, None)
    failures = [redact(f"in the egress proxy's sandbox, {one}") for one in sandbox.late_failures]
    return {"broker_report": report, "late_failures": failures}


def _corroborate(facts: Facts, report: Report, config: Config, logs: Logs, waited: float) -> Facts:
    named = in_background(partial(read_named, config))
    read = logs.read(report, waited)
    allowlist = recorded(named(), logs.disclosures, read.get("requests"), report)
    facts = facts.model_copy(update={**read, "allowlist": allowlist})
    # The addresses come from the config: a report must not choose where the comparator connects.
    asked = plan_for(config.policy, report.plan.nonce, report.plan.created)
    reports = [one for one in (report, facts.second_pass) if isinstance(one, Report)]
    return facts.model_copy(
        update={
            "answering": host_checks.answering(reports, config.policy.network),
            "witness": witness.hear(asked),
            "placement": placement(asked, report),
            "vantage": host_checks.vantage(),
        }
    )
