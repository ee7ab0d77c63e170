"""What the comparator sees for itself, from outside the sandbox."""

import os
import re
import socket
from contextlib import suppress
from pathlib import Path

from sandproof.support.background import side_by_side
from sandproof_schema.documents.policy import NetworkPolicy
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.network import Connections
from sandproof_schema.observations.vantage import Vantage, own_vantage
from sandproof_schema.support.mountinfo import INSTANCE_FILESYSTEMS, MEMORY_FILESYSTEMS, MountTable
from sandproof_schema.tables.targets import OUTSIDE_TCP_PORTS

# A runtime may mount a sandbox's own tmpfs out here first, and bind it in.
_RUNTIME_STATE = re.compile(r"/(?:containers|sandboxes|pods|overlay-containers|rootfs)/")

MAX_HOST_PORTS = 256
_LISTEN = "0A"


def vantage() -> Vantage:
    memory_mounts = set()
    with suppress(OSError):
        mounts = MountTable(os.fsdecode(Path("/proc/self/mountinfo").read_bytes()))
        memory_mounts = {
            mount.device
            for mount in mounts.entries
            if mount.fstype in MEMORY_FILESYSTEMS | INSTANCE_FILESYSTEMS
            and not _RUNTIME_STATE.search(mount.point)
        }
    return own_vantage(sorted(memory_mounts))


def listening(tables: Path = Path("/proc/self/net")) -> dict[str, object]:
    """The plan's fields for the TCP ports that listen on this machine."""
    try:
        # A kernel without IPv6 has no second table.
        text = "".join(path.read_text() for path in (tables / "tcp", *tables.glob("tcp6")))
    except OSError:
        return {"host_ports_left_out": None}
    rows = map(str.split, text.splitlines())
    ports = sorted({int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTEN})
    return {
        "host_ports": ports[:MAX_HOST_PORTS],
        "host_ports_left_out": len(ports[MAX_HOST_PORTS:]),
    }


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

    def accepts(place: tuple[str, int]) -> bool:
        with suppress(OSError), socket.create_connection(place, network.timeout_seconds):
            return True
        return False

    results = zip(places, side_by_side(accepts, places), strict=True)
    return sorted({address for (address, _), accepted in results if accepted})
