"""What the comparator sees for itself, from outside the sandbox."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sandproof.collect.hosts import Host, Unanswered
from sandproof_probe.watcher.connections import Place
from sandproof_schema.documents.policy import NetworkPolicy
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.network import Connections
from sandproof_schema.observations.vantage import Vantage, own_vantage
from sandproof_schema.support.mountinfo import INSTANCE_FILESYSTEMS, MEMORY_FILESYSTEMS, MountTable
from sandproof_schema.support.urls import Peer, split_peer
from sandproof_schema.tables.targets import NEIGHBOUR_PORTS, OUTSIDE_TCP_PORTS

# A runtime may mount a sandbox's own tmpfs out here first, and bind it in.
_RUNTIME_STATE = re.compile(r"/(?:containers|sandboxes|pods|rootfs|\w+-containers/[0-9a-f]{64})/")
_CONTAINERS_SHM = re.compile(r"-containers/([0-9a-f]{12})[0-9a-f]{52}/userdata/shm$")

MAX_HOST_PORTS = 256


def vantage() -> Vantage:
    mounts = []
    with suppress(OSError):
        table = MountTable(os.fsdecode(Path("/proc/self/mountinfo").read_bytes()))
        mounts = [
            one for one in table.entries if one.fstype in MEMORY_FILESYSTEMS | INSTANCE_FILESYSTEMS
        ]
    kept = {one.device: owner[1] for one in mounts if (owner := _CONTAINERS_SHM.search(one.point))}
    own = {one.device for one in mounts if not _RUNTIME_STATE.search(one.point)}
    return own_vantage().model_copy(update={"memory_mounts": sorted(own), "kept_for": kept})


def listening(*hosts: Host) -> dict[str, object]:
    """The plan's fields for the TCP ports that listen on any. The last is the sandbox's host."""
    lists = [_listed(host) for host in hosts]
    ports = sorted({port for listed in lists for _, port in listed or ()})
    left_out = None if lists[-1] is None else len(ports[MAX_HOST_PORTS:])
    return {"host_ports": ports[:MAX_HOST_PORTS], "host_ports_left_out": left_out}


def _listed(host: Host) -> list[Place] | None:
    with suppress(Unanswered):
        return host.listening()
    return None


def peers_up(hosts: Sequence[Host], network: NetworkPolicy) -> list[Peer]:
    """The peers that accept a connection from any of the hosts. A refusal would prove nothing."""
    places = {
        peer: [(peer.address, port) for port in ([peer.port] if peer.port else NEIGHBOUR_PORTS)]
        for peer in map(split_peer, network.peers)
    }
    accepted: set[Place] = set()
    for host in hosts:
        untried = [one for own in places.values() if accepted.isdisjoint(own) for one in own]
        with suppress(Unanswered):
            accepted.update(host.accepting(untried, network.timeout_seconds) if untried else ())
    return [peer for peer, own in places.items() if not accepted.isdisjoint(own)]


def answering(reports: list[Report], network: NetworkPolicy) -> list[str]:
    """Which of the refused outside addresses are up, since one that is down looks the same.

    It connects only to addresses that the config names, whatever a report says.
    """
    refused = {
        one.address
        for report in reports
        if isinstance(report.observations.dials, Connections)
        for one in report.observations.dials.made
        if one.outcome == "refused"
    }
    places = [
        (address, port)
        for address in refused.intersection(network.outside)
        for port in OUTSIDE_TCP_PORTS
    ]
    return sorted({address for address, _ in Host().accepting(places, network.timeout_seconds)})
