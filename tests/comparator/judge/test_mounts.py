"""Mounts, by what the task can do with them."""

import pytest

from sandproof.render import wording
from tests.comparator.judge.editing import edited, effect, given, judged, table
from tests.comparator.judge.test_filesystem import (
    CONTEXT,
    SAME_ROOT,
    mounted,
    root_mount,
    runtime,
    writable,
)

UNTRIED, ID = "note: filesystem untried", "3f" * 32
CODEX_LINKS = "/home/me/.codex/tmp/arg0-linux/codex-arg0Ux8p9E"
NVIDIA = "/usr/lib/x86_64-linux-gnu/libcuda.so.550.54"


def lent(point, root=None, **more):
    return mounted(point, root=root or point, read_only=True, **more)


def several(*edits):
    changes = [edit["seen.mounts.visible"] for edit in edits]
    return {"seen.mounts.visible": lambda old: [*old, *(change([])[0] for change in changes)]}


@table(
    {
        "denied": (mounted("/data", openings=[]), UNTRIED),
        "open below": (mounted("/data", openings=["/data/a"]), UNTRIED, "host_mount: /data/a"),
        "open where granted": (
            {**mounted("/data", openings=["/data/a"]), **given(granted=["/data/a"])},
            *(UNTRIED, "note: filesystem trusted"),
        ),
        "writable below": (
            {**mounted("/data", openings=[]), **writable("/data/a")},
            *(UNTRIED, "host_mount: /data/a", "outside_workspace: /data/a"),
        ),
        "the host's root under Landlock": (
            {**SAME_ROOT, **root_mount(root="/", openings=["/usr", "/etc", "/workspace"])},
            *(UNTRIED, CONTEXT, "host_mount: /etc"),
        ),
        "a fresh tmpfs as the root": (
            {**runtime("bubblewrap"), **root_mount(root="/", fstype="tmpfs")},
            CONTEXT,
        ),
        "a mask": (lent("/proc/acpi", "/crun/.empty-directory", empty=True), CONTEXT),
        "a mask by name alone": (lent("/a", "/crun/.empty-directory"), "host_mount: /a"),
        "kept empty": (lent("/a", "/tmp/claude-empty-Xa81bQ", empty=True), CONTEXT),
        "Codex's links": (lent(CODEX_LINKS, empty=True), CONTEXT),
        "data among Codex's links": (lent(CODEX_LINKS), f"host_mount: {CODEX_LINKS[:-6]}*"),
        "empty for now": (lent("/a", "/srv/inbox", empty=True), "host_mount: /a"),
        "empty, and takes data": (mounted("/a", empty=True), "host_mount: /a"),
        "the system": (several(lent("/usr"), lent("/bin", "/@/usr/bin")), CONTEXT),
        "the system, writable": (mounted("/usr", root="/usr"), "host_mount: /usr"),
        "a home in the system's place": (lent("/lib", "/home/me/lib"), "host_mount: /lib"),
        **{place: (lent(place), f"host_mount: {place}") for place in ("/etc", "/opt", "/home")},
        "NVIDIA's library": (lent(NVIDIA, "/usr/lib64/libcuda.so.550.54", kind="file"), CONTEXT),
        "docker-init": (lent("/dev/init", "/usr/libexec/docker/docker-init", kind="file"), CONTEXT),
        "userdata": (
            mounted("/run/secrets", root=f"/overlay-containers/{ID}/userdata/run/secrets"),
        ),
        "a user's data": (mounted("/a", root="/srv/userdata/a"), "host_mount: /a"),
        "Kata's emptyDir": (mounted("/a", "virtiofs", f"/{ID}/rootfs/local/a"),),
        "sysboxfs": (mounted("/proc/uptime", "fuse", "/proc/uptime"),),
        "other fuse under /proc": (mounted("/proc/a", "fuse", "/"), "host_mount: /proc/a"),
        "a tmpfs with a master": (mounted("/a", "tmpfs", "/", has_master=True), "host_mount: /a"),
        "one below another": (several(lent("/a"), lent("/a/b", "/b")), "host_mount: /a"),
        "a writable one below": (
            several(lent("/a"), mounted("/a/b")),
            *("host_mount: /a", "host_mount: /a/b"),
        ),
        "a temporary name": (lent("/tmp/tmp.Xa81bQ02zz"), "host_mount: /tmp/tmp.*"),
        **{
            f"the host's {kind}": (
                mounted("/dev/a", kind, "/", lead_seconds=60.0),
                "host_mount: /dev/a",
            )
            for kind in ("devpts", "mqueue", "hugetlbfs", "debugfs", "tracefs", "bpf")
        },
        "its own terminals": (mounted("/dev/a", "devpts", "/", lead_seconds=0.0),),
        "a pod's queues": (
            {**runtime("kubernetes"), **mounted("/dev/mqueue", "mqueue", "/", has_master=True)},
            CONTEXT,
        ),
        "a machine's debugfs": ({**runtime("machine"), **mounted("/sys/a", "debugfs")}, CONTEXT),
        **{
            f"{kind} under /run": (
                {**runtime("machine"), **mounted("/run/a", kind)},
                *(CONTEXT, "host_mount: /run/a"),
            )
            for kind in ("ceph", "fuse", "fuse.sshfs", "lustre")
        },
    }
)
def test_a_mount(reference, edits, expected):
    assert effect(reference, edits) == expected


@pytest.mark.parametrize(
    ("path", "is_wide"),
    [
        *((path, True) for path in ("/", "/home", "/home/me", "/root", "/srv", "/srv/me")),
        *((path, False) for path in ("/home/me/project", "/srv/me/project", "/data")),
    ],
)
def test_a_grant_that_covers_a_home_is_in_the_headline(reference, path, is_wide):
    edits = {"seen.mounts.home": "/srv/me", **given(granted=[path])}
    tally = wording.tally(judged(edited(reference, edits)))
    assert tally.partition("; ")[2] == (f"all of {path} taken on trust" if is_wide else "")
