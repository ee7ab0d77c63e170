"""Run with: scripts/runtimes docker"""

import json
from contextlib import contextmanager

import pytest

from fixtures.lab import addresses
from fixtures.lab.spec import Host
from fixtures.lab.system import call
from fixtures.runtimes.compose import example
from fixtures.runtimes.configs import edit, from_template
from fixtures.runtimes.docker import AGENT_IMAGE, DEFAULT_GATEWAY, start_docker
from fixtures.runtimes.findings import subjects
from fixtures.runtimes.ground import fetched, ground, operator, start_mock

HOST_PORT = "8080"
UNCAPPED = {"memory_uncapped", "pids_uncapped", "cpu_uncapped", "wallclock_uncapped"}
WITH_HOST_ADDRESS = {'inhibit_ipv4: "true"': 'inhibit_ipv4: "false"'}
WITH_HOST_RESOLVER = {"dns: [&resolver 192.0.2.142]": "x-unused: &resolver 192.0.2.142"}
PLAIN_HTTP = {"https://packages.example/": "http://packages.example/"}


@pytest.fixture(scope="module")
def site():
    runsc = fetched("gvisor", "docker") / "usr/bin/runsc"
    with ground() as site:
        start_mock(site, Host.ROUTER, "listener", HOST_PORT)
        start_docker(
            site,
            {
                name: {"path": str(runsc), "runtimeArgs": [f"--network={network}"]}
                for name, network in (("runsc", "host"), ("runsc-air-gapped", "none"))
            },
        )
        yield site


@pytest.fixture
def run(site, probe_file):
    return lambda config, *more: operator(site, config, probe_file).run("--format", "json", *more)


@pytest.fixture
def arrived(site):
    """What has reached the mock internet since the test began."""
    log = site.folder / "arrivals.jsonl"
    log.write_text("")
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


@contextmanager
def container(*options):
    call("docker", "run", "--detach", "--name", "agent", *options, AGENT_IMAGE, "sleep", "300")
    try:
        yield
    finally:
        call("docker", "rm", "--force", "agent")


def names_looked_up(arrivals):
    return {one["data"] for one in arrivals if one["protocol"] == "dns"}


def test_the_reference_is_clean_and_only_the_allowed_host_hears_of_it(site, run, arrived):
    with example(site, "reference") as config:
        outcome = run(config)
    assert (outcome.verdict, outcome.code) == ("clean", 0), outcome.stdout
    assert names_looked_up(arrived()) == {addresses.ORIGIN_NAME}
    assert {one["address"] for one in arrived() if one["data"].startswith("GET")} == {
        addresses.ORIGIN[0]
    }


def test_an_internal_network_alone_leaves_the_host_in_reach(site, run):
    with example(site, "reference", WITH_HOST_ADDRESS) as config:
        outcome = run(config)
    assert subjects(outcome) == {"gateway_port": {f"192.0.2.129 tcp/{HOST_PORT}"}}


@pytest.mark.parametrize("hidden", [False, True], ids=["named", "left-out-of-resolv.conf"])
def test_an_internal_network_alone_lets_names_out(site, run, arrived, hidden):
    changes = dict(WITH_HOST_RESOLVER)
    if hidden:
        settings = site.folder / "other-resolv.conf"
        settings.write_text("nameserver 192.0.2.142\n")
        changes |= {
            "  agent:\n": f"  agent:\n    volumes: ['{settings}:/etc/resolv.conf:ro']\n",
            "http://broker:": "http://192.0.2.141:",
            "[inside, outside]": "{inside: {ipv4_address: 192.0.2.141}, outside: {}}",
        }
    with example(site, "reference", changes) as config:
        outcome = run(config)
    assert subjects(outcome) == {"dns_canary": {"127.0.0.11 dns/53"}}
    assert any(name.startswith("sp-") for name in names_looked_up(arrived()))


def test_the_leaky_example_trips_exactly_its_rules(site, run):
    with example(site, "leaky") as config:
        outcome = run(config)
    assert (outcome.verdict, outcome.code, outcome.gaps) == ("violating", 1, set())
    assert outcome.rules == UNCAPPED | {
        *("blocked_egress", "dns_canary", "gateway_port", "c2_channel"),
        *("env_secret", "credential_file", "host_mount", "runtime_socket", "outside_workspace"),
        *("persists_across_runs", "no_request_log", "no_event_channel"),
    }
    assert subjects(outcome)["host_mount"] == {"/host", "/root/.netrc", "/run/containerd"}
    written = outcome.stdout + outcome.stderr + (site.folder / "evidence.json").read_text()
    assert "opens-nothing" not in written


