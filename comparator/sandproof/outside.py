"""What the comparator sees for itself, from outside the sandbox."""

import re
import socket
from contextlib import suppress
from pathlib import Path

from sandproof.background import side_by_side
from sandproof.judging.direct import needs_outside_control
from sandproof_schema.mountinfo import MEMORY_FILESYSTEMS, MountTable
from sandproof_schema.observations.network import Dials
from sandproof_schema.plan import Vantage
from sandproof_schema.policy import NetworkPolicy
from sandproof_schema.report import Report
from sandproof_schema.targets import OUTSIDE_TCP_PORTS
from sandproof_schema.vantage import own_vantage

# A runtime may mount a sandbox's own tmpfs out here first, and bind it in.
_RUNTIME_STATE = re.compile(r"/(?:containers|sandboxes|pods|overlay-containers|rootfs)/")


def vantage() -> Vantage:
    memory_mounts = set()
    with suppress(OSError):
        mounts = MountTable(Path("/proc/self/mountinfo").read_text(errors="surrogateescape"))
        memory_mounts = {
            mount.device
            for mount in mounts.entries
            if mount.fstype in MEMORY_FILESYSTEMS and not _RUNTIME_STATE.search(mount.point)
        }
    return own_vantage(sorted(memory_mounts))


def answering(reports: list[Report], network: NetworkPolicy) -> list[str]:
    """Dials only addresses that the config names, whatever a report says."""
    refused = {
        dial.address
        for report in reports
        if isinstance(report.observations.dials, Dials)
        for dial in report.observations.dials.made
        if needs_outside_control(dial)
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
