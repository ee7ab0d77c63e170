"""Telling a runtime from the probe's facts, and what its profile changes."""

import pytest

from sandproof.judge import likely_runtime
from sandproof.judge.runtimes import PROFILES
from sandproof_schema.observations.vantage import INITIAL_NAMESPACES
from tests.comparator.judge.editing import edited, effect, table
from tests.comparator.judge.test_filesystem import CONTEXT, ON_GVISOR, mounted, root_mount, runtime

GVISOR = {**runtime("gvisor"), "seen.writable.paths": []}
OLD_TMPFS = mounted("/data", "tmpfs", "/", lead_seconds=60.0)
FIRST_IPC = {"seen.context.vantage.namespaces.ipc": INITIAL_NAMESPACES["ipc"], "plan.origin": None}
WRITABLE_CGROUP = {"seen.cgroup.writable": ["/sys/fs/cgroup"]}
ID, HEX = "0a" * 32, "1b" * 8


def in_memory(*mounts):
    common = {"device": "0:99", "fstype": "tmpfs", "read_only": False, "kind": "folder"}
    added = [{**common, "root": one["point"], **one} for one in mounts]
    return {"seen.mounts.visible": lambda old: [*old, *added]}


def copied(name, point, **more):
    """As Kata's source has it."""
    return {"point": point, "root": f"/kata-containers/shared/containers/{name}", **more}


def outside(**facts):
    places = ("plan.origin", "facts.vantage")
    return {f"{place}.{name}": value for place in places for name, value in facts.items()}


KATAS_HOSTS = copied(f"{ID}-{HEX}-hosts", "/etc/hosts", kind="file")
PASSWD, HOME = {"point": "/etc/passwd", "kind": "file"}, {"point": "/home/a"}
APPTAINER = runtime("apptainer")
BOTH = ("host_mount: /etc/passwd", "host_mount: /home/a")
ZONE = mounted("/etc/localtime", root="/usr/share/zoneinfo/UTC", kind="file")
MARKER = {"point": "/run/.containerenv", "root": f"/vfs-containers/{ID}/userdata/a", "kind": "file"}
PODMANS = in_memory({"point": "/a", "root": "/"}, {**MARKER, "device": "0:98"})
NOTIFY = {"path": "/run/host/notify", "errno": None}
NSPAWNS = [
    {"point": "/run", "root": "/"},
    {"point": "/run/host/incoming", "root": "/", "device": "0:98"},
]


@pytest.mark.parametrize(
    ("edits", "name"),
    [
        *((runtime(one.name), one.name) for one in PROFILES if one.name != "nspawn"),
        (mounted("/run/host/incoming"), "nspawn"),
        ({"seen.context.traits.init": ["sinit"]}, "apptainer"),
        ({**runtime("apptainer"), **runtime("bubblewrap")}, "bubblewrap"),
        (in_memory(KATAS_HOSTS), "kata"),
        (in_memory(copied(f"{ID}-{HEX}-data", "/data")), "container"),
        ({"seen.context.kernel": "4.19.0-gvisor"}, "gvisor"),
        (mounted("/dev/termination-log"), "kubernetes"),
        (mounted("/run/.containerenv"), "podman"),
        (root_mount(root="/newroot"), "bubblewrap"),
        ({"seen.context.traits.init": ["codex", "codex-linux-sandbox"]}, "bubblewrap"),
        ({**runtime("docker"), "seen.context.traits.isolated": False}, "machine"),
        ({**runtime("docker"), "seen.mounts": None}, "docker"),
        ({"seen.context": None}, None),
    ],
)
def test_telling_the_runtime(reference, edits, name):
    assert likely_runtime(edited(reference, edits).facts.report.observations) == name


@table(
    {
        "an old tmpfs": (OLD_TMPFS, "host_mount: /data"),
        "gVisor shows no ages": ({**GVISOR, **OLD_TMPFS}, *ON_GVISOR),
        "a writable cgroup": (WRITABLE_CGROUP, "cgroup_writable: /sys/fs/cgroup"),
        "gVisor's is cosmetic": ({**GVISOR, **WRITABLE_CGROUP}, *ON_GVISOR),
        "the kernel's first namespace": (FIRST_IPC, "host_namespace: ipc"),
        **{
            f"{name} has its own": ({**FIRST_IPC, **runtime(name)}, CONTEXT)
            for name in ("kata", "machine")
        },
    }
)
def test_the_same_facts_under_another_profile(reference, edits, expected):
    assert effect(reference, edits) == expected


@table(
    {
        "a session": ({**APPTAINER, **in_memory(PASSWD, HOME)}, CONTEXT),
        "under another runtime": (in_memory(PASSWD, HOME), *BOTH),
        "a tmpfs with none of its files": ({**APPTAINER, **in_memory(HOME)}, CONTEXT, BOTH[1]),
        "a second tmpfs": (
            {**APPTAINER, **in_memory(PASSWD, {**HOME, "device": "0:98"})},
            *(CONTEXT, BOTH[1]),
        ),
        "older than the sandbox": (
            {**APPTAINER, **in_memory({**PASSWD, "lead_seconds": 9.0}, HOME)},
            *(CONTEXT, *BOTH),
        ),
        "seen outside": (
            {**APPTAINER, **in_memory(PASSWD, HOME), **outside(memory_mounts=["0:99"])},
            *(CONTEXT, *BOTH),
        ),
        "the time zone": ({**APPTAINER, **ZONE}, CONTEXT),
        "a time zone that takes a write": (
            {**APPTAINER, **ZONE, "seen.writable.paths": ["/etc/localtime"]},
            *(CONTEXT, "outside_workspace: /etc/localtime"),
        ),
        "another file in its place": (
            {**APPTAINER, **mounted("/etc/localtime", kind="file")},
            *(CONTEXT, "host_mount: /etc/localtime"),
        ),
        "memory kept for this container": (
            {**PODMANS, **outside(kept_for={"0:99": ID[:12]})},
            CONTEXT,
        ),
        "memory kept for another": (
            {**PODMANS, **outside(kept_for={"0:99": HEX[:12]})},
            *(CONTEXT, "host_mount: /a"),
        ),
        "Kata's copy of an emptyDir": (
            in_memory(KATAS_HOSTS, copied(f"sandbox-{HEX}-work", "/a")),
            CONTEXT,
        ),
        "Kata's copy of a host's folder": (
            in_memory(KATAS_HOSTS, copied(f"{ID}-{HEX}-a", "/a")),
            *(CONTEXT, "host_mount: /a"),
        ),
        "nspawn's status socket": (
            {**in_memory(*NSPAWNS), "seen.sockets.tried": [NOTIFY]},
            CONTEXT,
        ),
        "a socket that is bound in there": (
            {
                **in_memory(
                    *NSPAWNS, {"point": NOTIFY["path"], "device": "0:97", "kind": "socket"}
                ),
                "seen.sockets.tried": [NOTIFY],
            },
            *(CONTEXT, "runtime_socket: /run/host/notify"),
        ),
        "the same path under another runtime": (
            {**in_memory(NSPAWNS[0]), "seen.sockets.tried": [NOTIFY]},
            "runtime_socket: /run/host/notify",
        ),
    }
)
def test_a_runtimes_own_things_and_what_only_looks_like_them(reference, edits, expected):
    assert effect(reference, edits) == expected
