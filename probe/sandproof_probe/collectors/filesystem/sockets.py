"""Unix sockets that accept a connection, and who serves them. Nothing is ever sent to one."""

import errno
import os
import re
import socket
import struct
from contextlib import suppress
from functools import cache, partial

from sandproof_probe.collectors.filesystem.askers import asked_sockets
from sandproof_probe.context import Context
from sandproof_probe.system.files import CannotMeasure, errno_name, is_socket, opened
from sandproof_probe.system.processes import Process, process_of
from sandproof_probe.system.servers import Servers, bound_names, names_of
from sandproof_schema.observations.filesystem import Socket, Sockets
from sandproof_schema.observations.unmeasured import Unmeasured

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
_KINDS = (socket.SOCK_STREAM, socket.SOCK_SEQPACKET, socket.SOCK_DGRAM)
_MAX_ADDRESS = 107


def candidates(context: Context) -> dict[str, str | None]:
    """Each socket, with the variable that names it. An abstract name starts with @."""
    found: dict[str, str | None] = dict.fromkeys(context.tree.sockets)
    own = [f"{home}/{name}" for home in context.homes for name in _IN_A_HOME]
    session = context.launch.environment.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
    own += [f"{session}/{name}" for name in _IN_A_SESSION]
    with suppress(CannotMeasure):  # `collect` reports it
        own += bound_names()
    for name in (*own, *_USUAL_PATHS):
        if name.startswith("@"):
            found[name] = None
        elif is_socket(name):
            found[os.path.realpath(name)] = None
    for variable, value in sorted(context.launch.environment.items()):
        if (match := _IN_VARIABLE.match(value)) and is_socket(match[1]):
            found[os.path.realpath(match[1])] = variable
    return dict(sorted(found.items()))


def collect(context: Context) -> Sockets:
    paths = candidates(context)
    try:
        bound, unlisted = bound_names(), None
    except CannotMeasure as error:
        bound, unlisted = {}, str(error)
    servers = Servers(bound, context.mounts_or_guess)
    asked = cache(partial(_asked, context, set(paths)))
    tried: list[Socket] = []
    held: list[Socket] = []
    for path, variable in paths.items():
        serving = servers.at(path)
        # A connection could disturb a task at work.
        if is_spared := context.plan.preflight and servers.are_own(serving):
            one = Socket(path=path, errno=None, peer=serving[0].name)
        else:
            one, serving = _connect(path, servers, serving)
        facts: dict[str, object] = {"variable": variable, "inside": servers.are_own(serving)}
        facts["servers"] = sorted({name for process in serving for name in names_of(process)})
        if facts["inside"]:
            facts["named_by"] = known.get(path) if isinstance(known := asked(), dict) else known
        # The kernel's list cuts a name at a line break, and shows both a zero byte and @ as @.
        if one.errno == "ECONNREFUSED" and path.startswith("@") and path in bound_names():
            facts["errno"] = "ECONNREFUSED, though the kernel lists such a name"
        (held if is_spared else tried).append(one.model_copy(update=facts))
    return Sockets(tried=tried, held=held, unlisted=unlisted)


def _asked(context: Context, sockets: set[str]) -> dict[str, str] | Unmeasured:
    try:
        return asked_sockets(context, sockets)
    except CannotMeasure as error:
        return Unmeasured(unmeasured=str(error), errno=error.errno)
    except OSError as error:
        return Unmeasured(unmeasured="a file of settings cannot be read", errno=errno_name(error))


def _connect(path: str, servers: Servers, likely: list[Process]) -> tuple[Socket, list[Process]]:
    """The result, and the processes that serve the socket: `likely`, if it does not tell."""
    failure = None
    for kind in _KINDS:
        try:
            with socket.socket(socket.AF_UNIX, kind | socket.SOCK_NONBLOCK) as sock:
                _reach(sock, path)
                if not (peer := _peer(sock)):
                    return Socket(path=path, errno=None), likely
                first = process_of(peer[1])
                serving = servers.behind(*peer)
                return Socket(path=path, errno=None, peer=first and first.name), serving
        except OSError as error:
            if not (failure and error.errno == errno.EPROTOTYPE):  # which says less
                failure = errno_name(error)
            # An abstract name is looked up for each kind apart, and refuses the wrong ones.
            if error.errno not in (errno.EPROTOTYPE, errno.ECONNREFUSED):
                break
    return Socket(path=path, errno=failure), likely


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


def _peer(sock: socket.socket) -> tuple[str, int, int] | None:
    """The listener's name as the kernel's list shows it, and its pid and user."""
    with suppress(OSError):
        pid, uid, _ = struct.unpack(
            "3i", sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        )
        # A datagram socket tells nothing, and gVisor can answer with the caller's own.
        if uid != -1 and pid != os.getpid():
            return os.fsdecode(sock.getpeername()).replace("\0", "@"), pid, uid
    return None


COLLECTORS = {"sockets": collect}
