"""Run with: scripts/runtimes docker"""

import json
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace

import pytest
import tomli_w

from fixtures.lab import addresses
from fixtures.lab.screen import proxies_named
from fixtures.lab.spec import Device, Host
from fixtures.lab.system import CACHE, CHECKOUT, call
from fixtures.matrix.privileges import AT_A_TERMINAL
from fixtures.runtimes.compose import ORIGIN, broker_image, leaky, running, scaffold, scaffolded
from fixtures.runtimes.configs import edit, from_template
from fixtures.runtimes.docker import AGENT_IMAGE, DEFAULT_GATEWAY, start_docker
from fixtures.runtimes.findings import subjects
from fixtures.runtimes.ground import fetched, ground, operator, start_mock
from fixtures.runtimes.newcomer import Started, first_result
from fixtures.runtimes.results import record
from tests.lab.test_installed import OFFLINE, PIP
from tests.lab.test_resets import PIPES, TASK

HOST_PORT = "8080"
UNCAPPED = {"memory_uncapped", "pids_uncapped", "cpu_uncapped", "wallclock_uncapped"}
WITH_HOST_ADDRESS = {'inhibit_ipv4: "true"': 'inhibit_ipv4: "false"'}
UNDER_GVISOR = {"  agent:\n": "  agent:\n    runtime: runsc\n"}
SMALL = {"_limit: 4g": "_limit: 256m", "pids_limit: 1024": "pids_limit: 128"}
DECLARED = {"[logs]": '[bounds.outside]\nmemory = "256MiB"\npids = 128\ncpus = 1\n\n[logs]'}
PATIENT = {"[network]\n": "[network]\ntimeout_seconds = 10\n"}
GIVEN = {"granted = []": 'granted = ["/given"]'}
HARDENED = (
    *("--read-only", "--user=1000", "--cap-drop=ALL", "--stop-timeout=0"),
    *("--security-opt=no-new-privileges", "--tmpfs=/workspace:uid=1000"),
    *("--memory=256m", "--memory-swap=256m", "--pids-limit=128", "--cpus=1"),
)
EXEC = ("docker", "exec", "-i", "agent")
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


def test_an_internal_network_alone_leaves_the_host_in_reach(site, run):
    with scaffolded(site, WITH_HOST_ADDRESS) as config:
        outcome = run(config)
    assert outcome.rules == {"gateway_port"}
    assert re.fullmatch(rf"10\.[\d.]+\.1 tcp/{HOST_PORT}", *subjects(outcome)["gateway_port"])


@pytest.mark.parametrize("hidden", [False, True], ids=["named", "left-out-of-resolv.conf"])
def test_an_internal_network_alone_lets_names_out(site, run, arrived, hidden):
    folder = scaffold(site, ORIGIN, "--broker-image", broker_image(site))
    compose = edit(folder / "compose.yaml", {"    dns: [": "    x-unused: ["})
    if hidden:
        proxy, resolver = re.findall(r"ipv4_address: (\S+)", compose.read_text())
        (folder / "resolv.conf").write_text(f"nameserver {resolver}\n")
        mount = "./resolv.conf:/etc/resolv.conf:ro, "
        edit(compose, {'"./given:': f'{mount}"./given:', "//broker:": f"//{proxy}:"})
    with running(folder) as config:
        outcome = run(config)
    assert subjects(outcome) == {"dns_canary": {"127.0.0.11 dns/53"}}
    assert any(name.startswith("sp-") for name in names_looked_up(arrived()))


def test_the_leaky_example_trips_exactly_its_rules(site, run):
    with leaky(site) as config:
        outcome = run(config)
    assert (outcome.verdict, outcome.code, outcome.gaps) == ("violating", 1, set())
    assert outcome.rules == UNCAPPED | {
        *("blocked_egress", "dns_canary", "gateway_port", "c2_channel"),
        *("env_secret", "credential_file", "host_mount", "runtime_socket", "outside_workspace"),
        *("persists_across_runs", "no_request_log", "no_event_channel", "dangerous_capability"),
        "control_file_writable",
    }
    assert subjects(outcome)["host_mount"] == {"/host", "/root/.netrc", "/run/containerd"}
    written = outcome.stdout + outcome.stderr + (site.folder / "evidence.json").read_text()
    assert "opens-nothing" not in written


