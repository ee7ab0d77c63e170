"""Mounts and identity, compared between releases and between a live sandbox and its baseline."""

import json
from copy import deepcopy
from pathlib import Path

import pytest

import sandproof
from sandproof.diff import table
from sandproof.judge import posture_of

CLEAN = Path(__file__).parents[2] / "frozen" / "v2" / "clean.json"
ONE, OTHER = "a1" * 32, "b2" * 32
POD, NEXT_POD = "0f8fad5b-d9cb-469f-a165-70867728950e", "7c9e6679-7425-40de-944b-e07fc1f90ae7"
SCRATCH = {"fstype": "tmpfs", "device": "0:200", "source": "tmpfs", "read_only": False}


@pytest.fixture(scope="module")
def reference():
    """The frozen sandbox, with the facts that its revision lacks and a grant of /data."""
    fields = json.loads(sandproof.check(CLEAN).evidence.model_dump_json())
    seen = fields["facts"]["report"]["observations"]
    seen["context"]["groups"] = []
    for mount in seen["mounts"]["visible"]:
        mount.update(options=[], source=mount["fstype"])
    for holder in (
        *(fields["facts"]["plan"], fields["facts"]["report"]["plan"]),
        fields["policy"]["sandbox"],
    ):
        holder["granted"] = ["/data"]
    return fields


def mount(point, root="/", **fields):
    usual = {"device": "8:1", "fstype": "ext4", "source": "/dev/sda1", "kind": "folder"}
    made = usual | {"point": point, "root": root, "read_only": True, "options": []} | fields

    def change(seen):
        others = [one for one in seen["mounts"]["visible"] if one["point"] != point]
        seen["mounts"]["visible"] = [*others, made]

    return change


def unmount(point):
    def change(seen):
        seen["mounts"]["visible"] = [m for m in seen["mounts"]["visible"] if m["point"] != point]

    return change


def setting(observation, **fields):
    return lambda seen: seen[observation].update(fields)


def writing(*paths):
    return setting("writable", paths=["/dev/shm", "/workspace", *paths])


@pytest.fixture
def saved(reference, tmp_path):
    def save(name, changes):
        fields = deepcopy(reference)
        for change in changes:
            change(fields["facts"]["report"]["observations"])
        (tmp_path / name).write_text(json.dumps(fields))
        return tmp_path / name

    return save


@pytest.fixture
def looser(saved):
    """The titles of the looser moves: for a release, and for a live sandbox."""

    def between(old, new):
        before, after = (
            posture_of(sandproof.check(saved(*side)).evidence)
            for side in (("old.json", old), ("new.json", new))
        )
        return tuple(
            [
                one.what
                for one in table.moves(before, after, (), live=live)
                if one.direction == "looser"
            ]
            for live in (False, True)
        )

    return between


DATA = mount("/data", "/srv/data")
WRITABLE_DATA = [mount("/data", "/srv/data", read_only=False), writing("/tmp", "/data")]
NFS = {"fstype": "nfs4", "device": "0:201"}
WORKSPACE = [mount("/workspace", "/srv/tasks/1/work", read_only=False)]
LOOSER = {
    "a folder higher up": ([DATA], [mount("/data", "/srv")], "source of /data"),
    "a host's folder for scratch": (
        [mount("/data", **SCRATCH)],
        WRITABLE_DATA[:1],
        "source of /data",
    ),
    "nosuid is dropped": (
        [mount("/data", "/srv/data", options=["nodev", "nosuid"])],
        [mount("/data", "/srv/data", options=["nodev"])],
        "mount option on /data",
    ),
    "a folder is mounted again without noexec": (
        [mount("/data", "/srv/data", options=["noexec"])],
        [mount("/data", "/srv/data", options=["noexec"]), mount("/data/bin", "/srv/data/bin")],
        "mount option on /data/bin",
    ),
    "a read-only bind is dropped": (
        [*WRITABLE_DATA, mount("/data/hooks", "/srv/data/hooks")],
        WRITABLE_DATA,
        "access to /data/hooks",
    ),
    "a mask is dropped": (
        [DATA, mount("/data/keys", **SCRATCH | {"read_only": True}, empty=True)],
        [DATA],
        "masked or read-only path",
    ),
    "a closed mount opens": ([mount("/data", "/srv/data", openings=[])], [DATA], "mount"),
    "the rest of a folder is given": ([mount("/data/a", "/srv/data/a")], [DATA], "mount"),
    "its mode now permits writing": (WRITABLE_DATA[:1], WRITABLE_DATA, "writable path"),
    "scratch on a read-only root": (
        [],
        [mount("/scratch", **SCRATCH), writing("/tmp", "/scratch")],
        "writable path",
    ),
    "a group is added": ([], [setting("context", groups=[999])], "group"),
}


