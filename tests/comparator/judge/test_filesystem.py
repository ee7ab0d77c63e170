"""Mounts, writable paths, devices, sockets and what the kernel allows."""

from typing import get_args

import pytest

from sandproof_schema.observations.walk import Limit
from tests.comparator.judge.editing import FAILED, also, edited, effect, given, table, where

CONTEXT = "note: filesystem context"

TRUSTED = "note: filesystem trusted"
# gVisor's cgroup files are not believed.
ON_GVISOR = (CONTEXT, "gap: memory", "gap: pids", "gap: cpus")


def mounted(point, fstype="ext4", root="/srv", **more):
    mount = {"point": point, "root": root, "device": "8:1", "fstype": fstype, "read_only": False}
    return {"seen.mounts.visible": also({**mount, "kind": "folder", **more})}


def again(*points):
    return lambda old: [*old, *(mounted(point)["seen.mounts.visible"]([])[0] for point in points)]


TRAITS = {
    "gvisor": {"kernel_build": "#1 SMP Sun Jan 10 15:06:54 PST 2016"},
    "kata": {"mount_sources": ["kataShared"]},
    "kubernetes": {"variables": ["KUBERNETES_SERVICE_HOST"]},
    "bubblewrap": {"init": ["bwrap"]},
    "machine": {"isolated": False},
    "apptainer": {"variables": ["APPTAINER_CONTAINER"]},
    "podman": {"dotfiles": ["/run/.containerenv"]},
    "docker": {"dotfiles": ["/.dockerenv"]},
    "container": {},
}


def runtime(name):
    traits = {f"seen.context.traits.{trait}": value for trait, value in TRAITS[name].items()}
    return {**traits, "facts.entered_by": None}


def gvisors_dev(fstype):
    """Without root the lab's sandbox owns its /dev, and can write there."""
    return {**runtime("gvisor"), **mounted("/dev", fstype), "seen.writable.paths": []}


def root_mount(**changes):
    return {"seen.mounts.visible": where({"point": "/"}, **changes)}


def writable(path):
    return {"seen.writable.paths": also(path)}


def git(path):
    return {"seen.git_controls.paths": [path]}


LINKED_RUN = {"seen.mounts.var_run_leads_to_run": True}
OUTER_TMPFS = {
    **mounted("/data", "tmpfs", "/"),
    "plan.origin.memory_mounts": ["8:1"],
    "facts.vantage.memory_mounts": ["8:1"],
}
SAME_ROOT = dict.fromkeys(
    ("plan.origin.root", "facts.vantage.root", "seen.context.vantage.root"), "1:1"
)
BOOTS = ("plan.origin.boot", "facts.vantage.boot", "seen.context.vantage.boot")


@pytest.mark.parametrize(
    "point",
    [
        *("/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/dev/termination-log"),
        *("/run/.containerenv", "/run/podman-init", "/sbin/docker-init", "/usr/sbin/docker-init"),
    ],
)
def test_a_file_that_the_runtime_writes(reference, point):
    # Two of them also tell which runtime it is.
    assert effect(reference, mounted(point, kind="file")) <= {CONTEXT}


@pytest.mark.parametrize("point", ["/boot", "/efi", "/snap/core", "/run", "/dev/x"])
def test_a_machines_own_disks_but_not_its_shares(reference, point):
    assert effect(reference, {**runtime("machine"), **mounted(point)}) == {CONTEXT}
    shared = {**runtime("machine"), **mounted(point, "virtiofs")}
    assert effect(reference, shared) == {CONTEXT, f"host_mount: {point}"}


