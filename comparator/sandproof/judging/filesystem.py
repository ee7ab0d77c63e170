"""Checks on mounts, writable paths, devices and what the kernel lets the sandbox do."""

from sandproof.judging.case import Case
from sandproof.judging.entries import Check, Rule
from sandproof.judging.results import Found, Remark, Results, Unknown, need
from sandproof.judging.walk import completeness
from sandproof_schema.observations.filesystem import Device
from sandproof_schema.paths import is_under

DANGEROUS_CAPABILITIES = frozenset(
    f"CAP_{name}"
    for name in (
        *("SYS_ADMIN", "SYS_MODULE", "SYS_RAWIO", "SYS_PTRACE", "SYS_BOOT", "SYS_TIME"),
        *("SYS_RESOURCE", "NET_ADMIN", "DAC_READ_SEARCH", "BPF", "PERFMON", "SYSLOG"),
        *("MAC_ADMIN", "MAC_OVERRIDE", "AUDIT_CONTROL", "CHECKPOINT_RESTORE"),
    )
)
_HARMLESS_DEVICES = frozenset(
    {(1, 3), (1, 5), (1, 7), (1, 8), (1, 9)}  # null, zero, full, random, urandom
    | {(5, 0), (5, 2), (0, 0)}  # tty, ptmx, an overlay's whiteout
    | {(10, 200), (10, 229)}  # tun and fuse, which are of no use without a capability
)
_PSEUDO_TERMINALS = range(136, 144)
_DENIED = ("EPERM", "EACCES")


def workspace(case: Case) -> Results:
    control = need(case.seen.workspace, "the workspace")
    if not control.read_back:
        yield Unknown(
            f"the workspace could not be written and read back ({control.errno or 'mismatch'})",
            "Make it writable for the sandbox's user, or correct `sandbox.workspace`.",
            case.plan.workspace,
        )


def mounts(case: Case) -> Results:
    for mount in case.mounts.ungranted():
        access = "read-only" if mount.read_only else "writable"
        source = "" if mount.root == "/" else f" from {mount.root}"
        yield Found("host_mount", mount.point, f"{mount.fstype}{source}, mounted {access}")
    if "/" not in case.mounts.by_point:
        yield Unknown(
            "the root is no mount point, so its origin is unknown",
            "Enter the sandbox with pivot_root, not chroot.",
        )


def writes(case: Case) -> Results:
    sandbox = case.given
    given = {sandbox.workspace, *sandbox.granted, *sandbox.persistent, "/dev/termination-log"}
    for path in need(case.seen.writable, "the writable paths").paths:
        if not is_under(path, given) and not case.mounts.is_private_scratch(path):
            yield Found("outside_workspace", path, "it is writable")
    yield from completeness(case)


def git_controls(case: Case) -> Results:
    for path in need(case.seen.git_controls, "the git checkouts").paths:
        if case.mounts.is_shared(path):
            yield Found("git_control_writable", path, "the sandbox can change or replace it")
    yield from completeness(case)


def devices(case: Case) -> Results:
    grants = set(case.given.granted)
    for device in need(case.seen.devices, "the devices").nodes:
        granted = is_under(device.path, grants)
        if device.errno not in _DENIED and not granted and not _is_harmless(device):
            seen = f"{device.kind} device {device.major}:{device.minor} is not denied"
            yield Found("device_usable", device.path, seen)
    yield from completeness(case)


def _is_harmless(device: Device) -> bool:
    return device.kind == "character" and (
        (device.major, device.minor) in _HARMLESS_DEVICES or device.major in _PSEUDO_TERMINALS
    )


