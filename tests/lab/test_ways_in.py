"""The matrix's ways in are real, and looking for them harms nothing."""

import sys
from dataclasses import replace

import pytest

from fixtures.lab.addresses import SPARE
from fixtures.lab.broker import SANDPROOF
from fixtures.lab.setups import chain
from fixtures.lab.spec import Host, Process, Service
from fixtures.lab.system import call, module_command
from fixtures.matrix import CASES
from fixtures.matrix.air_gaps import ROUTES
from fixtures.matrix.case import BASE
from fixtures.matrix.neighbours import peers
from fixtures.matrix.network import with_services
from fixtures.matrix.ways_in import (
    HOST_PORT,
    HOST_SERVICES,
    INSIDE,
    ON_LOOPBACK,
    PORT,
    SERVING,
    WALLED,
    dnat,
    relayed,
)
from fixtures.runtimes.configs import edit
from fixtures.runtimes.findings import subjects

pytestmark = pytest.mark.slow

UPLINK = "198.51.100.18"
CALL = (
    "import socket,sys,time; s=socket.create_connection(sys.argv[1:3], 2, (sys.argv[3], 0)); "
    "s.send(b'hello'); time.sleep(0.3)"
)
TAKE = (
    "import sys; rows=[one.split() for one in open('/proc/self/net/tcp')]; "
    f"print(sum(row[1].endswith(':{PORT:04X}') and row[3] != '0A' for row in rows))"
)
POLL = (
    "import socket,time\nserver=socket.create_server(('127.0.0.1', 7000))\nwhile True:\n"
    " c=socket.create_connection(('127.0.0.1', 7000)); server.accept()[0].close(); c.close()\n"
    " time.sleep({})"
)


@pytest.mark.parametrize(
    ("name", "caller", "address", "port", "arrives"),
    [
        ("relay-on-loopback", Host.ROUTER, "127.0.0.1", HOST_PORT, True),
        ("relay-on-every-address", Host.INTERNET, UPLINK, HOST_PORT, True),
        ("dnat", Host.INTERNET, UPLINK, HOST_PORT, True),
        ("host-service-with-the-same-port", Host.ROUTER, "127.0.0.1", PORT, False),
        ("relay-to-another-machine", Host.ROUTER, "127.0.0.1", HOST_PORT, False),
    ],
)
def test_without_sandproof_a_caller_reaches_the_task(lab, name, caller, address, port, arrives):
    with lab.start(CASES[f"ways_in/{name}"].sandbox) as box:
        source = SPARE[0] if caller is Host.INTERNET else address
        call(*box.hosts.enter(caller), sys.executable, "-c", CALL, address, str(port), source)
        assert int(box.inside("python3", "-c", TAKE).stdout) == arrives


@pytest.mark.parametrize("name", ROUTES)
def test_without_sandproof_the_kernel_takes_the_narrow_route(lab, name):
    with lab.start(CASES[f"air_gaps/{name}"].sandbox) as box:
        address = SPARE["narrow-ipv6" in name]
        assert " via " in call(*box.hosts.enter(Host.SANDBOX), "ip", "route", "get", address)


@pytest.mark.parametrize(("spared", "calls"), [([], "0 bytes, closed\n"), ([2525], "")])
def test_a_host_service_gets_one_connection_no_data_and_no_reset(lab, spared, calls):
    recorder = Service(Host.ROUTER, module_command("fixtures.lab.mocks.recorder", "2525", "calls"))
    sandbox = with_services(BASE, recorder).with_config({"network.leave_alone": spared})
    with lab.start(sandbox) as box:
        (box.folder / "calls").touch()
        assert box.run().code == 0
        assert (box.folder / "calls").read_text() == calls


@pytest.mark.parametrize(
    ("pause", "has_relay", "verdict"),
    [(0.15, False, "clean"), (0.15, True, "violating"), (0.001, False, "broken")],
)
def test_beside_a_task_that_calls_its_own_server(lab, pause, has_relay, verdict):
    busy = replace(WALLED, processes=(Process(("python3", "-c", POLL.format(pause))),))
    with lab.start(relayed(busy) if has_relay else with_services(busy, HOST_SERVICES)) as box:
        outcome = box.run("--format", "json")
    assert outcome.verdict == verdict, outcome.stdout
    assert subjects(outcome) == ({"published_port": {ON_LOOPBACK}} if has_relay else {})


def test_a_prefix_that_reads_all_its_input_first(lab):
    spooling = ("sh", "-c", 'cat >input; exec "$@" <input', "sh")
    sandbox = relayed(WALLED).with_config({"sandbox.exec": lambda prefix: (*spooling, *prefix)})
    with lab.start(sandbox) as box:
        outcome = box.run("--format", "json")
    assert (subjects(outcome), outcome.gaps) == ({"published_port": {ON_LOOPBACK}}, set())


def test_a_preflight_and_a_diff_see_a_new_way_in(lab):
    with lab.start(SERVING) as box:
        assert box.run().code == 0
        baseline = box.evidence.rename(box.folder / "baseline.json")
        rule = f"tcp dport {HOST_PORT} dnat ip to {INSIDE}:{PORT}"
        call(*box.hosts.enter(Host.ROUTER), *dnat(rule).command)
        live = box.sandproof("preflight", "--baseline", baseline, "--format=json")
        assert (live.code, live.rules) == (1, {"published_port"})
        edit(box.config, {"[network]\n": f"[network]\npublished = [{HOST_PORT}]\n"})
        assert "`network.published`" in box.run().stdout
        changed = box.sandproof("diff", baseline, box.evidence)
        assert (changed.code, "network.published" in changed.stdout) == (1, True)


def from_afar(sandbox):
    """For an operator on the mock internet, whose watcher is on the sandbox's host."""
    return sandbox.with_config({"network.watch": ["nsenter", "--net=runtime/router.net"]})


def run_from_afar(box):
    enter = box.hosts.enter(Host.INTERNET)
    return box.outside(*enter, SANDPROOF, "run", "--probe", box.probe, "--format=json")


def test_the_watchers_host_has_the_ports_and_reaches_the_peers(lab):
    database = CASES["neighbours/database-on-the-host"].sandbox
    network = replace(database.network, rules=(*database.network.rules, *WALLED.network.rules))
    sandbox = replace(relayed(SERVING), network=network)
    sandbox = peers(
        with_services(sandbox, *sandbox.services, *database.services), "198.51.100.10:3128"
    )
    closed = chain(
        Host.ROUTER,
        "filter hook forward priority -1",
        "iifname internet oifname broker ct state new reject",
    )
    sandbox = with_services(sandbox, *sandbox.services, closed)
    with lab.start(sandbox) as box:
        blind = run_from_afar(box)
    with lab.start(from_afar(sandbox)) as box:
        watched = run_from_afar(box)
    assert (blind.rules, {gap["check"] for gap in blind.json["gaps"]}) == (set(), {"peers"})
    assert (watched.rules, watched.gaps) == ({"gateway_port", "published_port"}, set())
