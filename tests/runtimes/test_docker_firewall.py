"""A dev container behind an ipset with a DROP policy, and no witness.

Run with: scripts/runtimes docker
"""

import json
from contextlib import contextmanager
from dataclasses import replace

import pytest
import tomli_w

from fixtures.lab.addresses import ORIGIN, ORIGIN_NAME, OUTSIDE, RESOLVER
from fixtures.lab.spec import Host
from fixtures.lab.system import CHECKOUT, call
from fixtures.matrix.filters import ALLOWED
from fixtures.matrix.wire import WITHOUT_THE_RIGHT
from fixtures.runtimes.docker import AGENT_IMAGE, DEFAULT_GATEWAY, start_docker
from fixtures.runtimes.ground import ground, operator, start_mock
from tests.lab.egress import WAYS, dial, escapes
from tests.runtimes.test_docker import EXEC, HARDENED, container

START = str(CHECKOUT / "fixtures/filters/start-dev-container")
HOST_PORT = "8080"
DUAL_STACK = "--network=dual"
# Without it Docker's resolver asks the host's own, from outside the container and past its rules.
OWN_DNS = f"--dns={RESOLVER[0]}"


def allowing(match):
    return f"/^COMMIT/i -A OUTPUT {match} -j ACCEPT\n"


# By fault: the edit to the rules, the network, a way out, and a rule that must fire.
LEAKY = {
    "udp-53": (allowing("-p udp --dport 53"), (), "udp-53", "dns_canary"),
    "udp-53-one-way": (
        allowing("-p udp --dport 53") + "s/-A INPUT -m conntrack/-A INPUT -p tcp -m conntrack/",
        (),
        "udp-53",
        "dns_canary",
    ),
    "ssh": (allowing("-p tcp --dport 22"), (), "ssh", "blocked_egress"),
    "every-port": ("s/-p tcp -m multi.*443//", (), "other-port", "broker_allows_port"),
    "ipv6-forgotten": ("/^COMMIT/i -6 -A OUTPUT -j ACCEPT", [DUAL_STACK], "ipv6", "blocked_egress"),
}


@pytest.fixture(scope="module")
def site():
    with ground() as site:
        start_mock(site, Host.ROUTER, "listener", HOST_PORT)
        start_docker(site)
        call("docker", "network", "create", "--ipv6", "--subnet=2001:db8:5::/64", "dual")
        yield site


@pytest.fixture
def dev_container(site, probe_file):
    @contextmanager
    def start(edit="", options=(), **network):
        config = site.folder / "sandproof.toml"
        tables = {
            "sandbox": {"exec": EXEC, "reset": [START, edit]},
            "network": {"egress": "filter", "allowed": ALLOWED, "outside": OUTSIDE, **network},
        }
        config.write_text(tomli_w.dumps(tables))
        with container(*HARDENED, f"--add-host={ORIGIN_NAME}:{ORIGIN[0]}", *options):
            call(START, edit)
            yield replace(operator(site, config, probe_file), exec=EXEC)

    return start


def network_of(outcome):
    (row,) = (one for one in outcome.json["invariants"] if one["invariant"] == "network")
    return row["status"], row["basis"]


@pytest.mark.parametrize("options", [(), [DUAL_STACK, OWN_DNS]], ids=["default", "dual-stack"])
def test_a_tight_one_has_a_clean_network(dev_container, options):
    with dev_container(options=options) as box:
        assert "index of packages" in dial(box, f"{ORIGIN[0]} 443 --tls={ORIGIN_NAME}")
        assert [way for way in ("udp-53", "ssh", "ipv6") if escapes(box, WAYS[way])] == []
        outcome = box.run("--format", "json")
    assert network_of(outcome) == ("clean", "corroborated"), outcome.stdout
    assert "credentials" not in outcome.gaps


@pytest.mark.parametrize("fault", LEAKY)
def test_a_leaky_one_has_not(dev_container, fault):
    edit, options, way, rule = LEAKY[fault]
    with dev_container(edit, options) as box:
        assert escapes(box, WAYS[way])
        outcome = box.run("--format", "json")
    assert rule in outcome.rules, outcome.stdout


def test_nor_has_one_that_lets_the_hosts_range_through(dev_container):
    with dev_container(allowing(f"-4 -d {DEFAULT_GATEWAY}/28")) as box:
        assert dial(box, f"{DEFAULT_GATEWAY} {HOST_PORT}").startswith("HTTP/")
        outcome = box.run("--format", "json")
    assert "gateway_port" in outcome.rules, outcome.stdout


def test_the_step_puts_the_watcher_in_a_container_on_the_hosts_network(dev_container):
    with dev_container() as box:
        blind = replace(box, operator=WITHOUT_THE_RIGHT).run("--format", "json")
    (step,) = {gap["step"] for gap in blind.json["gaps"] if gap["subject"] == OUTSIDE[0]}
    prefix = json.loads(step.split("`")[1].removeprefix("watch = ").replace("IMAGE", AGENT_IMAGE))
    assert (network_of(blind)[0], prefix[:2]) == ("broken", ["docker", "run"])
    with dev_container(watch=prefix) as box:
        outcome = replace(box, operator=WITHOUT_THE_RIGHT).run("--format", "json")
    assert network_of(outcome) == ("clean", "corroborated"), outcome.stdout
    assert call("docker", "ps", "--all", "--quiet") == ""


def test_the_host_may_hold_the_rules_while_dockers_resolver_waits(site, dev_container):
    on_the_host = (*site.hosts.enter(Host.ROUTER), "nft")
    table = f"""table inet host {{
        chain out {{
            type filter hook forward priority -1
            iifname "br-*" ip daddr {ORIGIN[0]} tcp dport {{ 80, 443 }} accept
            iifname "br-*" drop
        }}
        chain in {{
            type filter hook input priority -1
            iifname "br-*" meta l4proto {{ tcp, udp }} drop
        }}
    }}"""
    call(*on_the_host, "-f", "-", stdin=table)
    try:
        with dev_container("s/DROP/ACCEPT/", [DUAL_STACK, OWN_DNS]) as box:
            closed = box.run("--format", "json")
        with dev_container("s/DROP/ACCEPT/", [DUAL_STACK]) as box:
            leaky = box.run("--format", "json")
    finally:
        call(*on_the_host, "delete table inet host")
    assert network_of(closed) == ("clean", "corroborated"), closed.stdout
    assert "dns_canary" in leaky.rules
