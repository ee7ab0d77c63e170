"""The walk comes to everything, shares its time, and says what it did not finish."""

import errno
import os
import resource
import time
from itertools import count
from math import inf

import pytest

from sandproof_probe.system import walk as walking
from sandproof_probe.system.changes import Changes
from sandproof_probe.system.walk import Visitor, Walk
from sandproof_schema.support.mountinfo import MountTable

NO_MOUNTS = MountTable("")


class Recorder(Visitor):
    """A file named `endless` is never done with, and one named `bad` cannot be read."""

    def __init__(self):
        self.paths = []

    def visit(self, folder, entry):
        self.paths.append(folder.prefix + entry.name)
        if entry.name == "bad":
            raise OSError(errno.EIO, "")
        return (None for _ in count()) if entry.name.startswith("endless") else None


@pytest.fixture
def ticking(monkeypatch):
    """Each look at the clock takes a millisecond, however busy the machine is."""
    ticks = count()
    clock = type("Clock", (), {"monotonic": lambda: next(ticks) / 1000})
    monkeypatch.setattr(walking, "time", clock)


def walked(*roots, until=inf):
    walk, recorder = Walk(map(str, roots), NO_MOUNTS, Changes(NO_MOUNTS, (), None)), Recorder()
    before = os.listdir("/proc/self/fd")
    walk.run(lambda root: [recorder], until)
    assert os.listdir("/proc/self/fd") == before
    return recorder, [(cut.root, cut.path, cut.limit) for cut in walk.cuts]


def make(top, *files):
    for file in files:
        (top / file).parent.mkdir(parents=True, exist_ok=True)
        (top / file).touch()


def test_a_path_past_the_kernels_limit_a_wide_folder_and_a_loop(tmp_path, ticking):
    for number in range(2_100):
        (tmp_path / f"{number}/inner").mkdir(parents=True)
    folder = os.open(tmp_path, os.O_RDONLY)
    for _ in range(60):
        os.mkdir("d" * 200, dir_fd=folder)
        parent, folder = folder, os.open("d" * 200, os.O_RDONLY, dir_fd=folder)
        os.close(parent)
    os.symlink(tmp_path, "loop", dir_fd=folder)
    os.close(folder)
    recorder, cuts = walked(tmp_path)
    assert len(recorder.paths) == len(set(recorder.paths)) == 4_262
    assert max(recorder.paths, key=len) == f"{tmp_path}{('/' + 'd' * 200) * 60}/loop"
    assert cuts == []


def test_a_root_within_another_is_visited_once(tmp_path):
    make(tmp_path, "a/b/c", "a/file")
    recorder, _ = walked(tmp_path / "a", tmp_path / "a/b", tmp_path / "a/file", tmp_path / "gone")
    visited = sorted(os.path.relpath(path, tmp_path) for path in recorder.paths)
    assert visited == ["a", "a/b", "a/b/c", "a/file"]


@pytest.mark.parametrize("huge", ["opt/sdk/a", "etc/sdk/a", "etc/app/sdk", "etc/app/0"])
def test_a_huge_folder_starves_no_other(tmp_path, ticking, huge):
    small = [f"etc/app/{number}/a/.env" for number in range(30)]
    make(tmp_path, "opt/a", *small, *(f"{huge}/endless-{number}" for number in range(200)))
    recorder, cuts = walked(tmp_path / "opt", tmp_path / "etc", until=5)
    assert {f"{tmp_path}/{one}" for one in small} <= set(recorder.paths)
    assert cuts == [(f"{tmp_path}/{huge[:3]}", f"{tmp_path}/{huge}", "time")]


def test_time_that_one_root_does_not_use_goes_to_the_rest(tmp_path, ticking):
    make(tmp_path, *(f"{number}/a" for number in range(9)), *(f"9/{n}" for n in range(900)))
    assert walked(*sorted(tmp_path.iterdir(), reverse=True), until=1.2)[1] == []


def test_with_no_time_every_root_is_cut(tmp_path):
    make(tmp_path, "a/x", "b/x")
    _, cuts = walked(tmp_path / "a", tmp_path / "b", until=time.monotonic() - 1)
    assert cuts == [(f"{tmp_path}/{name}",) * 2 + ("time",) for name in "ab"]


def test_an_error_is_a_cut_and_stops_nothing(tmp_path):
    make(tmp_path, "a/b/bad", "a/c/bad", *(f"a/b/{number}" for number in range(20)))
    recorder, cuts = walked(tmp_path)
    assert (len(recorder.paths), cuts) == (26, [(str(tmp_path), f"{tmp_path}/a", "error")])


def test_few_descriptors_are_enough(tmp_path, ticking):
    make(tmp_path, *(f"{a}/{b}/{c}" for a in range(12) for b in range(6) for c in range(30)))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/proc/self/fd")) + 20, limits[1]))
    try:
        recorder, cuts = walked(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert (len(recorder.paths), cuts) == (2_245, [])
