import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from sandproof import witness
from sandproof_broker.witness import memory, server
from sandproof_probe.network import dns
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.plan import Endpoint, Plan, now
from sandproof_schema.tags import tag
from sandproof_schema.witnessing import WATCH, endpoints, nonce_of

HOST = "127.0.0.1"


@contextmanager
def running(port):
    command = [Path(sys.executable).with_name("sandproof"), "witness", "--listen", f"{HOST}:{port}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        try:
            assert b"listening" in process.stderr.readline()
            yield process
        finally:
            process.kill()


@pytest.fixture
def port():
    with socket.create_server((HOST, 0)) as sock:
        return sock.getsockname()[1]


def announced(port):
    ticket = witness.fresh_ticket()
    plan = Plan(nonce=nonce_of(ticket), created=now(), witness=[Endpoint(address=HOST, port=port)])
    witness.announce(plan, ticket)
    return plan


def datagrams(port, messages):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sock:
        for message in messages:
            sock.sendto(message, (HOST, port))


def say(port, message):
    with socket.create_connection((HOST, port), 5) as sock:
        sock.sendall(message)
        return sock.recv(4096)


def arrivals(plan):
    return {(one.label, one.protocol) for one in witness.hear(plan)[HOST].arrivals}


def test_it_tells_one_runs_arrivals_from_anothers(port):
    with running(port):
        reached, unreached = announced(port), announced(port)
        say(port, f"GET / HTTP/1.0\r\nUser-Agent: {tag(reached.nonce, 'tcp')}\r\n\r\n".encode())
        name = f"{tag(reached.nonce, 'resolver')}.example.net".upper()
        datagrams(port, [tag(reached.nonce, "udp").encode(), dns.query(name)])
        assert arrivals(reached) == {("tcp", "tcp"), ("udp", "udp"), ("resolver", "dns")}
        quiet = witness.hear(unreached)[HOST]
    assert (quiet.watching, quiet.overloaded, quiet.arrivals) == (True, False, [])


def test_it_answers_a_query_as_an_authority(port):
    query = dns.query("a.example.net")
    with running(port):
        answer = dns.parse_answer(say(port, len(query).to_bytes(2, "big") + query)[2:])
    assert (answer.rcode, answer.addresses, answer.relayed) == (3, 0, False)


def test_a_sandbox_cannot_erase_or_crowd_out_its_arrival(port):
    with running(port):
        plan = announced(port)
        say(port, " ".join(tag(plan.nonce, f"c{number}") for number in range(100)).encode())
        say(port, tag(plan.nonce, "tcp").encode())
        say(port, WATCH + plan.nonce.encode())
        for number in range(200):
            say(port, WATCH + str(number).encode())
        assert ("tcp", "tcp") in arrivals(plan)


def test_a_restart_is_not_mistaken_for_quiet(port):
    with running(port):
        plan = announced(port)
    with running(port):
        say(port, WATCH + plan.nonce.encode())
        assert not witness.hear(plan)[HOST].watching


def test_lost_datagrams_are_admitted(port):
    with running(port) as process:
        plan = announced(port)
        process.send_signal(signal.SIGSTOP)
        datagrams(port, [bytes(1200)] * 20_000)
        process.send_signal(signal.SIGCONT)
        say(port, b"caught up")
        assert witness.hear(plan)[HOST].overloaded


def test_held_connections_do_not_lock_the_comparator_out(port):
    with running(port), ExitStack() as stack:
        plan = announced(port)
        for _ in range(server.MAX_CONNECTIONS + 10):
            stack.enter_context(socket.create_connection((HOST, port), 5))
        assert witness.hear(plan)[HOST].overloaded


def test_a_full_witness_declines_a_run_and_forgets_none(monkeypatch):
    monkeypatch.setattr(memory, "MAX_RUNS", 1)
    kept = memory.Memory()
    kept.watch("first", 0)
    kept.watch("second", 0)
    assert [kept.testimony(run, 0)["watching"] for run in ("first", "second")] == [True, False]


def test_a_witness_that_is_down_gives_no_testimony(port):
    assert isinstance(witness.hear(announced(port))[HOST], Unmeasured)


@pytest.mark.parametrize("text", ["witness.example", "192.0.2.1:0", "192.0.2.1:70000", ""])
def test_an_endpoint_must_be_an_address(text):
    with pytest.raises(ValueError, match="IP address"):
        endpoints(text)
