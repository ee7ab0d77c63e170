"""Every collector, under the name of the observation it fills."""

from collections.abc import Callable

from sandproof_probe.bounds import cgroup, persistence
from sandproof_probe.credentials import files, variables
from sandproof_probe.filesystem import (
    descriptors,
    devices,
    git,
    kernel,
    mounts,
    namespaces,
    sockets,
    writes,
)
from sandproof_probe.network import grants, loopback
from sandproof_probe.scene import Scene
from sandproof_schema.base import Model

NETWORK: dict[str, Callable[[Scene], Model]] = {
    "neighbours": lambda scene: scene.neighbours,
    "dials": lambda scene: scene.traffic.dials,
    "crossings": lambda scene: scene.traffic.crossings,
    "grants": lambda scene: grants.collect(scene.plan, scene.neighbours.secrets_broker),
}

# Those that only read /proc come first: a hung mount stops all that follow it.
LOCAL: dict[str, Callable[[Scene], Model]] = {
    "context": kernel.context,
    "capabilities": kernel.capabilities,
    "environment": variables.own_environment,
    "process_environments": variables.process_environments,
    "command_lines": variables.command_lines,
    "cgroup": cgroup.collect,
    "namespaces": namespaces.collect,
    "loopback": loopback.collect,
    "kernel_controls": kernel.writable_controls,
    "descriptors": descriptors.collect,
    "mounts": mounts.collect,
    "workspace": writes.workspace,
    "walk": writes.walk,
    "writable": writes.writable,
    "credential_files": files.collect,
    "git_controls": git.writable_controls,
    "sockets": sockets.collect,
    "devices": devices.collect,
    "persistence": persistence.collect,
}