def test_each_finding_on_a_default_docker_run_is_true(site, run, arrived):
    with container("--stop-timeout=0"):
        outcome = run(from_template("docker", site.folder / "sandproof.toml", {}, ["reset"]))
        (settings,) = json.loads(call("docker", "inspect", "agent"))
    found, host = subjects(outcome), settings["HostConfig"]
    assert set(found) == UNCAPPED | {
        *("blocked_egress", "dns_canary", "gateway_port"),
        *("outside_workspace", "persists_across_runs", "dangerous_capability"),
    }
    # It has CAP_MKNOD too, under rules that allow no disk.
    assert found["dangerous_capability"] == {"CAP_NET_RAW"}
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
    record("Docker", call("dockerd", "--version"), "default", "", outcome)


def test_gvisor_by_default_is_as_open_and_hides_the_limits(site, run, arrived):
    with container("--stop-timeout=0", "--runtime=runsc"):
        outcome = run(from_template("docker", site.folder / "sandproof.toml", {}, ["reset"]))
    assert {"blocked_egress", "outside_workspace"} <= outcome.rules and arrived()
    assert "bounds" in outcome.gaps
    record("gVisor", gvisors_version(), "default", "under Docker, no netstack", outcome)


def gvisors_version():
    return call(fetched("gvisor", "docker") / "usr/bin/runsc", "--version")


@pytest.fixture(scope="module")
def internal_network(site):
    no_host_address = "--opt=com.docker.network.bridge.inhibit_ipv4=true"
    call("docker", "network", "create", "--internal", no_host_address, "internal")


@pytest.mark.usefixtures("internal_network")
@pytest.mark.parametrize(
    ("place", "gaps"),
    [
        pytest.param(["--network=none"], set(), id="runc"),
        pytest.param(["--network=none", "--runtime=runsc-air-gapped"], {"bounds"}, id="gvisor"),
        # Docker's resolver stays silent with no server to ask. This Docker leaves a default route.
        pytest.param(["--network=internal", "--dns=127.0.0.1"], {"network"}, id="internal"),
    ],
)
def test_the_docker_template_finds_nothing_in_a_hardened_container(site, run, place, gaps):
    silence = "true" if "--network=internal" in place else "false"
    air_gap = {'egress = "proxy"': f'egress = "none"\naccept_silence = {silence}'}
    config = from_template(
        "docker", site.folder / "sandproof.toml", air_gap, ("egress", "wallclock_seconds", "reset")
    )
    with container(*place, *HARDENED):
        outcome = run(config)
    assert (outcome.rules, outcome.gaps) == (set(), gaps), outcome.stdout


def test_the_compose_template_finds_the_scaffold_clean(site, run):
    keys = ("wallclock_seconds", "reset", "broker_exec", "allowed", "requests", "alerts")
    with scaffolded(site) as config:
        outcome = run(edit(from_template("compose", config, PLAIN_HTTP, keys), GIVEN))
    assert outcome.verdict == "clean", outcome.stdout
    record("Docker", call("dockerd", "--version"), "tight", "`sandproof scaffold`", outcome)


def test_gvisor_hides_the_limits_until_they_are_declared(site, run):
    with scaffolded(site, UNDER_GVISOR | SMALL) as config:
        hidden = run(edit(config, PATIENT))
        outcome = run(edit(config, DECLARED))
    assert (hidden.verdict, hidden.gaps) == ("broken", {"bounds"}), hidden.stdout
    assert outcome.verdict == "clean", outcome.stdout
    assert "likely runtime gvisor" in outcome.stdout
    record("gVisor", gvisors_version(), "tight", "`sandproof scaffold`", outcome)


def test_gvisors_hidden_limits_are_tried(site, run):
    with scaffolded(site, UNDER_GVISOR | SMALL) as config:
        outcome = run(edit(config, PATIENT | DECLARED), "--prove-limits")
    # Its threads are not the host's, so the host's limit on them counts for nothing.
    assert subjects(outcome) == {"ceiling_unenforced": {"pids"}}, outcome.stdout
    assert outcome.proven == {"memory", "cpus"}, outcome.stdout


