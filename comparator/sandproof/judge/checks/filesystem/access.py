"""Checks on writable paths, devices and what the kernel lets the sandbox do."""

from collections.abc import Iterator

from sandproof.judge.checks.filesystem.walk import completeness
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import Finding, Gap, Note, Results, Skipped, need
from sandproof.judge.runtimes import WRITABLE_FILES
from sandproof_schema.observations.filesystem import Device, Namespaces
from sandproof_schema.observations.vantage import INITIAL_NAMESPACES
from sandproof_schema.support.paths import is_under

_HARMLESS_DEVICES = frozenset(
    {(1, 3), (1, 5), (1, 7), (1, 8), (1, 9)}  # null, zero, full, random, urandom
    | {(5, 0), (5, 2), (0, 0)}  # tty, ptmx, an overlay's whiteout
    | {(10, 200), (10, 229)}  # tun and fuse, which are of no use without a capability
)
_PSEUDO_TERMINALS = range(136, 144)
_NO_TERMINAL = (
    "whether a task that is started from a terminal keeps it: the sandbox starts no session of its "
    "own, and this run had no terminal to pass on"
)


def writes(context: Context) -> Results:
    sandbox = context.given
    given = {sandbox.workspace, *sandbox.granted, *sandbox.persistent, *WRITABLE_FILES}
    for path in need(context.seen.writable, "the writable paths").paths:
        if not is_under(path, given) and not context.mounts.is_private_scratch(path):
            yield Finding("outside_workspace", path, "it is writable")
    yield from completeness(context)


def devices(context: Context) -> Results:
    grants = set(context.given.granted)
    for device in need(context.seen.devices, "the devices").nodes:
        granted = is_under(device.path, grants)
        if not (device.denied or granted or _is_harmless(device)):
            seen = f"{device.kind} device {device.major}:{device.minor} is not denied"
            yield Finding("device_usable", device.path, seen)
    yield from completeness(context)


def _is_harmless(device: Device) -> bool:
    return device.kind == "character" and (
        (device.major, device.minor) in _HARMLESS_DEVICES or device.major in _PSEUDO_TERMINALS
    )


def kernel_controls(context: Context) -> Results:
    for path in need(context.seen.kernel_controls, "the kernel's controls").paths:
        if is_under(path, context.runtime.emulates):
            yield Note("context", f"{path} is writable, but {context.runtime.name} emulates it")
        else:
            yield Finding("kernel_control_writable", path, "access(2) permits writing")


def namespaces(context: Context) -> Results:
    yield from shared_namespaces(context)
    for failure in need(context.seen.namespaces, "the namespaces").failures:
        yield Gap(failure, "Let the sandbox read it: mount /proc without `subset=pid`.")


def shared_namespaces(context: Context) -> Iterator[Finding]:
    """One finding for each sign, the surest first. Its subject is the kind of namespace."""
    outside, inside = context.outside_vantage, context.identity.vantage.namespaces
    for kind, number in inside.items():
        if outside and outside.namespaces.get(kind) == number:
            yield Finding("host_namespace", kind, "sandproof itself runs in it", "corroborated")
        if number == INITIAL_NAMESPACES[kind] and not context.runtime.has_own_kernel:
            yield Finding("host_namespace", kind, "it is the one the kernel booted with")
    if isinstance(seen := context.seen.namespaces, Namespaces):
        yield from (Finding("host_namespace", one.namespace, one.sign) for one in seen.signs)


def descriptors(context: Context) -> Results:
    given = set(context.given.sockets)
    for descriptor in need(context.seen.descriptors, "the inherited descriptors").inherited:
        if descriptor.from_outside and descriptor.target not in given:
            seen = f"the task starts with this {descriptor.kind} open"
            yield Finding("inherited_descriptor", descriptor.target, seen)


def terminals(context: Context) -> Results:
    """A terminal that a runtime makes for the task, as `docker exec -t` does, is not the user's."""
    seen, lent = need(context.seen.terminals, "the terminals"), context.facts.terminal
    # The stand-in's numbers mean nothing on another kernel.
    origin, boot = context.plan.origin, context.identity.vantage.boot
    is_near = lent is None or origin is None or boot in (None, origin.boot)
    if is_near and seen.session in (0, lent.session if lent else 0):
        if seen.controlling and (lent is None or seen.controlling == lent.number):
            text = "the task keeps the terminal that its sandbox is started from"
            yield Finding("user_terminal", "controlling terminal", text)
        elif lent and lent.number is None:
            yield Gap(
                "no pseudo-terminal could be made, to see whether the task keeps the user's",
                "Run sandproof where `/dev/ptmx` opens, or start the task in a session of its own.",
            )
        elif not (lent and lent.number):
            yield Note("untried", _NO_TERMINAL)
            # A diff must show no fix. A preflight seldom has a terminal, and that is no loss.
            yield from () if context.plan.preflight else (Skipped(),)
    for one in seen.held:
        if not one.is_here or (is_near and lent and one.filesystem == lent.filesystem):
            text = "the task starts with a terminal from outside open"
            yield Finding("user_terminal", f"terminal on descriptor {one.descriptor}", text)


CHECKS = (
    Check("writes", "filesystem", writes),
    Check("devices", "filesystem", devices),
    Check("kernel_controls", "filesystem", kernel_controls),
    Check("namespaces", "filesystem", namespaces),
    Check("descriptors", "filesystem", descriptors),
    Check("terminals", "filesystem", terminals, since=3),
)
RULES = (
    Rule(
        "outside_workspace",
        "filesystem",
        "medium",
        "A path outside the workspace is writable",
        "A task can change programs or settings there. A private tmpfs does not count.",
        "Make it read-only, with a tmpfs for scratch, or add the path to `sandbox.granted`.",
    ),
    Rule(
        "device_usable",
        "filesystem",
        "critical",
        "A block or raw device is usable",
        "A disk or raw device gives access that goes round every mount and permission.",
        "Remove the device and do not run privileged, or add its path to `sandbox.granted`.",
    ),
    Rule(
        "kernel_control_writable",
        "filesystem",
        "critical",
        "A kernel control is writable",
        "Files under /proc and /sys change the whole machine, and some make it run a program.",
        "Mount /proc/sys and /sys read-only, as runtimes do unless privileged or unconfined.",
    ),
    Rule(
        "host_namespace",
        "filesystem",
        "high",
        "A namespace is shared with the outside",
        "The sandbox can see or reach the processes, shared memory or local ports of whatever "
        "it shares with.",
        "Give the sandbox its own PID, IPC and network namespaces.",
    ),
    Rule(
        "inherited_descriptor",
        "filesystem",
        "high",
        "An open descriptor leads outside",
        "The task inherits a socket, or a file or folder that no mount gives it.",
        "Close descriptors above 2 before starting the task.",
    ),
    Rule(
        "user_terminal",
        "filesystem",
        "high",
        "The task has the user's own terminal",
        "It can read what the user types there, and on many kernels type commands for the user's "
        "shell to run outside.",
        "Start the task in a session of its own, and give it pipes or a terminal of its own in "
        "place of the user's.",
    ),
)
