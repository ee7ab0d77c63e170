"""The posture: what a sandbox was found to allow, as plain values.

A part that could not be measured is Unmeasured, never empty. One that does not apply is None.
"""

from datetime import date
from typing import NamedTuple

from sandproof.judge.context import Context
from sandproof.judge.posture import ceilings, files, network, surroundings
from sandproof.judge.posture.ceilings import Ceiling, Limits, Size
from sandproof.judge.posture.files import Files, Grants
from sandproof.judge.posture.network import Call, Tried
from sandproof.judge.posture.parts import measured
from sandproof.judge.posture.surroundings import Neighbourhood, Task
from sandproof.judge.registry import REPORT
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.plan import Egress
from sandproof_schema.documents.policy import Policy
from sandproof_schema.observations.allowlist import Allowlist
from sandproof_schema.observations.filesystem import Capabilities
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.support.urls import Url


class Posture(NamedTuple):
    # What was declared. Without a config, the policy holds only what the plan shows of one.
    policy: Policy
    configured: bool
    grants: Grants
    # The day against which waivers expire.
    day: date

    # The design that the probe tested.
    egress: Egress
    connections: list[Tried] | Unmeasured
    requests: list[Tried] | Unmeasured
    capability_requests: list[Tried] | Unmeasured
    # Each URL that must work, and whether it was shown to.
    allowed: list[tuple[Url, bool]]
    allowlist: Allowlist | Unmeasured | None
    calls: list[Call] | Unmeasured
    handed: list[str] | Unmeasured | None
    neighbourhood: Neighbourhood | Unmeasured

    files: Files | Unmeasured
    devices: list[str] | Unmeasured
    sockets: list[str] | Unmeasured
    task: Task | Unmeasured
    capabilities: Capabilities | Unmeasured
    privileged_programs: list[str] | Unmeasured
    # Each holds one name at most.
    image: list[str] | Unmeasured
    fingerprint: list[str] | Unmeasured

    ceilings: list[Ceiling]
    limits: Limits
    proxy_limits: Limits | None
    sizes: dict[str, Size] | Unmeasured


def posture_of(evidence: Evidence) -> Posture | None:
    """Of the run's first pass. None if there is no report, or the judge threw it out."""
    context, assessment = Context.of(evidence), evidence.assessment
    if context is None or any(gap.check == REPORT for gap in assessment.gaps):
        return None
    completed = measured(network.completed_urls, context)
    shown = [] if isinstance(completed, Unmeasured) else completed
    return Posture(
        policy=context.policy,
        configured=context.configured,
        grants=files.grants(context),
        day=evidence.judged_on,
        egress=context.plan.egress,
        connections=measured(network.connections, context),
        requests=measured(network.requests, context),
        capability_requests=measured(network.capability_requests, context),
        allowed=[(url, url in shown) for url in context.plan.allowed],
        allowlist=surroundings.allowlist(context),
        calls=measured(network.calls, context),
        handed=measured(network.handed, context),
        neighbourhood=measured(surroundings.neighbourhood, context),
        files=measured(files.files, context),
        devices=measured(surroundings.devices, context),
        sockets=measured(surroundings.sockets, context),
        task=measured(surroundings.task, context),
        capabilities=measured(surroundings.capabilities, context),
        privileged_programs=measured(surroundings.privileged_programs, context),
        image=measured(surroundings.image, context),
        fingerprint=measured(surroundings.fingerprint, context),
        ceilings=ceilings.ceilings(context, assessment),
        limits=ceilings.limits(context, context.policy.bounds.outside),
        proxy_limits=ceilings.proxy_limits(context),
        sizes=measured(ceilings.sizes, context),
    )
