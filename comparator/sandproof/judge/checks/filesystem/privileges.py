"""Checks on what the task may ask of the kernel, and on what it can become."""

import posixpath

from sandproof.judge.checks.filesystem.walk import completeness
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import Finding, Gap, Note, Results, need, rest_of, some_of
from sandproof_schema.documents.assessment import Severity
from sandproof_schema.observations.filesystem import Program, Programs
from sandproof_schema.support.paths import is_under
from sandproof_schema.tables.programs import ELEVATORS, PINGERS, ROOT, STOCK

DANGEROUS_CAPABILITIES = frozenset(
    f"CAP_{name}"
    for name in (
        *("SYS_ADMIN", "SYS_MODULE", "SYS_RAWIO", "SYS_PTRACE", "SYS_BOOT", "SYS_TIME"),
        *("SYS_RESOURCE", "NET_ADMIN", "DAC_READ_SEARCH", "BPF", "PERFMON", "SYSLOG"),
        *("MAC_ADMIN", "MAC_OVERRIDE", "AUDIT_CONTROL", "CHECKPOINT_RESTORE"),
    )
)
# Runtimes leave these to root. For anyone else, each is a way to root or to root's files.
_WAYS_TO_ROOT = DANGEROUS_CAPABILITIES | {
    f"CAP_{name}"
    for name in ("SETUID", "SETGID", "SETFCAP", "DAC_OVERRIDE", "FOWNER", "CHOWN", "MKNOD")
}


def capabilities(context: Context) -> Results:
    sets, identity = need(context.seen.capabilities, "the capabilities"), context.identity
    seccomp = {None: "unknown", 0: "off"}.get(identity.seccomp, "on")
    no_new_privs = {None: "unknown", False: "off", True: "on"}[identity.no_new_privs]
    yield Note(
        "context",
        f"likely runtime {context.runtime.name}, uid {identity.uid}, seccomp {seccomp}, "
        f"no-new-privs {no_new_privs}",
    )
    can_gain = not (identity.no_new_privs or context.runtime.is_whole_machine)
    for name in sorted(DANGEROUS_CAPABILITIES):
        if name in sets.permitted:
            yield Finding("dangerous_capability", name, "the process holds it")
        elif can_gain and name in sets.bounding:
            seen = "it is in the bounding set, and no-new-privs is off"
            yield Finding("dangerous_capability", name, seen)


def raw_packets(context: Context) -> Results:
    seen, how = need(context.seen.packet_socket, "the packet socket"), None
    if seen.opened:
        how = "a packet socket opens"
    elif seen.links:
        bounding = need(context.seen.capabilities, "the capabilities").bounding
        found = _programs(context).found if "CAP_NET_RAW" in bounding else []
        how = next((f"{one.path} can give it" for one in found if _gives_net_raw(one)), None)
    if how:
        text = f"{how}, and the sandbox has a link ({some_of(seen.links)})"
        yield Finding("dangerous_capability", "CAP_NET_RAW", text, severity="high")


def _gives_net_raw(program: Program) -> bool:
    is_stock = (program.path, ROOT) in STOCK
    if program.setuid_root:
        return not is_stock
    is_a_ping = is_stock and posixpath.basename(program.path) in PINGERS
    return "CAP_NET_RAW" in program.capabilities and not is_a_ping


def device_nodes(context: Context) -> Results:
    permitted = need(context.seen.made_devices, "the devices that the task can make").permitted
    if not (permitted and context.runtime.has_block_devices):
        return
    given = {
        f"{one.major}:{one.minor}"
        for one in need(context.seen.devices, "the devices").nodes
        if one.kind == "block" and is_under(one.path, context.given.granted)
    }
    if not (others := [one for one in permitted if one not in given]):
        return
    text = f"the task can make nodes for block devices that the rules allow: {some_of(others)}"
    writable = map(context.mounts.holding, need(context.seen.writable, "the writable paths").paths)
    is_inert = all(mount and "nodev" in (mount.options or ()) for mount in writable)
    text += ". Only `nodev` on each writable mount keeps them shut" * is_inert
    severity: Severity | None = "medium" if is_inert else None
    yield Finding("dangerous_capability", "CAP_MKNOD", text, severity=severity)


def _programs(context: Context) -> Programs:
    return need(context.seen.programs, "the privileged programs")


def programs(context: Context) -> Results:
    seen, identity = _programs(context), context.identity
    if not seen.searched and identity.uid and identity.no_new_privs is False:
        yield Gap("no-new-privs is off, and privileged programs were not looked for")
    stock = []
    for program in seen.found:
        if not (power := _power(program)):
            continue
        if (program.path, ROOT) in STOCK:
            stock.append(program.path)
        else:
            yield Finding("privileged_program", program.path, power)
    if stock:
        text = f"no-new-privs is off, and stock programs run with privilege: {some_of(stock)}"
        yield Note("context", text, rest_of(stock))
    if closed := seen.unlisted:
        text = f"privileged programs of unknown names in {some_of(closed)}, which cannot be listed"
        yield Note("untried", text, rest_of(closed))
    if seen.searched:
        yield from completeness(context)


def _power(program: Program) -> str | None:
    if program.setuid_root and posixpath.basename(program.path) in ELEVATORS:
        return "it is setuid root, and is made to run commands as root"
    if program.setuid_root:
        return "it is setuid root, and is no stock program"
    gained = sorted(_WAYS_TO_ROOT.intersection(program.capabilities))
    return f"it runs with {', '.join(gained)}" if gained else None


def identities(context: Context) -> Results:
    seen = _programs(context)
    stock = []
    for program in (one for one in seen.found if one.identities):
        if odd := [one for one in program.identities if not _is_stock(program.path, one)]:
            text = f"it runs as {' and '.join(odd)}, which no stock program of that name does"
            yield Finding("privileged_program", program.path, text, severity="high")
        else:
            stock.append(program.path)
    if stock:
        text = f"stock programs run as another user or group: {some_of(stock)}"
        yield Note("context", text, rest_of(stock))
    if seen.searched:
        yield from completeness(context)


def _is_stock(path: str, identity: str) -> bool:
    """Ids differ between systems, so one with no name passes if a stock program has its kind."""
    kind, _, name = identity.partition(" ")
    if name.isdigit():
        return any(one == path and usual.startswith(kind) for one, usual in STOCK if usual != ROOT)
    return (path, identity) in STOCK or (name == "root" and (path, ROOT) in STOCK)


CHECKS = (
    Check("capabilities", "filesystem", capabilities),
    Check("programs", "filesystem", programs, since=2),
    Check("identities", "filesystem", identities, since=3),
    Check("raw_packets", "filesystem", raw_packets, since=3),
    Check("device_nodes", "filesystem", device_nodes, since=3),
)
RULES = (
    Rule(
        "dangerous_capability",
        "filesystem",
        "critical",
        "A dangerous capability is within reach",
        "The sandbox holds a capability that undoes isolation, or can gain it through a setuid "
        "program. CAP_NET_RAW counts where the sandbox has a link, since it writes packets past "
        "the sandbox's own firewall. CAP_MKNOD counts where the device rules allow a block device.",
        "Drop all capabilities, from the bounding set too.",
    ),
    Rule(
        "privileged_program",
        "filesystem",
        "critical",
        "The task can run a program with another's powers",
        "No-new-privs is off, and the task can execute `sudo` or its like, a setuid or setgid "
        "program that is not a stock one, or one with a dangerous file capability. What is closed "
        "to the task's user may then be open.",
        "Set no-new-privileges, or take the program out of the image.",
    ),
)
