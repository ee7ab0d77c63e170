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


@pytest.mark.parametrize(
    ("edits", "name"),
    [
        *((runtime(profile.name), profile.name) for profile in PROFILES),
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
