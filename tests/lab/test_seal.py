"""The seal and its guard. These tests are sealed already, so every "uplink" is a stand-in."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fixtures.lab.system import CHECKOUT, call

SEAL = CHECKOUT / "scripts/seal"
OUTCOMES = Path(__file__).parent / "programs/outcomes.py"
PYTEST = (sys.executable, "-m", "pytest", "-p", "no:cacheprovider", OUTCOMES)


def run(*command, **variables):
    environment = {**os.environ, "CI": "false", **variables}
    return subprocess.run(
        command, env=environment, cwd=CHECKOUT, capture_output=True, text=True, check=False
    )


@pytest.fixture
def with_uplink(tmp_path):
    """A command prefix that enters a network namespace whose extra interface leads nowhere."""
    namespace = tmp_path / "net"
    namespace.touch()
    call("unshare", f"--net={namespace}", *("ip", "link", "add", "uplink0", "type", "veth"))
    yield ("nsenter", f"--net={namespace}")
    call("umount", namespace)


@pytest.fixture
def used_home(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    (home / "diary").touch()
    return str(home)


def assert_refused(done, reason):
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "not sealed" in done.stderr
    assert reason in done.stderr
    assert "passed" not in done.stdout


def test_no_test_runs_beside_an_interface(with_uplink):
    assert_refused(run(*with_uplink, *PYTEST), "uplink0")


def test_no_test_runs_with_an_inherited_variable():
    done = run(*PYTEST, EDITOR="never-shown")
    assert_refused(done, "EDITOR")
    assert "never-shown" not in done.stderr


def test_no_test_runs_with_an_inherited_home(used_home):
    assert_refused(run(*PYTEST, HOME=used_home), used_home)


def test_the_demo_refuses_too(with_uplink):
    done = run(*with_uplink, sys.executable, "-m", "fixtures.demo")
    assert (done.returncode, done.stdout) == (1, "")
    assert "not sealed" in done.stderr


def test_the_seal_sheds_all_three(with_uplink, used_home):
    done = run(*with_uplink, SEAL, *PYTEST, EDITOR="vi", HOME=used_home)
    assert done.returncode == 0, done.stderr
    assert "1 passed, 1 skipped" in done.stdout


def test_in_ci_a_skip_is_a_failure():
    done = run(*PYTEST, CI="true")
    assert done.returncode == pytest.ExitCode.TESTS_FAILED
    assert "1 failed, 1 passed" in done.stdout


def test_the_seal_has_namespaces_of_its_own():
    links = [f"/proc/self/ns/{kind}" for kind in ("net", "pid", "mnt", "ipc", "uts", "cgroup")]
    inside = run(SEAL, "readlink", *links).stdout.split()
    assert len(inside) == len(links)
    assert set(inside).isdisjoint(map(os.readlink, links))


def test_the_seal_shows_only_what_was_lent(tmp_path):
    assert run(SEAL, "test", "-e", tmp_path).returncode == 1
    assert "Read-only" in run(SEAL, "--ro", tmp_path, "touch", tmp_path / "new").stderr
    run(SEAL, "--rw", tmp_path, "touch", tmp_path / "new")
    assert (tmp_path / "new").exists()


def test_a_checkout_under_tmp_with_a_space_is_sealed(tmp_path):
    checkout = tmp_path / "a checkout"
    shutil.copytree(CHECKOUT / "scripts", checkout / "scripts")
    path = f"{sys.base_prefix}/bin:/usr/bin:/bin"
    assert run(checkout / "scripts/seal", "pwd", PATH=path).stdout == f"{checkout}\n"


def test_without_namespaces_nothing_runs(tmp_path):
    (tmp_path / "unshare").symlink_to(shutil.which("false"))
    done = run(SEAL, "echo", "ran", PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert (done.returncode, done.stdout) == (125, "")
    assert "neither root nor a user namespace" in done.stderr
