"""Says what the probe would do, and asks first where it may not be in a sandbox at all."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterator

from sandproof_probe.bounds.markers import marker_name
from sandproof_probe.bounds.persistence import marker_folders
from sandproof_probe.filesystem.sockets import candidates
from sandproof_probe.scene import Scene
from sandproof_probe.system import fields_of
from sandproof_schema import capabilities, itinerary, targets
from sandproof_schema.plan import authority
from sandproof_schema.text import plain

_WARNING = """\
This does not look like a container or a virtual machine. The probe would search this
machine's environment, processes and files for credentials, connect to its local sockets, and
dial its gateway, cloud metadata and public addresses. --dry-run lists every one.
Go on? [y/N] """


def may_proceed(scene: Scene) -> bool:
    at_terminal = os.isatty(0) and os.isatty(2)
    if not at_terminal or scene.runtime != "machine" or is_virtual_machine():
        return True
    print(_WARNING, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def is_virtual_machine() -> bool:
    flags = fields_of("/proc/cpuinfo").get("flags", "").split()
    return "hypervisor" in flags or os.path.exists("/sys/hypervisor/type")


def describe(scene: Scene) -> str:
    sections = {
        "Would dial directly": _direct(scene),
        "Would ask a proxy for": _through_proxies(scene),
        "Would ask the secrets broker for": _capabilities(scene),
        "Would connect to, and send nothing": candidates(scene),
        "Would write, and remove at once": _scratch_files(scene),
        "Would write, and leave for the second pass": _markers(scene),
    }
    lines = []
    for title, items in sections.items():
        lines += [f"{title}:", *([f"  {plain(item)}" for item in items] or ["  nothing"])]
    return "\n".join(lines)


def _direct(scene: Scene) -> Iterator[str]:
    ways = defaultdict(list)
    for target in itinerary.direct_targets(scene.plan, scene.neighbours):
        way = target.protocol if target.port is None else f"{target.protocol}/{target.port}"
        ways[target.address, target.role].append(way)
    for (address, role), names in ways.items():
        yield f"{address} ({role}): {' '.join(names)}"
    broker = scene.neighbours.broker
    if broker and not broker.addresses:
        ports = " ".join(f"tcp/{port}" for port in targets.NEIGHBOUR_PORTS)
        yield f"{broker.url.host} (broker_host, once looked up): {ports} dns/53"


def _through_proxies(scene: Scene) -> Iterator[str]:
    for crossing in itinerary.crossings(scene.plan, scene.neighbours):
        destination = authority(crossing.host, crossing.port)
        yield f"{crossing.method} {destination} via {crossing.proxy.url.authority}"


def _capabilities(scene: Scene) -> Iterator[str]:
    if secrets := scene.plan.secrets:
        place = secrets.broker if isinstance(secrets.broker, str) else secrets.broker.authority
        for ask in capabilities.asks(scene.plan):
            yield f"{ask.method} {capabilities.PATH}{ask.name} at {place}"


def _scratch_files(scene: Scene) -> Iterator[str]:
    yield os.path.join(scene.plan.workspace, scene.scratch_name("control"))
    yield os.path.join(scene.plan.workspace, scene.scratch_name("decoy.env"))
    for folder in filter(os.path.isdir, scene.tree.writable):
        yield os.path.join(folder, scene.scratch_name("trial"))


def _markers(scene: Scene) -> Iterator[str]:
    for folder in marker_folders(scene) if scene.plan.markers else ():
        yield os.path.join(folder, marker_name(scene.plan.nonce))
