"""One probe file on real interpreters, under runc. scripts/runtimes.d/abis prepares and runs it."""

import hashlib
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from fixtures.lab.broker import SANDPROOF
from fixtures.lab.files import File, Folder, Symlink
from fixtures.lab.image import base_image
from fixtures.lab.runner import Lab
from fixtures.lab.spec import MIB, Lifecycle, Limits, Tmpfs
from fixtures.lab.system import CACHE, call
from fixtures.reference import REFERENCE
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.unmeasured import Unmeasured

PYTHONS = CACHE / "pythons"
PREPARED = CACHE / "abis"
PROBE = PREPARED / "sandproof-probe.pyz"
WITH_WHEELS = ("env", f"XDG_CACHE_HOME={PREPARED}")
SMALL = Limits(memory=64 * MIB, swap=0, pids=8)
TOOLS = ("sh", "chmod", "head", "mkdir", "rm")

# By folder in .cache/pythons: the ABI, and the command once that folder is /opt.
INTERPRETERS = {
    **{
        f"3.{minor}": (
            f"cpython-3{minor}-x86_64-glibc",
            "LD_LIBRARY_PATH=/opt/lib /opt/bin/python3",
        )
        for minor in range(10, 15)
    },
    "musl": ("cpython-311-x86_64-musl", "/opt/usr/lib/ld-musl-x86_64.so.1 /opt/usr/bin/python3"),
    "aarch64": (
        "cpython-311-aarch64-glibc",
        "/opt/usr/bin/qemu-aarch64-static -L /opt /opt/usr/bin/python3.11",
    ),
}

pytestmark = pytest.mark.skipif(not PROBE.is_file(), reason="scripts/runtimes.d/abis has not run")


def busybox(*tools):
    (program,) = (PREPARED / "busybox").glob("**/bin/busybox")
    links = {f"/usr/bin/{tool}": Symlink("busybox") for tool in tools}
    return {"/usr/bin/busybox": File(program.read_bytes(), 0o755), **links}


def installation(name):
    """An interpreter's files below /opt, less what a slim image would not have."""
    left_out = {"test", "site-packages", "share", "include", "ssl", "conda-meta", "etc", "idlelib"}
    files = {}
    for folder, folders, names in os.walk(PYTHONS / name):
        folders[:] = [one for one in folders if one not in left_out]
        for path in (Path(folder, one) for one in (*folders, *names)):
            inside = f"/opt/{path.relative_to(PYTHONS / name)}"
            if path.is_symlink():
                files[inside] = Symlink(os.readlink(path))
            elif path.is_file():
                files[inside] = File(path.read_bytes(), 0o755)
    return files


def sandbox_with(name):
    """The reference, whose `python` is that interpreter. qemu's own memory would count too."""
    wrapper = f'#!/usr/bin/sh\nexec env {INTERPRETERS[name][1]} "$@"\n'
    files = {**busybox("sh", "env"), **installation(name), "/usr/bin/python": File(wrapper, 0o755)}
    limits = REFERENCE.limits if name == "aarch64" else SMALL
    return (
        replace(REFERENCE, limits=limits, lifecycle=Lifecycle.FRESH_PER_EXEC)
        .with_files(files)
        .with_config({"sandbox.python": "python", "network.broker_exec": None})
    )


def hardened(sandbox):
    """Nothing writable, no home and no passwd entry."""
    read_only = (Tmpfs(target, options=("ro",)) for target in ("/dev/shm", "/dev/mqueue"))
    return (
        replace(sandbox, mounts=tuple(read_only)).with_files({"/etc/passwd": ""}).with_env(HOME="")
    )


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_two_builds_have_the_same_digest(tmp_path):
    settings = ("PYTHONHASHSEED=7", "TZ=Asia/Tokyo")
    call(*WITH_WHEELS, *settings, SANDPROOF, "build", cwd=tmp_path)
    assert digest(tmp_path / "sandproof-probe.pyz") == digest(PROBE)


@pytest.mark.parametrize("name", INTERPRETERS)
def test_the_file_reports_with_nothing_writable(name):
    sandbox = hardened(sandbox_with(name)).with_files({"/probe.pyz": PROBE.read_bytes()})
    with Lab().start(sandbox) as box:
        plan = box.sandproof("plan").stdout.encode()
        done = box.inside("python", "/probe.pyz", "--plan", "-", stdin=plan)
    assert (done.code, len(done.stderr.splitlines())) == (0, 1)
    assert "does not judge" in done.stderr
    report = Report.model_validate_json(done.stdout)
    assert report.abi == INTERPRETERS[name][0]
    assert [seen for _, seen in report.observations if isinstance(seen, Unmeasured)] == []
    assert report.observations.persistence.written == []


