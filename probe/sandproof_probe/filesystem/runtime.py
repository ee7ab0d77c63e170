"""A guess at what kind of sandbox this is."""

import os
from collections.abc import Mapping
from typing import Literal

from sandproof_probe.system import read_if_available, stat_if_available
from sandproof_schema.mountinfo import MountTable

Runtime = Literal[
    "docker", "podman", "kubernetes", "gvisor", "kata", "bubblewrap", "container", "machine"
]
# The kernel gives the namespaces it boots with these fixed numbers.
INITIAL_NAMESPACES = {"pid": 0xEFFFFFFC, "ipc": 0xEFFFFFFF, "net": 0xEFFFFFF9}
_GVISOR_BUILD = "#1 SMP Sun Jan 10 15:06:54 PST 2016"
# sandbox-runtime puts the second in a PID namespace of its own, which hides the first.
_BUBBLEWRAP_INITS = ("bwrap", "apply-seccomp")


def likely_runtime(mounts: MountTable, environment: Mapping[str, str]) -> Runtime:
    kernel = os.uname()
    root = mounts.visible.get("/")
    if kernel.version == _GVISOR_BUILD or "gvisor" in kernel.release:
        return "gvisor"
    if any(mount.source == "kataShared" for mount in mounts.entries):
        return "kata"
    if "KUBERNETES_SERVICE_HOST" in environment or "/dev/termination-log" in mounts.visible:
        return "kubernetes"
    init = read_if_available("/proc/1/comm").strip()
    if init in _BUBBLEWRAP_INITS or (root and root.root == "/newroot"):
        return "bubblewrap"
    if os.path.exists("/run/.containerenv"):
        return "podman"
    if os.path.exists("/.dockerenv"):
        return "docker"
    pid_namespace = stat_if_available("/proc/self/ns/pid")
    own_pids = pid_namespace and pid_namespace.st_ino != INITIAL_NAMESPACES["pid"]
    # Container runtimes cover parts of /proc; a machine has no reason to.
    covered = "/proc/sys" in mounts.visible
    return "container" if own_pids or covered or has_other_mounts(1, mounts) else "machine"


def has_other_mounts(pid: int, own: MountTable) -> bool:
    """Whether a process lives in another mount namespace. Anyone may read its mountinfo."""
    try:
        with open(f"/proc/{pid}/mountinfo", "rb") as file:
            first_id = file.readline().partition(b" ")[0].decode()
    except OSError:
        return False
    return bool(first_id) and first_id not in own.ids
