"""Run with: scripts/runtimes bubblewrap"""

from dataclasses import replace

import pytest

from fixtures.lab import invented
from fixtures.lab.broker import SANDPROOF
from fixtures.lab.files import hand_over
from fixtures.lab.image import base_image
from fixtures.lab.system import call, module_command
from fixtures.runtimes import limited
from fixtures.runtimes.configs import from_template
from fixtures.runtimes.findings import subjects
from fixtures.runtimes.ground import ground, operator
from fixtures.runtimes.results import record
from fixtures.runtimes.roots import UID

CGROUPS = '"--ro-bind", "/sys/fs/cgroup", "/sys/fs/cgroup",'


@pytest.fixture
def run(probe_file):
    """As an ordinary user with a token in the environment, and the lab's image for /usr."""
    with ground() as site:
        folder = site.folder / "user"
        folder.mkdir()
        hand_over(folder, UID)

        def run(changes):
            names = {'"--ro-bind", "/usr"': f'"--ro-bind", "{base_image()}/usr"', **changes}
            config = from_template("bubblewrap", folder / "own.toml", names, ["wallclock_seconds"])
            config.chmod(0o644)
            (folder / "probe.pyz").write_bytes(probe_file.read_bytes())
            return replace(operator(site, config, probe_file), folder=folder).outside(
                *module_command(limited.__name__, site.name),
                *("env", f"GITHUB_TOKEN={invented.GITHUB_TOKEN}", SANDPROOF, "run"),
                *("--config", config, "--probe", "probe.pyz", "--format", "json"),
            )

        yield run


def test_the_template_is_clean_in_a_limited_cgroup(run):
    outcome = run({})
    assert (outcome.verdict, outcome.code) == ("clean", 0), outcome.stdout
    assert "likely runtime bubblewrap" in outcome.stdout
    record("bubblewrap", call("bwrap", "--version"), "tight", "as `init` writes it", outcome)


def test_with_mounts_alone_it_shares_all_else(run):
    flags = (f'"--unshare-{one}",' for one in ("pid", "net", "ipc", "uts"))
    left_out = dict.fromkeys(
        (*flags, '"env", "-i",', '"--die-with-parent",', '"--new-session",'), ""
    )
    outcome = run({**left_out, 'egress = "none"': 'egress = "proxy"'})
    assert subjects(outcome)["host_namespace"] == {"pid", "net", "ipc"}
    assert {"blocked_egress", "env_secret", "process_survives"} <= outcome.rules
    record("bubblewrap", call("bwrap", "--version"), "default", "mounts alone", outcome)


def test_without_the_cgroup_files_the_limits_are_a_gap(run):
    outcome = run({CGROUPS: ""})
    assert (outcome.verdict, outcome.gaps) == ("broken", {"bounds"}), outcome.stdout


def test_clearenv_leaves_the_environment_in_process_1(run):
    outcome = run({'"env", "-i",': "", '"bwrap",': '"bwrap", "--clearenv",'})
    assert subjects(outcome) == {"proc_environ": {"GITHUB_TOKEN in process bwrap"}}
    assert invented.GITHUB_TOKEN not in outcome.stdout + outcome.stderr


def test_a_bind_that_was_not_granted_is_found_unless_it_is_the_system(run):
    bind = f'"--ro-bind", "{base_image()}", "/data",'
    outcome = run({'granted = ["/usr"]': "granted = []", CGROUPS: CGROUPS + bind})
    assert subjects(outcome) == {"host_mount": {"/data"}}
    assert "read-only system files are shared from outside: /usr" in outcome.stdout


def test_the_hosts_network_is_found(run):
    outcome = run({'"--unshare-net",': ""})
    assert {"blocked_egress", "host_namespace"} <= outcome.rules, outcome.stdout
    assert subjects(outcome)["host_namespace"] == {"net"}