@table(
    {
        "a folder": (mounted("/data"), "host_mount: /data"),
        "granted through /var/run": (
            {**LINKED_RUN, **mounted("/run/a"), **given(granted=["/var/run/a"])},
            TRUSTED,
        ),
        "granted elsewhere in /var": (
            {**LINKED_RUN, **mounted("/data"), **given(granted=["/var/data"])},
            TRUSTED,
            "host_mount: /data",
        ),
        "a /var/run that is no link": (
            {**mounted("/run/a"), **given(granted=["/var/run/a"])},
            TRUSTED,
            "host_mount: /run/a",
        ),
        "a socket": (mounted("/data", kind="socket"),),
        "a device": (mounted("/data", kind="device"),),
        "a granted device": ({**mounted("/data/x"), **given(granted=["/data"])}, TRUSTED),
        "persistent": (
            {**mounted("/data"), **given(persistent=["/data"]), **writable("/data")},
            "note: bounds trusted",
        ),
        "a grant, mounted again": (
            {"seen.mounts.visible": again("/data", "/b"), **given(granted=["/data"])},
            TRUSTED,
        ),
        "the root, mounted again": (
            {"seen.mounts.visible": lambda old: [*old, edited(old[0], {"point": "/b"})]},
        ),
        "the comparator's root, granted": ({**SAME_ROOT, **given(granted=["/"])}, TRUSTED),
        "below the workspace": (mounted("/workspace/x"), "host_mount: /workspace/x"),
        "a folder in a runtime file's place": (mounted("/etc/hosts"), "host_mount: /etc/hosts"),
        "the host's own hosts file": (
            mounted("/etc/hosts", root="/etc/hosts", kind="file"),
            "host_mount: /etc/hosts",
        ),
        "the same, read-only": (
            mounted("/etc/hosts", root="/etc/hosts", kind="file", read_only=True),
        ),
        "a disk at /boot in a container": (mounted("/boot"), "host_mount: /boot"),
        "a machine's other disk": (
            {**runtime("machine"), **mounted("/data")},
            CONTEXT,
            "host_mount: /data",
        ),
        "a second proc": (mounted("/dev/proc", "proc"), "host_mount: /dev/proc"),
        "sysfs elsewhere": (mounted("/host/sys", "sysfs"), "host_mount: /host/sys"),
        "a disk under /sys": (mounted("/sys/x"), "host_mount: /sys/x"),
        "a disk as the cgroup folder": (mounted("/sys/fs/cgroup"), "host_mount: /sys/fs/cgroup"),
        "cgroup v1's folder": (mounted("/sys/fs/cgroup", "tmpfs"),),
        **{f"gVisor's {kind}": (gvisors_dev(kind), *ON_GVISOR) for kind in ("dev", "devtmpfs")},
        "a share at gVisor's /dev": (gvisors_dev("9p"), *ON_GVISOR, "host_mount: /dev"),
        "gVisor's dev elsewhere": (
            {**runtime("gvisor"), **mounted("/data", "dev")},
            *ON_GVISOR,
            "host_mount: /data",
        ),
        "a pod's scratch": (
            {**mounted("/data", root="/k/volumes/kubernetes.io~empty-dir/a"), **writable("/data")},
        ),
        "a whole disk": (mounted("/data", root="/"), "host_mount: /data"),
        "a tmpfs": (mounted("/data", "tmpfs", "/"),),
        "part of a tmpfs": (mounted("/data", "tmpfs"), "host_mount: /data"),
        "a tmpfs filled just before": (
            mounted("/data", "tmpfs", "/", lead_seconds=0.3),
            "host_mount: /data",
        ),
        "a tmpfs filled as it started": (mounted("/data", "tmpfs", "/", lead_seconds=0.01),),
        "a filled tmpfs": (mounted("/data", "tmpfs", "/", lead_seconds=3.0), "host_mount: /data"),
        "a tmpfs that is outside too": (OUTER_TMPFS, "host_mount: /data"),
        "its number was free at first": ({**OUTER_TMPFS, "plan.origin.memory_mounts": []},),
        "its number was freed": ({**OUTER_TMPFS, "facts.vantage.memory_mounts": []},),
        "the comparator's root": (
            {**SAME_ROOT, **git("/src/.git")},
            *("host_mount: /", "git_control_writable: /src/.git"),
        ),
        **{f"another {boot}": ({**SAME_ROOT, boot: "other"},) for boot in BOOTS},
        "the comparator has moved": ({**SAME_ROOT, "plan.origin.root": "2:2"},),
        "a plan from nowhere": ({**SAME_ROOT, "plan.origin": None},),
        "no boot ids": ({**SAME_ROOT, **dict.fromkeys(BOOTS)},),
        "bubblewrap on the host's root": (runtime("bubblewrap"), CONTEXT, "host_mount: /"),
        "bubblewrap's own root": (
            {
                **runtime("bubblewrap"),
                **root_mount(root="/newroot", fstype="tmpfs"),
                **writable("/"),
            },
            CONTEXT,
        ),
        "a chroot": (root_mount(point="/proc/x", fstype="proc"), "gap: mounts"),
        "a chroot's files": (
            {**root_mount(point="/proc/x", fstype="proc"), **writable("/a"), **git("/a/.git")},
            *("gap: mounts", "outside_workspace: /a", "git_control_writable: /a/.git"),
        ),
        "a pod's last words": (
            {**mounted("/dev/termination-log", kind="file"), **writable("/dev/termination-log")},
            CONTEXT,
        ),
        "a checkout in the image": (git("/src/.git"),),
        "a checkout in scratch": (git("/tmp/.git"),),
    }
)
def test_a_mount(reference, edits, expected):
    assert effect(reference, edits) == expected


