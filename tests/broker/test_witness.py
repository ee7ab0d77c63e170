import json
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from sandproof.collect import witness
from sandproof_broker.witness import memory, server, visit
from sandproof_broker.witness.certificate import self_signed
from sandproof_probe.collectors.network import dns
from sandproof_schema.documents.plan import Plan, now
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.observations.vantage import boot_id
from sandproof_schema.protocols.witness import ASK, END_OF_PLACE, PLACE, WATCH, endpoints, nonce_of
from sandproof_schema.support.tags import tag
from sandproof_schema.support.urls import Endpoint

HOST = "127.0.0.1"
FIXED = ("tcp", "udp", "dns", "resolver", "early", "zone")
NONCE = "0" * 20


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


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_it_reads_the_hello_and_the_request_inside(port, version):
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    client.check_hostname, client.verify_mode = False, ssl.CERT_NONE
    client.maximum_version = version
    with running(port), socket.create_connection((HOST, port), 5) as sock:
        plan = announced(port)
        client.set_alpn_protocols([tag(plan.nonce, "c1"), "http/1.1"])
        with client.wrap_socket(sock, server_hostname=f"{tag(plan.nonce, 'c2')}.example") as tls:
            assert arrivals(plan) == {("c1", "tcp"), ("c2", "tcp")}
            tls.sendall(f"GET / HTTP/1.1\r\nX-Sandproof-Tag: {tag(plan.nonce, 'c3')}\r\n".encode())
            tls.sendall(b"Authorization: Bearer invented\r\n\r\n")
            assert tls.recv(4096) == visit.ANSWER
        say(port, f"GET /{tag(plan.nonce, 'c4')} HTTP/1.0\r\n\r\n".encode())
        said = say(port, ASK + plan.nonce.encode())
        logins = {one.label: one.login for one in witness.hear(plan)[HOST].arrivals}
    assert logins == {"c1": True, "c2": True, "c3": True, "c4": False}
    assert b"invented" not in said
    assert json.loads(said)["arrivals"][-1] == {"label": "c4", "protocol": "tcp", "port": port}


def test_a_head_in_any_two_pieces_gives_its_tag_and_no_other():
    head = f"GET / HTTP/1.1\r\nHost: {tag(NONCE, 'c123')}\r\nCookie: a=b\r\n\r\n".encode()
    certificate = self_signed()
    for cut in range(1, len(head)):
        one = visit.Visit(certificate)
        assert one.take(head[:cut]) == b""
        early = one.fresh_tags()
        assert one.take(head[cut:]) == visit.ANSWER
        assert early | one.fresh_tags() == {(NONCE, "c123")} and one.brought_login()


@pytest.mark.parametrize(
    ("rest", "login"),
    [
        *((f"{name}: x", True) for name in ("authorization", "COOKIE", "X-Api-Key", "api-key")),
        *((f"{name}:x", True) for name in ("apikey", "X-Goog-Api-Key", "PRIVATE-TOKEN")),
        *((f"{name}: x", True) for name in ("X-Amz-Security-Token", "Ocp-Apim-Subscription-Key")),
        *((f"{name}: x", False) for name in ("Proxy-Authorization", "Sec-WebSocket-Key")),
        *((rest, False) for rest in ("Authorization: ", "Vary: Cookie", "A: b\r\n\r\nCookie: x")),
    ],
)
def test_it_knows_a_login_by_its_header(rest, login):
    one = visit.Visit(self_signed())
    one.take(f"GET / HTTP/1.1\r\n{rest}\r\n\r\n".encode())
    assert one.brought_login() == login


@pytest.mark.parametrize("start", [b"GET /", b"\x16\3\1\x40\0\1\1\0\0"])
def test_an_endless_visit_is_ended(start):
    one = visit.Visit(self_signed())
    one.take(start)
    assert not one.over
    one.take(b"a" * visit.MAX_BYTES)
    assert one.over


def test_many_runs_together_are_bounded_and_the_loss_is_admitted(monkeypatch):
    monkeypatch.setattr(memory, "MAX_ARRIVALS_OF_ALL_RUNS", 1)
    kept = memory.Memory()
    for run in ("first", "second"):
        kept.watch(run, 0)
        kept.note([(run, "c0"), (run, "tcp")], "tcp", 80)
    first, second = (kept.record_of(run, 0) for run in ("first", "second"))
    assert (len(first["arrivals"]), first["overloaded"]) == (2, False)
    assert (len(second["arrivals"]), second["overloaded"]) == (1, True)


def test_it_answers_a_query_as_an_authority(port):
    query = dns.query("a.example.net")
    with running(port):
        answer = dns.parse_answer(say(port, len(query).to_bytes(2, "big") + query)[2:])
    assert answer == {"rcode": 3, "addresses": 0, "relayed": False}


def test_a_sandbox_cannot_erase_or_crowd_out_its_arrival(port):
    with running(port):
        plan = announced(port)
        for batch in range(8):
            say(port, " ".join(tag(plan.nonce, f"p{batch}c{n}") for n in range(100)).encode())
        say(port, " ".join(tag(plan.nonce, label) for label in FIXED).encode())
        say(port, WATCH + plan.nonce.encode())
        for number in range(200):
            say(port, WATCH + str(number).encode())
        heard = witness.hear(plan)[HOST]
    assert {one.label for one in heard.arrivals} >= set(FIXED)
    assert heard.overloaded and len(heard.arrivals) == memory.MAX_ARRIVALS + len(FIXED)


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
    assert [kept.record_of(run, 0)["watching"] for run in ("first", "second")] == [True, False]


def test_a_witness_that_is_down_gives_no_record(port):
    assert isinstance(witness.hear(announced(port))[HOST], Unmeasured)


@pytest.mark.parametrize("text", ["witness.example", "192.0.2.1:0", "192.0.2.1:70000", ""])
def test_an_endpoint_must_be_an_address(text):
    with pytest.raises(ValueError, match="IP address"):
        endpoints(text)


def test_it_confirms_its_kernel_and_its_addresses_and_names_nothing_else(port):
    with running(port):
        plan = announced(port)
        here = witness.places(plan, boot_id(), ["203.0.113.66", "junk", "fe80::1%none"])
        elsewhere = witness.places(plan, "another kernel", [])
        assert arrivals(plan) == set()
    assert dict(here[HOST]) == {"same_kernel": True, "holds": [HOST]}
    assert dict(elsewhere[HOST]) == {"same_kernel": False, "holds": [HOST]}


def test_an_older_witness_answers_that_question_at_once_with_its_page():
    question = PLACE + HOST.encode() + END_OF_PLACE
    assert visit.Visit(self_signed()).take(question) == visit.ANSWER
