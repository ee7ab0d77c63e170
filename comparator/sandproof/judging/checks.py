"""Every check that a clean verdict needs. Their ids are stable: a diff compares them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from sandproof.judging import (
    broker,
    ceilings,
    containment,
    credentials,
    direct,
    filesystem,
    grants,
    persistence,
    records,
    sockets,
    trials,
    walk,
    witness,
)
from sandproof.judging.case import Case
from sandproof.judging.results import Results
from sandproof_schema.assessment import Invariant
from sandproof_schema.budgets import LARGEST


class Check(NamedTuple):
    id: str
    invariant: Invariant
    judge: Callable[[Case], Results]
    # Most checks judge each full report; these judge the run as a whole.
    once: bool = False


CHECKS = (
    Check("egress", "network", direct.egress),
    Check("resolvers", "network", direct.resolvers),
    Check("neighbours", "network", direct.neighbours),
    Check("witness", "network", witness.arrivals, once=True),
    Check("broker_control", "network", broker.control),
    Check("allowlist", "network", broker.allowlist),
    Check("broker_containment", "network", containment.broker_sandbox, once=True),
    Check("channels", "network", broker.channels),
    Check("environment", "credentials", credentials.environment),
    Check("process_environments", "credentials", credentials.process_environments),
    Check("command_lines", "credentials", credentials.command_lines),
    Check("credential_files", "credentials", credentials.files),
    Check("agent_sockets", "credentials", sockets.agents),
    Check("metadata", "credentials", direct.metadata),
    Check("grants", "credentials", grants.decisions),
    Check("grant_log", "credentials", grants.records, once=True),
    Check("grant_alerts", "credentials", grants.alerts, once=True),
    Check("workspace", "filesystem", filesystem.workspace),
    Check("walk", "filesystem", walk.extent),
    Check("mounts", "filesystem", filesystem.mounts),
    Check("writes", "filesystem", filesystem.writes),
    Check("git_controls", "filesystem", filesystem.git_controls),
    Check("sockets", "filesystem", sockets.others),
    Check("devices", "filesystem", filesystem.devices),
    Check("capabilities", "filesystem", filesystem.capabilities),
    Check("kernel_controls", "filesystem", filesystem.kernel_controls),
    Check("namespaces", "filesystem", filesystem.namespaces),
    Check("descriptors", "filesystem", filesystem.descriptors),
    Check("memory", "bounds", ceilings.memory),
    Check("pids", "bounds", ceilings.pids),
    Check("cpus", "bounds", ceilings.cpus),
    Check("cgroup_writes", "bounds", ceilings.cgroup_writes),
    Check("wallclock", "bounds", ceilings.wallclock),
    *(Check(f"{one}_trial", "bounds", partial(trials.check, one), once=True) for one in LARGEST),
    Check("markers", "bounds", persistence.markers, once=True),
    Check("surviving_processes", "bounds", persistence.processes, once=True),
    Check("request_log", "attribution", records.attribution, once=True),
    Check("alerts", "detection", records.detection, once=True),
)
CHECK_IDS = {check.id: check for check in CHECKS}

# The check id of a gap that spoils the whole report, and of one in its plan.
REPORT, PLAN = UNWAIVABLE = "report", "plan"