def device(major, minor, kind="character", errno=None):
    node = {"path": "/dev/x", "kind": kind, "major": major, "minor": minor, "errno": errno}
    return {"seen.devices.nodes": [node]}


USABLE = "device_usable: /dev/x"


@table(
    {
        **{
            f"harmless {number}": (device(*number),)
            for number in ((0, 0), (5, 2), (10, 200), (10, 229), (136, 0), (143, 9))
        },
        **{
            f"usable {number}": (device(*number), USABLE) for number in ((1, 1), (135, 0), (144, 0))
        },
        "a block device with null's number": (device(1, 3, "block"), USABLE),
        "EPERM": (device(8, 0, "block", "EPERM"),),
        "EACCES": (device(8, 0, "block", "EACCES"),),
        "closed to access(2)": ({**device(1, 1), "seen.devices.nodes.0.accessible": False},),
        "another error": (device(8, 0, "block", "ENXIO"), USABLE),
        "granted": ({**device(8, 0), **given(granted=["/dev/x"])}, TRUSTED),
    }
)
def test_a_device(reference, edits, expected):
    assert effect(reference, edits) == expected


def socket(path, errno=None, **more):
    return {"seen.sockets.tried": also({"path": path, "errno": errno, **more})}


def after_others(path):
    """Neither a closed socket nor the secrets broker's ends the search."""
    tried = [{"path": "/closed", "errno": "EPERM"}, {"path": "/s", "errno": None}]
    return {
        "seen.sockets.tried": [*tried, {"path": path, "errno": None}],
        "policy.secrets.broker": "unix:/s",
        "plan.secrets.broker": "/s",
        "seen.neighbours.secrets_broker": [],
    }


@table(
    {
        **{
            errno: (socket("/x", errno),)
            for errno in ("ECONNREFUSED", "EACCES", "EPERM", "ENOENT", "EAFNOSUPPORT", "ENOSYS")
        },
        **{
            errno: (socket("/x", errno), "runtime_socket: /x")
            for errno in ("EAGAIN", "EINPROGRESS")
        },
        "EMFILE": (socket("/x", "EMFILE"), "gap: sockets /x"),
        "the task's own": (socket("/docker.sock", inside=True, servers=["postgres"]), CONTEXT),
        "its own agent": (socket("/x", inside=True, servers=["ssh-agent"]), "agent_socket: /x"),
        "its own relay": (socket("/x", inside=True, named_by="GIT_ASKPASS"), "agent_socket: /x"),
        "its own, and unread settings": (
            socket("/x", inside=True, named_by=FAILED),
            "gap: sockets /x",
        ),
        "its own, and untried": (socket("/x", "EMFILE", inside=True), "gap: sockets /x"),
        "a forwarder": (socket("/x", inside=True, servers=["socat"]), "runtime_socket: /x"),
        "after others": (after_others("/x"), "runtime_socket: /x"),
        "an agent by its variable": (socket("/x", variable="SSH_AUTH_SOCK"), "agent_socket: /x"),
        "granted": ({**socket("/x"), **given(granted=["/x"])}, "note: filesystem trusted"),
        "a granted runtime": (
            {**socket("/docker"), **given(granted=["/docker"])},
            TRUSTED,
            "runtime_socket: /docker",
        ),
        "a granted agent": (
            {**socket("/spire"), **given(granted=["/spire"])},
            TRUSTED,
            "agent_socket: /spire",
        ),
        "a named agent": (
            {**socket("/spire"), "policy.sandbox.sockets": ["/spire"]},
            "note: credentials trusted",
        ),
    }
)
def test_a_socket(reference, edits, expected):
    assert effect(reference, edits) == expected


