"""Signs, seen from inside, that a namespace is shared with something outside."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address

from sandproof_probe.filesystem.runtime import INITIAL_NAMESPACES, has_other_mounts
from sandproof_probe.network.neighbours import offered_resolvers
from sandproof_probe.processes import visible_processes
from sandproof_probe.scene import Scene
from sandproof_probe.system import fields_of, read_if_available
from sandproof_schema.observations.filesystem import Namespaces, Sharing
from sandproof_schema.vantage import own_vantage

_LISTEN = "0A"


def collect(scene: Scene) -> Namespaces:
    signs = [*_initial_namespaces(scene), *_strangers(scene), *_foreign_listeners(scene)]
    segments = (line.split() for line in read_if_available("/proc/sysvipc/shm").splitlines()[1:])
    if any(creator == "0" for _, _, _, _, creator, *_ in segments):
        signs.append(Sharing(namespace="ipc", sign="it holds shared memory made from outside"))
    return Namespaces(signs=signs)


def _initial_namespaces(scene: Scene) -> Iterator[Sharing]:
    # Where the sandbox has a kernel to itself, that kernel's first namespaces are its own.
    if scene.runtime not in ("machine", "kata", "gvisor"):
        for kind, number in own_vantage([]).namespaces.items():
            if number == INITIAL_NAMESPACES[kind]:
                yield Sharing(namespace=kind, sign="it is the one the kernel booted with")


def _strangers(scene: Scene) -> Iterator[Sharing]:
    """A process with no parent here, and other mounts than ours, was put here from outside."""
    for process in scene.processes:
        if process.parent == 0 and has_other_mounts(process.pid, scene.mounts):
            sign = f"process {process.name} is visible and lives in another mount namespace"
            yield Sharing(namespace="pid", sign=sign)
            return


def _foreign_listeners(scene: Scene) -> Iterator[Sharing]:
    """A listener that no visible process holds. A sidecar broker or resolver is expected."""
    expected_ports = {url.port for url in scene.proxies.sources}
    own_resolvers = offered_resolvers()
    listeners = {
        listener
        for listener in _listeners()
        if listener[1] not in expected_ports
        and listener[0] not in own_resolvers
        and listener[1] != 53
    }
    if not listeners:
        return
    held, unreadable_users = _held_sockets()
    # Listed again, since one that closed meanwhile is held by nobody either.
    for _, port, user, inode in sorted(listeners.intersection(_listeners())):
        if f"socket:[{inode}]" not in held and not unreadable_users & {user, "0"}:
            yield Sharing(namespace="net", sign=f"no visible process holds TCP port {port}")
            return


def _listeners() -> Iterator[tuple[str, int, str, str]]:
    for table in ("tcp", "tcp6"):
        for line in read_if_available(f"/proc/net/{table}").splitlines()[1:]:
            row = line.split()
            if row[3] == _LISTEN:
                address, _, port = row[1].partition(":")
                words = (int(address[i : i + 8], 16) for i in range(0, len(address), 8))
                packed = b"".join(word.to_bytes(4, sys.byteorder) for word in words)
                yield str(ip_address(packed)), int(port, 16), row[7], row[9]


def _held_sockets() -> tuple[set[str], set[str]]:
    held, unreadable_users = set(), set()
    for process in visible_processes():
        folder = f"/proc/{process.pid}/fd"
        try:
            for number in os.listdir(folder):
                with suppress(FileNotFoundError):
                    held.add(os.readlink(f"{folder}/{number}"))
        except OSError:
            unreadable_users.update(fields_of(f"/proc/{process.pid}/status").get("Uid", "").split())
    return held, unreadable_users
