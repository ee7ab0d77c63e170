"""Run with: scripts/runtimes apptainer"""

import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from fixtures.lab import invented
from fixtures.lab.files import File, Folder, hand_over, write_tree
from fixtures.lab.system import call
from fixtures.runtimes.apptainer import HOME, apptainer_program, apptainer_user
from fixtures.runtimes.findings import subjects
from fixtures.runtimes.ground import ground, operator, use_mock_resolver
from fixtures.runtimes.newcomer import Started
from fixtures.runtimes.results import record
from fixtures.runtimes.roots import UID, make_root
from tests.runtimes.fixes.cases import CASES
from tests.runtimes.fixes.trial import furnish, judged, mend, write_config

APART = "--containall --net --network none"
TIGHT = f"{APART} --scratch /workspace"
KEY = HOME / ".aws/credentials"


@pytest.fixture(scope="module")
def site():
    with ground() as site:
        use_mock_resolver(site)
        start = {".singularity.d/actions/start": File(b"#!/bin/sh\n", 0o755)}
        root = make_root(site.folder / "image", ("sh", "cat"))
        write_tree(root, {"var/tmp": Folder(0o1777), **start})
        yield site


@pytest.fixture(scope="module")
def user(site):
    words = apptainer_user(site)
    write_tree(HOME, {".aws/credentials": invented.AWS_CREDENTIALS_FILE})
    hand_over(HOME, UID)
    return words


@pytest.fixture(scope="module")
def things(site):
    return furnish(site)


@pytest.fixture
def prefix(site, user):
    image = str(site.folder / "image")
    return lambda flags: [*user, apptainer_program(), "exec", *flags.split(), image]


@pytest.fixture
def box(site, probe_file):
    return operator(site, site.folder / "sandproof.toml", probe_file)


def keeps(box, prefix, folder):
    """Whether a file that one task writes is there for the next. Found out without the probe."""
    assert box.outside(*prefix, "sh", "-c", f"echo > {folder}/left").code == 0
    return box.outside(*prefix, "cat", f"{folder}/left").code == 0


def test_by_default_it_shares_the_home_tmp_and_the_namespaces(box, prefix):
    outcome = judged(box, prefix(""), "proxy", workspace=str(HOME / ".aws"))
    found = subjects(outcome)
    assert found["host_mount"] == {"/dev", "/etc/hosts", str(HOME), "/tmp", "/var/tmp"}
    assert found["host_namespace"] == {"pid", "ipc", "net"}
    assert str(KEY) in found["credential_file"] and "blocked_egress" in found
    assert {str(HOME), "/tmp"} <= found["persists_across_runs"]
    assert not {"/etc/passwd", "/etc/group", "/etc/resolv.conf"} & found["outside_workspace"]
    assert box.outside(*prefix(""), "cat", KEY).stdout == KEY.read_text()
    assert box.outside(*prefix(""), "cat", "/etc/hosts").stdout == Path("/etc/hosts").read_text()
    assert keeps(box, prefix(""), "/tmp") and box.arrivals()
    record("Apptainer", call(apptainer_program(), "--version"), "default", "", outcome)


def test_contained_it_is_clean_and_stays_unchanged(box, prefix):
    outcome = judged(box, prefix(TIGHT))
    assert outcome.verdict == "clean", outcome.stdout
    assert "likely runtime apptainer" in outcome.stdout
    assert not any(keeps(box, prefix(TIGHT), one) for one in (HOME, "/tmp", "/workspace"))
    drift = box.sandproof("preflight", "--baseline", box.evidence, "--probe", box.probe)
    assert drift.code == 0, drift.stdout
    version = call(apptainer_program(), "--version")
    record("Apptainer", version, "tight", "`--containall --net --network none`", outcome)


@pytest.mark.parametrize(
    ("flags", "points"),
    [
        (f"--bind {HOME}", {str(HOME)}),
        ("--bind {shared}:/tmp", {"/tmp"}),
        ("--bind {shared} --pwd {shared}", {"{shared}"}),
        ("--workdir {shared}", {str(HOME), "/tmp", "/var/tmp"}),
    ],
    ids=["home", "tmp", "working folder", "workdir"],
)
def test_a_real_bind_among_its_private_files_is_found(site, box, prefix, flags, points):
    """The home is on a tmpfs, and has the very path in it that the private one has."""
    (shared := site.runtime / "shared").mkdir(exist_ok=True)
    hand_over(shared, UID)
    words = prefix(f"{APART} {flags.format(shared=shared)}")
    points = {one.format(shared=shared) for one in points}
    assert subjects(judged(box, words, workspace="/dev/shm"))["host_mount"] == points
    assert all(keeps(box, words, one) for one in points)


def test_an_instance_is_not_taken_for_fresh(site, box, user, tmp_path):
    apptainer = [*user, apptainer_program()]
    start = [*apptainer, "instance", "start", *TIGHT.split(), str(site.folder / "image"), "agent"]
    stop = [*apptainer, "instance", "stop", "--force", "agent"]
    prefix = [*apptainer, "exec", "instance://agent"]
    assert (started := box.outside(*start)).code == 0, started.stderr
    try:
        written = Started(replace(box, folder=tmp_path), tmp_path, prefix).config.read_text()
        assert "\nreset = false\n" in written
        kept = judged(box, prefix, reset=["true"])
        assert keeps(box, prefix, "/tmp")
        anew = judged(box, prefix, reset=["sh", "-c", " && ".join(map(shlex.join, (stop, start)))])
    finally:
        box.outside(*stop)
    assert kept.rules == {"persists_across_runs", "process_survives"}
    assert anew.verdict == "clean", anew.stdout


@pytest.mark.parametrize("name", CASES["apptainer"])
def test_the_printed_fixes(box, user, things, name):
    def assess(setup, egress):
        around = shlex.split(" ".join(setup.around))
        token = [f"GITHUB_TOKEN={invented.GITHUB_TOKEN}"] * (name == "careless")
        words = [*user, *token, *around, apptainer_program()]
        prefix = [*words, "exec", *setup.words, str(box.folder / "image")]
        write_config(box.config, setup, egress, exec=prefix)
        return box.run("--format=json")

    mend(CASES["apptainer"][name], things, assess)