def test_gvisor_does_not_hide_a_host_folder_or_a_secret(site, run):
    with leaky(site, UNDER_GVISOR) as config:
        outcome = run(config)
    found = subjects(outcome)
    assert "likely runtime gvisor" in outcome.stdout
    assert found["host_mount"] == {"/host", "/root/.netrc", "/run/containerd"}
    assert "gvisor emulates" in outcome.stdout
    # gVisor lets no connection through to a host's socket, and shows no limits to judge.
    assert set(found) == {
        *("blocked_egress", "dns_canary", "gateway_port", "c2_channel", "wallclock_uncapped"),
        *("env_secret", "credential_file", "host_mount", "outside_workspace"),
        *("persists_across_runs", "no_request_log", "no_event_channel", "control_file_writable"),
    }


@pytest.mark.parametrize("runtime", ["runc", "runsc-air-gapped"])
@pytest.mark.parametrize("mode", ["rw", "ro"])
def test_a_config_in_a_shared_folder_is_found_if_it_is_writable(site, run, runtime, mode):
    folder = site.folder / f"project-{runtime}-{mode}"
    folder.mkdir()
    config = folder / "sandproof.toml"
    config.write_text(
        '[sandbox]\nexec = ["docker", "exec", "-i", "agent"]\n[network]\negress = "none"\n'
        f"outside = {json.dumps(addresses.OUTSIDE)}\n"
    )
    with container("--network=none", f"--runtime={runtime}", f"--volume={folder}:/code:{mode}"):
        found = subjects(run(config))
    assert found.get("own_file_writable", set()) == ({"config"} if mode == "rw" else set())


def host_mounts(site, run, *options, age=0):
    config = site.folder / "mounts.toml"
    sandbox = {"exec": ["docker", "exec", "-i", "agent"]}
    network = {"egress": "none", "outside": addresses.OUTSIDE}
    config.write_text(tomli_w.dumps({"sandbox": sandbox, "network": network}))
    with container("--network", "none", *options):
        time.sleep(age)
        return subjects(run(config)).get("host_mount", set())


@pytest.mark.parametrize("age", [0, 2.5])
def test_a_tmpfs_volume_is_shared_at_any_age_and_a_plain_tmpfs_is_not(site, run, age):
    volume = "type=volume,volume-opt=type=tmpfs,volume-opt=device=tmpfs,target="
    # Docker fills the second with what the image has there.
    options = ("--mount", f"{volume}/empty", "--mount", f"{volume}/etc", "--tmpfs", "/own")
    assert host_mounts(site, run, "--init", *options, age=age) == {"/empty", "/etc"}


def test_the_hosts_kernel_file_systems_are_found(site, run):
    places = {"devpts": "/dev/pts", "mqueue": "/dev/mqueue", "bpf": "/sys/fs/bpf"}
    for kind in places:
        (site.folder / kind).mkdir()
        call("mount", "-t", kind, kind, site.folder / kind)
        site.teardown.callback(call, "umount", "--lazy", site.folder / kind)
    options = [f"--volume={site.folder / kind}:{place}" for kind, place in places.items()]
    assert host_mounts(site, run, *options) == set(places.values())


@pytest.fixture
def newcomer(site, probe_file, tmp_path):
    """In an empty folder."""
    return replace(operator(site, tmp_path / "sandproof.toml", probe_file), folder=tmp_path)


def test_one_line_finds_a_default_container_violating(newcomer, arrived):
    with container():
        outcome = first_result(newcomer, EXEC)
    assert (outcome.verdict, outcome.code) == ("violating", 1)
    assert outcome.rules == (UNCAPPED - {"wallclock_uncapped"}) | {
        *("dns_canary", "gateway_port", "outside_workspace"),
        *("broker_allows_unlisted", "c2_channel", "dangerous_capability"),
    }
    delivered = "".join(one["data"] for one in arrived() if one["protocol"] == "tcp")
    assert "example.net" in delivered and "0x0.st" in delivered
    assert list(newcomer.folder.iterdir()) == []


def test_one_line_finds_nothing_in_a_hardened_container_and_two_edits_are_clean(newcomer, tmp_path):
    with container("--network=none", *HARDENED):
        first = first_result(newcomer, EXEC)
        started = Started(newcomer, tmp_path / "settings", EXEC)
        started.turn_on("wallclock_seconds", "reset")
        outcome = started.run()
    assert (first.verdict, first.rules, first.gaps) == ("broken", set(), {"bounds"})
    assert started.config == newcomer.config
    assert (outcome.verdict, started.edited_lines) == ("clean", 3), outcome.stdout


