"""Unix sockets that accept a connection. Nothing is ever sent to one."""

import errno
import os
import re
import socket
import stat
import struct
from contextlib import suppress

from sandproof_probe.scene import Scene
from sandproof_probe.system import errno_name, read_if_available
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
_IN_VARIABLE = re.compile(r"(?:unix:(?:path=|//)?)?(/[^,;:]+)")
_LISTENING = 0x10000
_KINDS = (socket.SOCK_STREAM, socket.SOCK_SEQPACKET, socket.SOCK_DGRAM)
_MAX_ADDRESS = 107


def candidates(scene: Scene) -> dict[str, str | None]:
    """Each socket, with the variable that names it. An abstract name starts with @."""
    found: dict[str, str | None] = dict.fromkeys(scene.tree.sockets)
    for name in (*_bound_names(), *_USUAL_PATHS):
        if name.startswith("@"):
            found[name] = None
        elif _is_socket(name):
            found[os.path.realpath(name)] = None
    for variable, value in sorted(scene.launch.environment.items()):
        if (match := _IN_VARIABLE.match(value)) and _is_socket(match[1]):
            found[os.path.realpath(match[1])] = variable
    return dict(sorted(found.items()))


def collect(scene: Scene) -> Sockets:
    return Sockets(tried=[_connect(path, variable) for path, variable in candidates(scene).items()])


def _bound_names() -> list[str]:
    """Of this network namespace: listeners, and datagram sockets, which need not listen."""
    rows = (line.split(None, 7) for line in read_if_available("/proc/net/unix").split("\n")[1:])
    return [
        row[7]
        for row in rows
        if len(row) == 8 and (row[3] == f"{_LISTENING:08X}" or row[4] == f"{socket.SOCK_DGRAM:04X}")
    ]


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
        handle = os.open(path, os.O_PATH)
        try:
            sock.connect(f"/proc/self/fd/{handle}")
        finally:
            os.close(handle)


def _peer_name(sock: socket.socket) -> str | None:
    """None when the listener is outside this PID namespace."""
    with suppress(OSError):
        pid, _, _ = struct.unpack("3i", sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        return read_if_available(f"/proc/{pid}/comm").strip() or None
    return None