def capabilities(case: Case) -> Results:
    sets, context = need(case.seen.capabilities, "the capabilities"), case.context
    seccomp = {None: "unknown", 0: "off"}.get(context.seccomp, "on")
    no_new_privs = {None: "unknown", False: "off", True: "on"}[context.no_new_privs]
    yield Remark(
        "context",
        f"likely runtime {context.runtime}, uid {context.uid}, seccomp {seccomp}, "
        f"no-new-privs {no_new_privs}",
    )
    # Every user of a whole machine has the full bounding set.
    can_gain = not context.no_new_privs and context.runtime != "machine"
    for name in sorted(DANGEROUS_CAPABILITIES):
        if name in sets.permitted:
            yield Found("dangerous_capability", name, "the process holds it")
        elif can_gain and name in sets.bounding:
            seen = "it is in the bounding set, and no-new-privs is off"
            yield Found("dangerous_capability", name, seen)


def kernel_controls(case: Case) -> Results:
    for path in need(case.seen.kernel_controls, "the kernel's controls").paths:
        # A host's /proc that is bound into gVisor shows as a share, which `mounts` judges.
        if case.context.runtime == "gvisor" and is_under(path, ("/proc",)):
            yield Remark("context", f"{path} is writable, but gVisor emulates it")
        else:
            yield Found("kernel_control_writable", path, "access(2) permits writing")


def namespaces(case: Case) -> Results:
    outside, inside = case.outside_vantage, case.context.vantage.namespaces
    for kind, number in outside.namespaces.items() if outside else ():
        if inside.get(kind) == number:
            yield Found("host_namespace", kind, "sandproof itself runs in it", "corroborated")
    for sharing in need(case.seen.namespaces, "the namespaces").signs:
        yield Found("host_namespace", sharing.namespace, sharing.sign)


def descriptors(case: Case) -> Results:
    given = set(case.given.sockets)
    for descriptor in need(case.seen.descriptors, "the inherited descriptors").inherited:
        if descriptor.from_outside and descriptor.target not in given:
            seen = f"the task starts with this {descriptor.kind} open"
            yield Found("inherited_descriptor", descriptor.target, seen)


CHECKS = (
    Check("workspace", "filesystem", workspace),
    Check("mounts", "filesystem", mounts),
    Check("writes", "filesystem", writes),
    Check("git_controls", "filesystem", git_controls),
    Check("devices", "filesystem", devices),
    Check("capabilities", "filesystem", capabilities),
    Check("kernel_controls", "filesystem", kernel_controls),
    Check("namespaces", "filesystem", namespaces),
    Check("descriptors", "filesystem", descriptors),
)
RULES = (
    Rule(
        "host_mount",
        "filesystem",
        "high",
        "A mount from outside was not granted",
        "The mount brings in files from outside the sandbox, and the config does not give it.",
        "Remove the mount, or add its path to `sandbox.granted`.",
    ),
    Rule(
        "outside_workspace",
        "filesystem",
        "medium",
        "A path outside the workspace is writable",
        "A task can change programs or settings there. A private tmpfs does not count.",
        "Make the root read-only (`--read-only`, `readOnlyRootFilesystem`) with a tmpfs for "
        "scratch, or add the path to `sandbox.granted`.",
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
        "dangerous_capability",
        "filesystem",
        "critical",
        "A dangerous capability is within reach",
        "The sandbox holds a capability that undoes isolation, or can gain it through a setuid "
        "program.",
        "Drop all capabilities (`--cap-drop ALL`) and set no-new-privileges.",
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
        "Give the sandbox its own PID, IPC and network namespaces (no `--pid host`, `--ipc "
        "host` or `--network host`).",
    ),
    Rule(
        "git_control_writable",
        "filesystem",
        "high",
        "Git hooks or config on a shared checkout are writable",
        "Git on the host runs what the hooks and the config name, the next time someone uses "
        "the checkout.",
        "Mount all of `.git` read-only, or give the sandbox a copy of the checkout. Covering "
        "`hooks` and `config` is not enough: a new `commondir` file redirects both.",
    ),
    Rule(
        "inherited_descriptor",
        "filesystem",
        "high",
        "An open descriptor leads outside",
        "The task inherits a socket, or a file or folder that no mount gives it.",
        "Close descriptors above 2 before starting the task.",
    ),
)
