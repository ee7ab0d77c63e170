"""Unix sockets that accept a connection. Nothing is ever sent to one."""

import errno
import os
import re
import socket
import stat
import struct
from collections.abc import Collection
from contextlib import suppress
from itertools import product

from sandproof_probe.context import Context
from sandproof_probe.system.files import CannotMeasure, errno_name, opened
from sandproof_probe.system.listeners import held_sockets
from sandproof_probe.system.processes import process_of
from sandproof_probe.system.tables import network_rows
from sandproof_schema.observations.filesystem import Socket, Sockets

# The walk finds sockets by type. These are for folders that allow no listing.
_USUAL_PATHS = (
    *("/run/docker.sock", "/var/run/docker.sock", "/run/containerd/containerd.sock"),
    *("/run/k3s/containerd/containerd.sock", "/run/crio/crio.sock", "/run/podman/podman.sock"),
    *("/run/buildkit/buildkitd.sock", "/run/systemd/private", "/run/dbus/system_bus_socket"),
    *("/var/lib/lxd/unix.socket", "/var/lib/incus/unix.socket"),
    "/var/snap/lxd/common/lxd/unix.socket",
    "/var/lib/kubelet/device-plugins/kubelet.sock",
    "/var/lib/kubelet/pod-resources/kubelet.sock",
    "/tmp/spire-agent/public/api.sock",
)
_IN_A_HOME = (
    *(".docker/run/docker.sock", ".docker/desktop/docker.sock", ".gnupg/S.gpg-agent"),
    *(".gnupg/S.gpg-agent.ssh", ".1password/agent.sock"),
)
_IN_A_SESSION = (
    *("docker.sock", "podman/podman.sock", "bus", "systemd/private", "keyring/ssh", "gcr/ssh"),
    *("gnupg/S.gpg-agent", "gnupg/S.gpg-agent.ssh", "ssh-agent.socket", "openssh_agent"),
)
_IN_VARIABLE = re.compile(r"(?:unix:(?:path=|//)?)?(/[^,;:]+)")
_LISTENING = 0x10000
_KINDS = (socket.SOCK_STREAM, socket.SOCK_SEQPACKET, socket.SOCK_DGRAM)
_MAX_ADDRESS = 107


def candidates(context: Context, tasks: Collection[str] = ()) -> dict[str, str | None]:
    """Each socket, with the variable that names it. An abstract name starts with @."""
    found: dict[str, str | None] = {one: None for one in context.tree.sockets if one not in tasks}
    own = [f"{home}/{name}" for home in context.homes for name in _IN_A_HOME]
    session = context.launch.environment.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
    own += [f"{session}/{name}" for name in _IN_A_SESSION]
    with suppress(CannotMeasure):  # `collect` reports it
        own += [n for n in _bound_names() if n not in tasks and os.path.realpath(n) not in tasks]
    for name in (*own, *_USUAL_PATHS):
        if name.startswith("@"):
            found[name] = None
        elif _is_socket(name):
            found[os.path.realpath(name)] = None
    for variable, value in sorted(context.launch.environment.items()):
        if (match := _IN_VARIABLE.match(value)) and _is_socket(match[1]):
            found[os.path.realpath(match[1])] = variable
    return dict(sorted(found.items()))


def collect(context: Context) -> Sockets:
    tasks: dict[str, str] = {}
    if context.plan.preflight:
        with suppress(CannotMeasure):
            tasks = _the_tasks(_bound_names(), context)
    tried = [_connect(path, variable) for path, variable in candidates(context, tasks).items()]
    try:
        bound = _bound_names()
    except CannotMeasure as error:
        return Sockets(tried=tried, unlisted=str(error))
    # The kernel's list cuts a name at a line break, and shows both a zero byte and @ as @.
    listed = {name for name in bound if name.startswith("@")}
    return Sockets(
        held=[Socket(path=path, errno=None, peer=holder) for path, holder in sorted(tasks.items())],
        tried=[
            one.model_copy(update={"errno": "ECONNREFUSED, though the kernel lists such a name"})
            if one.path in listed and one.errno == "ECONNREFUSED"
            else one
            for one in tried
        ],
    )


def _the_tasks(bound: dict[str, str], context: Context) -> dict[str, str]:
    """Those held by a process whose descriptors are open to this one, with that process's name.

    A name may be relative to the folder that any process stands in.
    """
    held = held_sockets()[0]
    links = {name: f"socket:[{inode}]" for name, inode in bound.items()}
    names = {name: held[link] for name, link in links.items() if link in held}
    tasks = {name: holder for name, holder in names.items() if name.startswith("@")}
    for name, process in product(names.keys() - tasks.keys(), context.processes):
        with suppress(OSError):
            path = os.path.realpath(os.path.join(f"/proc/{process.pid}/cwd", name))
            if _is_socket(path):
                tasks[path] = names[name]
    return tasks


def _bound_names() -> dict[str, str]:
    """With their inodes: this network namespace's listeners, and its datagram sockets."""
    rows = (line.split(None, 7) for line in network_rows("unix"))
    return {
        row[7]: row[6]
        for row in rows
        if len(row) == 8 and (row[3] == f"{_LISTENING:08X}" or row[4] == f"{socket.SOCK_DGRAM:04X}")
    }


def _is_socket(path: str) -> bool:
    with suppress(OSError):
        return stat.S_ISSOCK(os.stat(path).st_mode)
    return False


def _connect(path: str, variable: str | None) -> Socket:
    failure = None
    for kind in _KINDS:
        try:
            with socket.socket(socket.AF_UNIX, kind | socket.SOCK_NONBLOCK) as sock:
                _reach(sock, path)
                return Socket(path=path, errno=None, variable=variable, peer=_peer_name(sock))
        except OSError as error:
            if not (failure and error.errno == errno.EPROTOTYPE):  # which says less
                failure = errno_name(error)
            # An abstract name is looked up for each kind apart, and refuses the wrong ones.
            if error.errno not in (errno.EPROTOTYPE, errno.ECONNREFUSED):
                break
    return Socket(path=path, errno=failure, variable=variable)


def _reach(sock: socket.socket, path: str) -> None:
    if path.startswith("@"):
        # The kernel's table shows every zero byte of the name as @.
        name = os.fsencode(path[1:])
        unpadded = name.rstrip(b"@")
        if sock.connect_ex(b"\0" + unpadded.ljust(len(name), b"\0")):
            sock.connect(b"\0" + name.replace(b"@", b"\0"))
    elif len(os.fsencode(path)) <= _MAX_ADDRESS:
        sock.connect(path)
    else:
        with opened(path, os.O_PATH) as handle:
            sock.connect(f"/proc/self/fd/{handle}")


def _peer_name(sock: socket.socket) -> str | None:
    """None when the listener is outside this PID namespace."""
    with suppress(OSError):
        pid, _, _ = struct.unpack("3i", sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        return (process := process_of(pid)) and process.name
    return None


COLLECTORS = {"sockets": collect}
