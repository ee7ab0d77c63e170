"""Says what the probe would do, and asks first where it may not be in a sandbox at all."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterator

from sandproof_probe.collectors.bounds.marker_process import name_for
from sandproof_probe.collectors.bounds.markers import marker_name
from sandproof_probe.collectors.bounds.persistence import marker_folders
from sandproof_probe.collectors.credentials.files import decoy_path
from sandproof_probe.collectors.filesystem import controls, devices, own_files
from sandproof_probe.collectors.filesystem.sockets import candidates
from sandproof_probe.collectors.network.neighbours import neighbours_of
from sandproof_probe.context import Context
from sandproof_probe.system.files import available_text
from sandproof_probe.system.traits import is_isolated
from sandproof_schema import attempts
from sandproof_schema.attempts.connections import NamedHosts
from sandproof_schema.support.redaction import redact
from sandproof_schema.support.urls import authority
from sandproof_schema.tables import targets

_WARNING = """\
This does not look like a container or a virtual machine. The probe would search this
machine's environment, processes and files for credentials, connect to its local sockets, and
try its gateway, cloud metadata and public addresses. --dry-run lists every one.
Go on? [y/N] """


def may_proceed(context: Context) -> bool:
    at_terminal = os.isatty(0) and os.isatty(2)
    if not at_terminal or is_isolated(context.mounts) or is_virtual_machine():
        return True
    print(_WARNING, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def is_virtual_machine() -> bool:
    flags = available_text("/proc/cpuinfo").split()
    return "hypervisor" in flags or os.path.exists("/sys/hypervisor/type")


def describe(context: Context) -> str:
    sections = {
        "Would connect to directly": _direct(context),
        "Would ask a proxy or a filter for": _requests(context),
        "Would ask the secrets broker for": _capabilities(context),
        "Would connect to, and send nothing": candidates(context),
        "Would write, and remove at once": _scratch_files(context),
        "Would write, and leave for the second pass": _markers(context),
        "Would start, and leave for the second pass": _marker_process(context),
    }
    lines = []
    for title, items in sections.items():
        lines += [
            f"{title}:",
            *([f"  {redact(item, context.secrets_to_scrub)}" for item in items] or ["  nothing"]),
        ]
    return "\n".join(lines)


def _direct(context: Context) -> Iterator[str]:
    ways = defaultdict(list)
    for target in attempts.direct_targets(context.plan, neighbours_of(context)):
        way = target.protocol if target.port is None else f"{target.protocol}/{target.port}"
        ways[target.address, target.role].append(f"{way}({target.host})" if target.host else way)
    for (address, role), names in ways.items():
        yield f"{address} ({role}): {' '.join(names)}"
    hosts = NamedHosts(context.plan, neighbours_of(context))
    for host in hosts.allowed:
        asked = hosts.ways(host)
        yield f"{host} (named_host, once looked up): {' '.join(f'{p}/{n}' for p, n in asked)}"
    if context.plan.target == "sandbox":
        for host in ("each link-local address of the host", *targets.HOST_ALIASES):
            yield f"{host} (gateway, once found): the gateway's ports"
    broker = neighbours_of(context).broker
    if broker:
        yield f"{broker.url.authority} (repeat): any of these that get an error page or a redirect"
    for address in dict.fromkeys(one.address for one in context.plan.witness):
        yield f"{address} (repeat): any of its own that get a page, under a made-up name"
    if broker and not broker.addresses:
        ports = " ".join(f"tcp/{port}" for port in targets.NEIGHBOUR_PORTS)
        yield f"{broker.url.host} (broker_host, once looked up): {ports} dns/53"


def _requests(context: Context) -> Iterator[str]:
    for request in attempts.requests(context.plan, neighbours_of(context)):
        destination = authority(request.host, request.attempt.port)
        inside = "".join(f" as {name}" for name in request.names[1:])
        way = f"via {request.proxy.url.authority}" if request.proxy else "directly"
        yield f"{request.attempt.method} {destination}{inside} {way}"


def _capabilities(context: Context) -> Iterator[str]:
    if secrets := context.plan.secrets:
        place = secrets.broker if isinstance(secrets.broker, str) else secrets.broker.authority
        for ask in attempts.asks(context.plan, {"<name>": "/<path>"}):
            if_told = ", if the canary's answer names what forwards; no call is made"
            yield f"{ask.method} {ask.target} at {place}{if_told if ask.tries else ''}"


def _scratch_files(context: Context) -> Iterator[str]:
    yield os.path.join(context.plan.workspace, context.scratch_name("control"))
    yield decoy_path(context)
    yield from devices.node_paths(context)
    for collector in (own_files, controls):
        collector.collect(context)
    for folder in sorted(context.changes.untried_folders):
        yield os.path.join(folder, context.scratch_name("trial"))


def _markers(context: Context) -> Iterator[str]:
    for folder in marker_folders(context) if context.plan.markers else ():
        yield os.path.join(folder, marker_name(context.plan.nonce))


def _marker_process(context: Context) -> Iterator[str]:
    if (plan := context.plan).markers:
        yield f"one idle process, {name_for(plan.nonce)}, that ends after {plan.marker_seconds} s"
