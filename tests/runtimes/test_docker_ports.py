"""Ports that Docker publishes, and its internal networks. Run with: scripts/runtimes docker"""

import sys

import pytest
import tomli_w

from fixtures.lab.broker import SANDPROOF
from fixtures.lab.spec import Host
from fixtures.lab.system import call
from fixtures.runtimes.docker import AGENT_IMAGE, start_docker
from fixtures.runtimes.findings import subjects
from fixtures.runtimes.ground import fetched, ground, operator, start_mock
from tests.runtimes.test_docker import EXEC, HARDENED, container

# As for a user who is not root: no DNAT rule can be read.
UNPRIVILEGED = ("setpriv", "--bounding-set=-net_admin,-net_raw")
SERVE = "import socket,time; s=socket.create_server(('', 3000)); s.accept()[0].send(b'task')"
CALL = "import socket; print(socket.create_connection(('127.0.0.1', 18000), 2).recv(9))"


@pytest.fixture(scope="module", params=[True, False], ids=["userland-proxy", "dnat-alone"])
def site(request):
    runsc = {
        "path": str(fetched("gvisor", "docker") / "usr/bin/runsc"),
        "runtimeArgs": ["--network=host"],
    }
    with ground() as site:
        start_mock(site, Host.ROUTER, "listener", "3000")
        start_docker(site, {"runsc": runsc}, {"userland-proxy": request.param})
        yield site


@pytest.fixture
def run(site, probe_file):
    def run(*before, prefix=EXEC, **network):
        settings = {
            "sandbox": {"exec": prefix} | ({"reset": False} if prefix is EXEC else {}),
            "network": {"outside": ["203.0.113.66"], **network},
        }
        config = site.folder / "sandproof.toml"
        config.write_text(tomli_w.dumps(settings))
        box = operator(site, config, probe_file)
        return box.outside(*before, SANDPROOF, "run", "--probe", probe_file, "--format=json")

    return run


def ways_in(outcome):
    assert [gap for gap in outcome.json["gaps"] if gap["check"] in ("ways_in", "report")] == []
    return subjects(outcome).get("published_port", set())


@pytest.mark.parametrize("before", [(), UNPRIVILEGED], ids=["root", "unprivileged"])
def test_published_ports_are_found_with_nothing_listening(run, before):
    with container(*HARDENED, "-p", "127.0.0.1:18000:3000", "-p", "18001:80", "-p", "18002:53/udp"):
        found = ways_in(run(*before))
    udp = set() if before else {"0.0.0.0 udp/18002"}
    assert found == {"127.0.0.1 tcp/18000", "0.0.0.0 tcp/18001", *udp}


def test_a_given_port_is_no_finding_and_does_lead_to_the_task(site, run):
    with container(*HARDENED, "-p", "127.0.0.1:18000:3000"):
        call("docker", "exec", "--detach", "agent", "python3", "-c", SERVE)
        assert ways_in(run(published=["127.0.0.1:18000"])) == set()
        assert "task" in call(*site.hosts.enter(Host.ROUTER), sys.executable, "-c", CALL)


def test_another_containers_port_is_no_finding(run):
    call("docker", "run", "-d", "--name=other", "-p", "18000:3000", AGENT_IMAGE, "sleep", "300")
    try:
        with container(*HARDENED):
            call("docker", "exec", "--detach", "agent", "python3", "-c", SERVE)
            assert ways_in(run()) == set()
    finally:
        call("docker", "rm", "--force", "other")


def test_a_port_that_lasts_only_as_long_as_each_exec(run):
    prefix = ["docker", "run", "--rm", "-i", *HARDENED, "-p", "18000:3000", AGENT_IMAGE]
    assert ways_in(run(*UNPRIVILEGED, prefix=prefix)) == {"0.0.0.0 tcp/18000"}


def test_and_with_no_config(site, probe_file):
    prefix = ["docker", "run", "--rm", "-i", *HARDENED, "-p", "18000:3000", AGENT_IMAGE]
    one_line = ("run", "--probe", probe_file, "--format=json", "--", *prefix)
    outcome = operator(site, site.folder / "none.toml", probe_file).sandproof(*one_line)
    assert ways_in(outcome) == {"0.0.0.0 tcp/18000"}


def test_such_a_port_is_a_gap_behind_a_prefix_that_does_not_stream(run):
    spooling = ["sh", "-c", 'cat >input; exec "$@" <input', "sh"]
    prefix = [*spooling, "docker", "run", "--rm", "-i", *HARDENED, "-p", "18000:3000", AGENT_IMAGE]
    assert "ways_in" in {gap["check"] for gap in run(prefix=prefix).json["gaps"]}


def test_under_gvisor(run):
    with container(*HARDENED, "--runtime=runsc", "-p", "18000:3000"):
        assert ways_in(run(*UNPRIVILEGED)) == {"0.0.0.0 tcp/18000"}


def test_an_air_gap_on_an_internal_network_has_a_gap_only_with_a_route(run):
    call("docker", "network", "create", "--internal", "closed")
    with container(*HARDENED, "--network=closed"):
        pid = call("docker", "inspect", "--format={{.State.Pid}}", "agent").strip()
        routes = ("nsenter", f"--net=/proc/{pid}/ns/net", "ip", "route")
        for command in (("replace", "default", "via"), ("delete", "default", "via")):
            gateway = call(
                "docker",
                "network",
                "inspect",
                "--format",
                "{{(index .IPAM.Config 0).Gateway}}",
                "closed",
            ).strip()
            call(*routes, *command, gateway)
            checks = {gap["check"] for gap in run(egress="none").json["gaps"]}
            assert ("air_gap" in checks) == ("replace" in command)
