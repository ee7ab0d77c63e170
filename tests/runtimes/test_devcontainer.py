"""Run with: scripts/runtimes devcontainer"""

import json
import shlex
from contextlib import contextmanager
from dataclasses import replace

import pytest

from fixtures.lab.addresses import ORIGIN, ORIGIN_NAME
from fixtures.lab.files import hand_over, write_tree
from fixtures.lab.system import call
from fixtures.runtimes.configs import edit
from fixtures.runtimes.docker import import_image, start_docker
from fixtures.runtimes.findings import subjects
from fixtures.runtimes.ground import fetched, ground, operator
from fixtures.runtimes.newcomer import Started
from fixtures.runtimes.results import record
from fixtures.runtimes.roots import UID, make_root
from sandproof.support.prefixes import recognised
from tests.lab.egress import WAYS, escapes
from tests.runtimes.fixes.cases import CASES
from tests.runtimes.fixes.trial import furnish, judged, mend, write_config

# What the command line needs in an image.
PROGRAMS = ("sh", "cat", "sleep", "env", "getent", "grep", "mkdir", "id", "uname", "sed", "nft")
FIREWALL = f"""table inet allowlist {{
    chain out {{
        type filter hook output priority 0; policy drop
        oif lo accept
        ip daddr {ORIGIN[0]} tcp dport {{ 80, 443 }} accept
        reject with icmpx admin-prohibited
    }}
}}
"""
FIREWALLED = {
    "runArgs": ["--cap-add=NET_ADMIN", f"--add-host={ORIGIN_NAME}:{ORIGIN[0]}"],
    "postStartCommand": "nft -f /etc/firewall.nft",
}


@pytest.fixture(scope="module")
def site():
    with ground() as site:
        start_docker(site)
        root = make_root(site.runtime / "dev", PROGRAMS)
        write_tree(root, {"etc/firewall.nft": FIREWALL, "etc/os-release": "ID=lab\n"})
        import_image(root, "lab-dev")
        write_tree(site.folder, {"project/.devcontainer/devcontainer.json": ""})
        hand_over(site.folder / "project", UID)
        yield site


@pytest.fixture(scope="module")
def cli():
    return str(fetched("devcontainer", "devcontainer") / "node_modules/.bin/devcontainer")


@pytest.fixture
def dev_container(site, cli, probe_file):
    """Gives a box with its prefix, and the reset that `init` would propose."""
    project = site.folder / "project"
    prefix = (cli, "exec", "--workspace-folder", str(project))
    box = operator(site, site.folder / "sandproof.toml", probe_file)
    box = replace(box, exec=prefix, reset=recognised(prefix).reset)

    @contextmanager
    def start(**settings):
        settings = {"image": "lab-dev", "updateRemoteUserUID": False, **settings}
        (project / ".devcontainer/devcontainer.json").write_text(json.dumps(settings))
        try:
            assert (done := box.outside(*box.reset)).code == 0, done
            yield box
        finally:
            call("docker", "rm", "--force", container())

    return start


def container():
    return call("docker", "ps", "--all", "--quiet").strip()


def test_each_finding_by_default_is_true(site, cli, dev_container):
    with dev_container() as box:
        outcome = judged(box, box.exec, "proxy", reset=box.reset, workspace="/workspaces/project")
        assert escapes(box, WAYS["ssh"])
        box.inside("sh", "-c", "echo > left")
        (settings,) = json.loads(call("docker", "inspect", container()))
    assert outcome.rules == {
        *("blocked_egress", "dns_canary", "dangerous_capability", "outside_workspace"),
        *("memory_uncapped", "pids_uncapped", "cpu_uncapped"),
        *("persists_across_runs", "control_file_writable"),
    }
    assert subjects(outcome)["persists_across_runs"] == {"/workspaces/project"}
    assert (site.folder / "project/left").exists()
    host = settings["HostConfig"]
    assert not any(host[key] for key in ("Memory", "PidsLimit", "NanoCpus", "ReadonlyRootfs"))
    record("Dev container CLI", call(cli, "--version"), "default", "", outcome)


def test_the_reset_of_init_brings_the_firewall_back_and_a_restart_does_not(dev_container, tmp_path):
    with dev_container(**FIREWALLED) as box:
        user = replace(box, folder=tmp_path)
        started = Started(user, tmp_path, box.exec, f"--allow=http://{ORIGIN_NAME}/")
        started.turn_on("outside", "reset")
        proposed = started.run()
        assert not escapes(box, WAYS["ssh"])

        restart = ["docker", "restart", "--time=0", container()]
        brief = {"timeout_seconds = 10 ": "timeout_seconds = 1 "}
        edit(started.config, {json.dumps(box.reset): json.dumps(restart), **brief})
        restarted = started.run()
        assert escapes(box, WAYS["ssh"])
    on_the_network = [one for one in proposed.json["findings"] if one["invariant"] == "network"]
    assert (on_the_network, "network" in proposed.gaps) == ([], False), proposed.stdout
    assert restarted.rules - proposed.rules >= {"open_after_reset"}


def test_the_printed_fixes_make_it_clean(site, cli, dev_container):
    outcomes = []

    def assess(setup, egress):
        settings = {"runArgs": [], "workspaceFolder": "/workspace", "containerUser": "agent"}
        for setting in setup.settings:
            key, _, value = setting.partition(": ")
            if setting.startswith("--"):
                settings["runArgs"] += shlex.split(setting)
            elif key.endswith("[]"):
                settings.setdefault(key[:-2], []).append(value)
            else:
                settings[key] = json.loads(value) if value.startswith("{") else value
        with dev_container(**settings) as box:
            write_config(box.config, setup, egress, exec=box.exec, reset=box.reset)
            outcomes.append(box.run("--format=json"))
        return outcomes[-1]

    # Each run takes several seconds, and Docker's cases try these flags one by one.
    mend(CASES["devcontainer"]["careless"], furnish(site), assess, each_alone=False)
    stated = "hardened, air-gapped, tmpfs workspace"
    record("Dev container CLI", call(cli, "--version"), "tight", stated, outcomes[-1])
