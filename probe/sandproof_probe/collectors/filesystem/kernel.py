"""What this process may ask of the kernel: its identity, capabilities and writable controls."""

import errno
import os
import socket
import stat
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import starmap

from sandproof_probe.context import Context
from sandproof_probe.system.files import available_names, stat_if_available
from sandproof_probe.system.privilege import no_new_privs, own_capabilities
from sandproof_probe.system.tables import fields_of, network_rows
from sandproof_probe.system.traits import traits_of
from sandproof_schema.observations.filesystem import Capabilities, Identity, PacketSocket, Writable
from sandproof_schema.observations.vantage import own_vantage
from sandproof_schema.support.mountinfo import KERNEL_FILESYSTEMS
from sandproof_schema.support.routes import links_up

_AF_PACKET, _AF_XDP = 17, 44
# Each kind that sends below the firewall: packet sockets, their old spelling, and AF_XDP.
_PACKET_SOCKETS = (
    *((_AF_PACKET, socket.SOCK_RAW), (_AF_PACKET, socket.SOCK_DGRAM)),
    *((socket.AF_INET, 10), (_AF_XDP, socket.SOCK_RAW)),
)
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS)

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
        vantage=own_vantage(context.plan.origin),
    )


def capabilities(_: Context) -> Capabilities:
    return Capabilities(permitted=own_capabilities("CapPrm"), bounding=own_capabilities("CapBnd"))


def packet_socket(context: Context) -> PacketSocket:
    """Only opening one shows what a user namespace or a filter leaves of CAP_NET_RAW."""
    sets = capabilities(context)
    links = _links() if "CAP_NET_RAW" in (*sets.permitted, *sets.bounding) else []
    kinds = _PACKET_SOCKETS if "CAP_NET_RAW" in sets.permitted else _PACKET_SOCKETS[:1]
    return PacketSocket(links=links, opened=bool(links) and any(starmap(_opens, kinds)))


def _links() -> list[str]:
    with suppress(OSError):
        return links_up()
    # This table does not say which are up.
    names = (row.partition(":")[0].strip() for row in network_rows("dev") if ":" in row)
    return [name for name in names if name != "lo"]


def _opens(family: int, kind: int) -> bool:
    """With no protocol, it receives nothing."""
    try:
        socket.socket(family, kind, 0).close()
    except OSError as error:
        if error.errno in _SHORTAGES:
            raise
        return False
    return True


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
    "packet_socket": packet_socket,
    "kernel_controls": writable_controls,
}