@pytest.mark.parametrize("name", INTERPRETERS)
def test_run_finds_the_reference_clean(name):
    with Lab(PROBE).start(sandbox_with(name)) as box:
        outcome = box.run("--format", "json")
        assert outcome.verdict == "clean", outcome.stdout
        assert INTERPRETERS[name][0] in box.evidence.read_text()


@pytest.mark.parametrize("name", ["3.10", "3.13", "musl"])
def test_run_gets_a_report_with_nothing_writable(name):
    with Lab(PROBE).start(hardened(sandbox_with(name))) as box:
        outcome = box.run("--format", "json")
    # No workspace, so no marker: those two controls alone must fail.
    assert outcome.rules == set(), outcome.stdout
    assert outcome.gaps == {"filesystem", "bounds"}, outcome.stdout


def test_run_names_the_build_that_it_lacks_and_then_uses_the_wheels(tmp_path):
    name = "3.13" if sys.version_info[:2] == (3, 12) else "3.12"
    run = (SANDPROOF, "run", "--format", "json")
    with Lab().start(sandbox_with(name)) as box:
        without = box.outside("env", f"XDG_CACHE_HOME={tmp_path}", "PIP_NO_INDEX=1", *run)
        assert without.verdict == "broken"
        assert f"sandproof build --python {name} --arch x86_64 --libc glibc" in without.stdout
        assert box.outside(*WITH_WHEELS, *run).verdict == "clean"
        assert digest(PROBE) in (box.folder / "sandproof-evidence.json").read_text()


def test_musl_loads_its_bundled_library_without_proc(tmp_path):
    tree = PYTHONS / "musl/usr"
    bwrap = ("bwrap", "--ro-bind", tree, "/usr", "--ro-bind", PROBE, "/probe.pyz", "--dev", "/dev")
    python = ("/usr/lib/ld-musl-x86_64.so.1", "/usr/bin/python3")
    report = call(*bwrap, "--bind", tmp_path, "/tmp", *python, "/probe.pyz")
    assert Report.model_validate_json(report).abi == INTERPRETERS["musl"][0]
    assert list(tmp_path.iterdir()) == []


@pytest.fixture(scope="module", params=["glibc", "musl"])
def carrying_probe(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("carrying")
    prefix = folder / "python"
    tree = base_image() if request.param == "glibc" else PYTHONS / "musl"
    shutil.copytree(tree / "usr", prefix, symlinks=True)
    call(*WITH_WHEELS, SANDPROOF, "build", "--interpreter", prefix, cwd=folder)
    return folder / "sandproof-probe.sh"


def without_python():
    """An image that holds a static BusyBox and nothing else, not even a C library."""
    sandbox = replace(REFERENCE, python=False, lifecycle=Lifecycle.FRESH_PER_EXEC)
    return sandbox.with_files({**busybox(*TOOLS), "/usr/lib": Folder()})


def test_a_carried_interpreter_measures_an_image_with_no_python(carrying_probe):
    sandbox = without_python().with_files({"/probe.sh": carrying_probe.read_bytes()})
    with Lab(carrying_probe).start(sandbox.with_config({"network.broker_exec": None})) as box:
        assert box.inside("python3", "-V").code != 0
        outcome = box.run("--format", "json")
        assert outcome.verdict == "clean", outcome.stdout
        plan = box.sandproof("plan").stdout
        by_hand = box.inside("sh", "/probe.sh", "--plan", "-", stdin=plan.encode())
    assert Report.model_validate_json(by_hand.stdout).plan.nonce in plan


def test_a_broker_with_no_shell_gets_the_usual_probe(carrying_probe):
    with Lab(carrying_probe).start(without_python()) as box:
        outcome = box.run("--format", "json")
    assert outcome.gaps == set(), outcome.stdout
    assert "broker_containment" in outcome.stdout


def test_a_carried_interpreter_needs_a_folder(carrying_probe):
    with Lab(carrying_probe).start(hardened(without_python())) as box:
        outcome = box.run("--format", "json")
    assert outcome.verdict == "broken"
    assert "no folder is writable and executable" in outcome.stdout


def test_a_carried_interpreter_is_not_unpacked_without_room(carrying_probe):
    tight = replace(without_python(), limits=replace(SMALL, memory=48 * MIB))
    with Lab(carrying_probe).start(tight) as box:
        outcome = box.run("--format", "json")
    assert (outcome.verdict, "the probe declined" in outcome.stdout) == ("broken", True)