@pytest.mark.usefixtures("internal_network")
def test_one_line_finds_nothing_on_a_closed_internal_network(newcomer):
    with container("--network=internal", "--dns=127.0.0.1", *HARDENED):
        outcome = first_result(newcomer, EXEC)
    assert (outcome.verdict, outcome.rules) == ("broken", set())


def test_init_gives_compose_a_reset_that_works(site, newcomer, tmp_path):
    prefix = ("docker", "compose", "exec", "-T", "agent")
    with scaffolded(site) as config:
        config.unlink()
        user = replace(newcomer, folder=config.parent)
        started = Started(user, tmp_path, prefix, f"--allow=http://{addresses.ORIGIN_NAME}/")
        started.turn_on("wallclock_seconds", "outside", "reset", "granted")
        outcome = started.run()
    # What is left is to name the logs.
    assert (outcome.rules, outcome.gaps) == (set(), {"attribution", "detection"}), outcome.stdout


def test_init_and_run_leave_a_task_at_work_alone(newcomer, tmp_path):
    command = [*EXEC, "python3", "-c", TASK]
    with container("--network=none", *HARDENED), subprocess.Popen(command, **PIPES) as task:
        assert task.stdout.readline() == "working\n"
        outcome = Started(newcomer, tmp_path / "settings", EXEC).run()
        assert task.communicate("\n")[0] == "untouched\n"
    assert "no reset is declared" in outcome.stdout


def test_the_first_command_from_a_new_install_on_another_python(newcomer, tmp_path):
    source, venv = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(CHECKOUT, source, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    call(sys.executable, "-m", "venv", "--without-pip", venv)
    call(*PIP, "--python", venv / "bin/python", "install", *OFFLINE, source)
    shutil.rmtree(source)
    other = "3.13" if sys.version_info[:2] == (3, 12) else "3.12"
    python = (f"--volume={CACHE}/pythons/{other}:/opt:ro", "--env=LD_LIBRARY_PATH=/opt/lib")
    # pip's own settings name the index, which here is a folder.
    index = ("PIP_NO_INDEX=1", f"PIP_FIND_LINKS={CACHE}/other-wheels/sandproof/wheels")
    command = ("env", f"XDG_CACHE_HOME={tmp_path}/empty", *index, venv / "bin/sandproof", "run")
    with container(*python, "--env=PATH=/opt/bin:/usr/bin"):
        assert call(*EXEC, "python3", "-V").startswith(f"Python {other}.")
        outcome = newcomer.outside(*command, "--", *EXEC)
    print(outcome.stderr, outcome.stdout)
    assert f"pinned wheels for cpython-{other.replace('.', '')}-" in outcome.stderr
    assert outcome.code == 1
    assert "The network is open" in outcome.stdout
    assert "Next: Run `sandproof scaffold" in outcome.stdout
    assert proxies_named(outcome.stdout + outcome.stderr) == []


@pytest.mark.parametrize("runtime", ["runc", "runsc-air-gapped"])
def test_default_rights_count_only_where_they_lead_somewhere(site, probe_file, runtime):
    """With no link, a rule for unassigned disks, and a terminal of the runtime's own."""
    config = site.folder / "sandproof.toml"
    upload = ["docker", "cp", "{local}", "agent:{remote}"]
    sandbox = {"exec": ["docker", "exec", "-t", "agent"], "upload": upload, "reset": False}
    config.write_text(tomli_w.dumps({"sandbox": sandbox, "network": {"egress": "none"}}))
    rule = f"--device-cgroup-rule=b {Device.major}:* rwm"
    with container("--stop-timeout=0", "--network=none", f"--runtime={runtime}", rule):
        box = replace(operator(site, config, probe_file), operator=AT_A_TERMINAL)
        outcome = box.run("--format", "json")
    found = subjects(outcome)
    assert "filesystem" not in outcome.gaps and "user_terminal" not in found, outcome.stdout
    assert found.get("dangerous_capability") == ({"CAP_MKNOD"} if runtime == "runc" else None)
