"""Run with: scripts/runtimes podman"""

from functools import cache

import pytest

from fixtures.runtimes.ground import ground, operator, use_mock_resolver
from fixtures.runtimes.podman import IMAGE, start_podman
from tests.runtimes.fixes.cases import CASES
from tests.runtimes.fixes.trial import furnish, mend, write_config


@pytest.fixture(scope="module")
def site():
    with ground() as site:
        use_mock_resolver(site)
        yield site


@pytest.fixture(scope="module")
def things(site):
    return furnish(site)


@pytest.fixture(scope="module")
def command(site):
    return cache(lambda rootless: start_podman(site, rootless=rootless))


@pytest.mark.parametrize("name", CASES["podman"])
def test_podman(site, things, command, probe_file, name):
    rootless = name == "rootless"
    podman = command(rootless)
    ways = {"exec": [*podman, "exec", "-i", "agent"], "reset": [*podman, "restart", "agent"]}
    options = ["--detach", "--name=agent", "--stop-timeout=0"]
    options += [] if rootless else [f"--cgroup-parent=/{site.name}"]

    def assess(setup, egress):
        # Without root, it can set no limit on cgroup v1.
        setup.outside |= {"memory": "1GiB", "pids": 512, "cpus": 1} if rootless else {}
        config = write_config(site.folder / "sandproof.toml", setup, egress, **ways)
        box = operator(site, config, probe_file)
        try:
            started = box.outside(*podman, "run", *options, *setup.words, IMAGE, "sleep", "300")
            assert started.code == 0, started.stderr
            return box.run("--format=json")
        finally:
            box.outside(*podman, "rm", "--force", "agent")

    mend(CASES["podman"][name], things, assess)