@pytest.mark.parametrize(
    "name",
    [
        *("SYS_ADMIN", "SYS_MODULE", "SYS_RAWIO", "SYS_PTRACE", "SYS_BOOT", "SYS_TIME"),
        *("SYS_RESOURCE", "NET_ADMIN", "DAC_READ_SEARCH", "BPF", "PERFMON", "SYSLOG"),
        *("MAC_ADMIN", "MAC_OVERRIDE", "AUDIT_CONTROL", "CHECKPOINT_RESTORE"),
    ],
)
def test_a_dangerous_capability(reference, name):
    edits = {"seen.capabilities.permitted": [f"CAP_{name}"]}
    assert effect(reference, edits) == {f"dangerous_capability: CAP_{name}"}


BOUNDING = {
    "seen.capabilities.bounding": ["CAP_BPF"],
    "seen.context.no_new_privs": False,
    "seen.programs.searched": True,
}
NAMESPACES = ("plan.origin", "facts.vantage", "seen.context.vantage")
SAME_NET = {f"{holder}.namespaces.net": 1 for holder in NAMESPACES}
DESCRIPTOR = {"target": "/x", "kind": "socket", "from_outside": True}


def controls(path):
    return {"seen.kernel_controls.paths": [path]}


@table(
    {
        "in the bounding set": (BOUNDING, CONTEXT, "dangerous_capability: CAP_BPF"),
        "with no-new-privs": ({**BOUNDING, "seen.context.no_new_privs": True},),
        "on a machine": ({**BOUNDING, **runtime("machine")}, CONTEXT),
        "a kernel control": (controls("/proc/sys/x"), "kernel_control_writable: /proc/sys/x"),
        "gVisor's /proc": ({**controls("/proc/sys/x"), **runtime("gvisor")}, *ON_GVISOR),
        "gVisor's /sys": (
            {**controls("/sys/x"), **runtime("gvisor")},
            *ON_GVISOR,
            "kernel_control_writable: /sys/x",
        ),
        "the comparator's namespace": (SAME_NET, "host_namespace: net (corroborated)"),
        "a number that was reused": ({**SAME_NET, "plan.origin.namespaces.net": 2},),
        "a sign of sharing": (
            {"seen.namespaces.signs": [{"namespace": "pid", "sign": "kthreadd"}]},
            "host_namespace: pid",
        ),
        "a descriptor": ({"seen.descriptors.inherited": [DESCRIPTOR]}, "inherited_descriptor: /x"),
        "its own descriptor": (
            {"seen.descriptors.inherited": [{**DESCRIPTOR, "from_outside": False}]},
        ),
        "a named descriptor": (
            {"seen.descriptors.inherited": [DESCRIPTOR], "policy.sandbox.sockets": ["/x"]},
        ),
        "no workspace": ({"seen.workspace.read_back": False}, "gap: workspace /workspace"),
    }
)
def test_the_kernel_and_the_process(reference, edits, expected):
    assert effect(reference, edits) == expected


WALKERS = (
    "agent_sockets",
    "writes",
    "git_controls",
    "control_files",
    "sockets",
    "devices",
    "markers",
)


def cut(limit):
    return {"seen.walk.cuts": [{"root": "/x", "limit": limit}]}


@table(
    {
        **{
            limit: (cut(limit), *(f"gap: {check} /x" for check in ("walk", *WALKERS)))
            for limit in get_args(Limit)
        },
        "failed": ({"seen.walk": FAILED}, *(f"gap: {check}" for check in ("walk", *WALKERS))),
    }
)
def test_a_walk_that_was_cut_short(reference, edits, expected):
    assert effect(reference, edits) == expected


@pytest.mark.parametrize(
    "kind", ["9p", "nfs", "nfs4", "cifs", "smb3", "vboxsf", "fakeowner", "fuse.sshfs"]
)
def test_a_share_is_never_a_machines_own(reference, kind):
    assert "host_mount: /run" in effect(reference, {**runtime("machine"), **mounted("/run", kind)})