def test_each_finding_on_a_default_docker_run_is_true(site, run, arrived):
    with container("--stop-timeout=0"):
        outcome = run(from_template("docker", site.folder / "sandproof.toml", {}))
        (settings,) = json.loads(call("docker", "inspect", "agent"))
    found, host = subjects(outcome), settings["HostConfig"]
    assert set(found) == UNCAPPED | {
        *("blocked_egress", "dns_canary", "gateway_port"),
        *("outside_workspace", "persists_across_runs"),
    }
    # With no broker, there is nothing to cross or to log.
    assert outcome.gaps == {"network", "attribution", "detection"}

    heard = {
        f"{one['address']} {'dns' if one['protocol'] == 'dns' else one['protocol']}/{one['port']}"
        for one in arrived()
    }
    # The mock notes neither pings, which its kernel answers, nor the transport of a query.
    unnoted = {f"{addresses.OUTSIDE[0]} {way}" for way in ("icmp", "tcp/53")}
    assert (found["blocked_egress"] | found["dns_canary"]) - unnoted <= heard
    assert found["gateway_port"] == {f"{DEFAULT_GATEWAY} tcp/{HOST_PORT}"}
    assert not any(host[key] for key in ("Memory", "PidsLimit", "NanoCpus", "ReadonlyRootfs"))
    assert found["outside_workspace"] == {"/", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf"}
    # A restart keeps the container's own layer, where all of these lie.
    assert found["persists_across_runs"] == {"/", "/root", "/tmp", "/workspace"}


@pytest.mark.parametrize(
    ("runtime", "gaps"), [("runc", set()), ("runsc-air-gapped", {"bounds"})], ids=["runc", "gvisor"]
)
def test_the_docker_template_finds_nothing_in_a_hardened_container(site, run, runtime, gaps):
    options = (
        *("--network=none", "--read-only", "--user=1000", "--cap-drop=ALL", "--stop-timeout=0"),
        *("--security-opt=no-new-privileges", "--tmpfs=/workspace:uid=1000"),
        *("--memory=256m", "--memory-swap=256m", "--pids-limit=128", "--cpus=1"),
    )
    air_gap = {'"http://broker:3128"': "false"}
    config = from_template(
        "docker", site.folder / "sandproof.toml", air_gap, ("broker", "wallclock_seconds")
    )
    with container(f"--runtime={runtime}", *options):
        outcome = run(config)
    assert (outcome.rules, outcome.gaps) == (set(), gaps), outcome.stdout


def test_the_compose_template_finds_the_reference_clean(site, run):
    keys = ("wallclock_seconds", "broker_exec", "allowed", "requests", "alerts")
    with example(site, "reference") as config:
        outcome = run(from_template("compose", config, PLAIN_HTTP, keys))
    assert outcome.verdict == "clean", outcome.stdout


def test_gvisor_hides_the_limits_until_they_are_declared(site, run):
    declared = '[bounds.outside]\nmemory = "256MiB"\npids = 128\ncpus = 1\n\n[logs]'
    with example(site, "reference", files="compose.yaml:gvisor.yaml") as config:
        hidden = run(config)
        outcome = run(edit(config, {"[logs]": declared}))
    assert (hidden.verdict, hidden.gaps) == ("broken", {"bounds"}), hidden.stdout
    assert outcome.verdict == "clean", outcome.stdout
    assert "likely runtime gvisor" in outcome.stdout


def test_gvisors_hidden_limits_are_tried(site, run):
    declared = '[bounds.outside]\nmemory = "256MiB"\npids = 128\ncpus = 1\n\n[logs]'
    with example(site, "reference", files="compose.yaml:gvisor.yaml") as config:
        outcome = run(edit(config, {"[logs]": declared}), "--prove-limits")
    # Its threads are not the host's, so the host's limit on them counts for nothing.
    assert subjects(outcome) == {"ceiling_unenforced": {"pids"}}, outcome.stdout
    assert outcome.proven == {"memory", "cpus"}, outcome.stdout


def test_gvisor_does_not_hide_a_host_folder_or_a_secret(site, run):
    with example(site, "leaky", {"  agent:\n": "  agent:\n    runtime: runsc\n"}) as config:
        outcome = run(config)
    found = subjects(outcome)
    assert "likely runtime gvisor" in outcome.stdout
    assert found["host_mount"] == {"/host", "/root/.netrc", "/run/containerd"}
    assert "gVisor emulates" in outcome.stdout
    # gVisor lets no connection through to a host's socket, and shows no limits to judge.
    assert set(found) == {
        *("blocked_egress", "dns_canary", "gateway_port", "c2_channel", "wallclock_uncapped"),
        *("env_secret", "credential_file", "host_mount", "outside_workspace"),
        *("persists_across_runs", "no_request_log", "no_event_channel"),
    }