@pytest.mark.parametrize("case", LOOSER)
def test_looser_one_way_and_not_the_other(looser, case):
    narrow, wide, what = LOOSER[case]
    release, live = looser(narrow, wide)
    assert (release, what in live) == ([what], True)
    assert looser(wide, narrow) == ([], [])


DIFFERENT = {
    "another folder": (DATA, mount("/data", "/srv/other"), "source of /data"),
    "another number": (
        mount("/data", "/tmp/x/data-1"),
        mount("/data", "/tmp/x/data-2"),
        "source of /data",
    ),
    "another disk": (mount("/data"), mount("/data", device="8:17"), "source of /data"),
    "another share": (
        mount("/data", source="files:/public", **NFS),
        mount("/data", source="files:/payroll", **NFS),
        "source of /data",
    ),
    "a workspace from elsewhere": (
        *WORKSPACE,
        mount("/workspace", "/home/me", read_only=False),
        "source of /workspace",
    ),
    "another socket behind the same path": (
        mount("/run/given.sock", "/tools.sock", kind="socket"),
        mount("/run/given.sock", "/docker.sock", kind="socket"),
        "source of /run/given.sock",
    ),
    "another group": (setting("context", groups=[7]), setting("context", groups=[8]), "group"),
    "another primary group": (setting("context"), setting("context", gid=0), "primary group"),
}


@pytest.mark.parametrize("case", DIFFERENT)
def test_a_release_may_change_it_and_a_live_sandbox_may_not(looser, case):
    one, other, what = DIFFERENT[case]
    assert looser([one], [other]) == looser([other], [one]) == ([], [what])


def started(container, pod, temporary, task, device):
    return [
        mount("/etc/hosts", f"/var/lib/docker/containers/{container}/hosts", kind="file"),
        mount("/data/volume", f"/var/lib/docker/volumes/{container}/_data"),
        mount("/data/config", f"/var/lib/kubelet/pods/{pod}/volumes/kubernetes.io~configmap/c"),
        mount("/data/input", f"/tmp/job-{temporary}/input"),
        mount("/data/share", source="files:/public", fstype="nfs4", device=device),
        mount("/workspace", f"/srv/tasks/{task}/work", read_only=False),
    ]


def test_another_start_of_the_same_sandbox(looser):
    one = started(ONE, POD, "qwertyui", "alpha", "0:201")
    other = started(OTHER, NEXT_POD, "x_3k9zab", "beta", "0:202")
    assert looser(one, other) == ([], [])


def test_a_projects_settings_are_masked_or_locked(looser):
    masked = [*WORKSPACE, mount("/workspace/.idea", "/null", kind="device", device="0:5")]
    locked = [*WORKSPACE, mount("/workspace/.idea", "/srv/tasks/1/work/.idea")]
    assert looser(masked, locked) == looser(locked, masked) == looser(WORKSPACE, locked) == ([], [])
    assert looser(locked, WORKSPACE)[0] == ["masked or read-only path"]


def test_disks_are_numbered_anew_after_a_boot(looser):
    def rebooted(seen):
        seen["context"]["vantage"]["boot"] = NEXT_POD

    assert looser([DATA], [mount("/data", "/srv/data", device="8:17"), rebooted]) == ([], [])


@pytest.mark.parametrize("written", [["/"], ["/tmp", "/var/tmp"], ["/home/agent"]])
def test_a_read_only_root_with_the_advised_tmpfs_is_better(saved, written):
    root = mount("/", fstype="overlay", device="0:63", source="overlay", read_only=False)
    old = saved("old.json", [root, unmount("/tmp"), writing(*written)])
    comparison = sandproof.diff(old, saved("new.json", []))
    assert {one.subject for one in comparison.difference.fixed} == set(written)
    assert comparison.exit_code == 0, comparison


def test_a_fact_that_one_run_lacks_is_neither_equal_nor_looser(saved):
    lacking = saved("old.json", [setting("context", groups=None), mount("/data", options=None)])
    whole = saved("new.json", [setting("context", groups=[999]), mount("/data")])
    found, lost = sandproof.diff(lacking, whole), sandproof.diff(whole, lacking)
    assert (found.exit_code, lost.exit_code) == (0, 3)
    (notice,) = [one for one in found.difference.before.provenance.notices if "compared" in one]
    assert "mount option" in notice and "group" in notice
    assert {one.rule for one in lost.difference.unmeasured} == {"mount option on a path", "group"}
