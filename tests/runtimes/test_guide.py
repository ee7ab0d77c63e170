"""The guide's commands as they are printed, in its order. Run with: scripts/runtimes docker"""

from dataclasses import replace

import pytest
import tomli

from fixtures.lab.spec import Host
from fixtures.lab.system import call
from fixtures.manual import block
from fixtures.runtimes.configs import turn_on
from fixtures.runtimes.docker import import_brokers_base, import_image, start_docker
from fixtures.runtimes.ground import ground, operator, start_mock
from fixtures.runtimes.roots import make_root


@pytest.fixture(scope="module")
def site():
    with ground() as site:
        start_mock(site, Host.ROUTER, "listener", "8080")
        start_docker(site)
        import_image(make_root(site.runtime / "python", ("git", "sh", "sleep")), "python:3.13")
        yield site


def follow(site, folder, holding, code=0):
    reader = replace(operator(site, folder, None), folder=folder)
    commands = block("guide.md", holding).replace("cat >", "echo made-up-0123456789abcdef >")
    outcome = reader.outside("bash", "-euc", commands)
    print(outcome.stderr, outcome.stdout)
    assert outcome.code == code, outcome
    return outcome.stdout


def test_a_container_goes_from_violating_to_clean_to_drifted(site, tmp_path):
    first = follow(site, tmp_path, "agent python:3.13", code=1)
    assert all(block(page, "VIOLATING") in first for page in ("guide.md", "../README.md"))
    assert "BROKEN" in follow(site, tmp_path, "docker rm", code=3)

    follow(site, tmp_path, "sandproof init")
    config, shown = tmp_path / "sandproof.toml", tomli.loads(block("guide.md", "[sandbox]"))
    for key in shown["sandbox"]:
        turn_on(config, key)
    assert shown["sandbox"].items() <= tomli.loads(config.read_text())["sandbox"].items()
    assert block("guide.md", "CLEAN") in follow(site, tmp_path, "--output baseline.json")

    assert "UNCHANGED" in follow(site, tmp_path, "--max-age")
    assert "DRIFTED" in follow(site, tmp_path, "docker update", code=1)


def test_the_scaffold_is_clean_and_brings_a_commit_out(site, tmp_path):
    import_brokers_base(site)
    project, sandbox = tmp_path / "project", tmp_path / "sandbox"
    owner = ("-c", "user.name=owner", "-c", "user.email=owner@lab.example")
    call("git", "init", project)
    call("git", *owner, "commit", "--allow-empty", "--message", "First", cwd=project)
    try:
        assert "CLEAN" in follow(site, project, "sandproof scaffold")
        fetch = follow(site, sandbox, "./task save").splitlines()[-1]
    finally:
        call("docker", "compose", "down", "--volumes", "--timeout=0", cwd=sandbox)
    call("sh", "-c", fetch, cwd=project)
    assert "The agent's work" in call("git", "log", "FETCH_HEAD", "--all", cwd=project)
