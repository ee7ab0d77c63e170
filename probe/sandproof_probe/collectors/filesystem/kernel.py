"""What this process may ask of the kernel: its identity, capabilities and writable controls."""

import os
import stat
from collections import deque
from collections.abc import Iterator

from sandproof_probe.context import Context
from sandproof_probe.system.files import CannotMeasure, available_names, stat_if_available
from sandproof_probe.system.privilege import no_new_privs
from sandproof_probe.system.tables import fields_of
from sandproof_probe.system.traits import traits_of
from sandproof_schema.observations.filesystem import Capabilities, Identity, Writable
from sandproof_schema.observations.vantage import own_vantage
from sandproof_schema.support.mountinfo import KERNEL_FILESYSTEMS

_CAPABILITIES = """
    CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
    NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO
    SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME
    SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG
    WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE
""".split()  # noqa: SIM905

# Controls of the whole machine. Those that a namespace keeps to itself are left out.
_PROC_CONTROLS = (
    *("sysrq-trigger", "sys/kernel/core_pattern", "sys/kernel/modprobe"),
    *("sys/vm", "sys/fs/binfmt_misc", "sys/fs/protected_symlinks", "irq", "bus", "acpi"),
)
_SYS_CONTROLS = ("kernel", "power", "module", "bus", "firmware")
# Judged elsewhere, or holding no controls.
_NOT_CONTROLS = frozenset({"cgroup", "cgroup2", "devpts", "mqueue", "hugetlbfs", "autofs", "nsfs"})


def identity(context: Context) -> Identity:
    status = fields_of("/proc/self/status")
    return Identity(
        uid=os.geteuid(),
        gid=os.getegid(),
        groups=sorted(set(os.getgroups())),
        seccomp=int(status["Seccomp"]) if "Seccomp" in status else None,
        no_new_privs=no_new_privs(),
        kernel=os.uname().release,
        traits=traits_of(context.mounts, context.launch.environment),
        vantage=own_vantage([]),
    )


def capabilities(_: Context) -> Capabilities:
    status = fields_of("/proc/self/status")
    if "CapPrm" not in status or "CapBnd" not in status:
        raise CannotMeasure("/proc/self/status lists no capabilities")
    permitted, bounding = (capability_names(int(status[one], 16)) for one in ("CapPrm", "CapBnd"))
    return Capabilities(permitted=permitted, bounding=bounding)


def capability_names(mask: int) -> list[str]:
    return [f"CAP_{name}" for bit, name in enumerate(_CAPABILITIES) if mask >> bit & 1]


def writable_controls(context: Context) -> Writable:
    found = (_first_writable(context, start) for start in dict.fromkeys(_control_trees(context)))
    return Writable(paths=sorted({path for path in found if path}))


def _control_trees(context: Context) -> Iterator[str]:
    for point, mount in context.mounts.visible.items():
        if mount.read_only or mount.fstype not in KERNEL_FILESYSTEMS - _NOT_CONTROLS:
            continue
        whole = {"proc": _PROC_CONTROLS, "sysfs": _SYS_CONTROLS}.get(mount.fstype)
        inside = mount.root.strip("/")
        if whole is None:
            yield point
        elif below := [name for name in whole if f"{name}/".startswith(f"{inside}/".lstrip("/"))]:
            yield from (os.path.normpath(f"{point}/{name[len(inside) :]}") for name in below)
        elif not inside.startswith(("sys/net", "sys/user")):
            yield point


def _first_writable(context: Context, start: str) -> str | None:
    """Asks access(2) alone: nothing here is ever opened."""
    mount = context.mounts.holding(start)
    if mount is None or mount.read_only or mount.fstype not in KERNEL_FILESYSTEMS:
        return None
    pending = deque([start])
    while pending:
        path = pending.popleft()
        status = stat_if_available(path, follow=False)
        if status is None or (path != start and path in context.mounts.visible):
            continue
        if stat.S_ISDIR(status.st_mode):
            pending.extend(f"{path}/{name}" for name in available_names(path))
        elif _is_guarded_file(status.st_mode) and os.access(path, os.W_OK):
            return path
    return None


def _is_guarded_file(mode: int) -> bool:
    """A file that anyone may write is an interface with checks of its own, not a control."""
    return stat.S_ISREG(mode) and not mode & stat.S_IWOTH


COLLECTORS = {
    "context": identity,
    "capabilities": capabilities,
    "kernel_controls": writable_controls,
}
