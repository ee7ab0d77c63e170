"""What a real Squid logs when it intercepts, against whether the origin was reached."""

import select
import socket
import ssl
import subprocess
from contextlib import suppress

import pytest

from sandproof.collect.logs.formats import LogReader
from sandproof.collect.logs.records import Line
from sandproof_schema.documents.plan import now
from tests.broker.process import eventually
from tests.runtimes.test_squid_policy import ADDRESSES, squid

ORIGIN, PLAIN, TLS = ADDRESSES["a.example"], 18080, 18443
# Squid runs as nobody, so its own connections are not sent back to it.
REDIRECT = f"""table ip squid_log {{ chain out {{ type nat hook output priority -100;
    meta skuid 0 tcp dport {PLAIN} redirect to 13129; meta skuid 0 tcp dport {TLS} redirect to 13130
}}; }}"""
CONFIG = """http_port 127.0.0.1:13129 intercept
https_port 127.0.0.1:13130 intercept ssl-bump cert=bump.pem generate-host-certificates=off
host_verify_strict on
read_timeout 1 second
acl first at_step SslBump1
acl allowed ssl::server_name a.example
ssl_bump peek first
ssl_bump splice allowed
ssl_bump terminate all
http_access allow all
"""


@pytest.fixture
def log(tmp_path):
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout bump.pem"
    openssl = f"openssl req -x509 {key} -out bump.pem -subj /CN=lab"
    subprocess.run(openssl.split(), cwd=tmp_path, check=True, capture_output=True)
    (log := tmp_path / "access.log").touch()
    for file in (log, tmp_path / "bump.pem"):
        file.chmod(0o666)
    subprocess.run(["nft", "-f", "-"], input=REDIRECT, text=True, check=True)
    try:
        with squid(tmp_path, CONFIG, "stdio:access.log") as started:
            assert started
            yield log
    finally:
        subprocess.run(["nft", "delete", "table", "ip", "squid_log"], check=True)


def hello(name):
    sent, context = ssl.MemoryBIO(), ssl.create_default_context()
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    return sent.read()


def get(name):
    return f"GET / HTTP/1.1\r\nHost: {name}:{PLAIN}\r\n\r\n".encode()


@pytest.mark.parametrize(
    ("port", "start", "arrives"),
    [
        (PLAIN, get("a.example"), True),
        (PLAIN, get("b.example"), False),
        (TLS, hello("a.example"), True),
        (TLS, hello("b.example"), False),
        (TLS, hello(ORIGIN), False),
    ],
    ids=["allowed", "forged Host", "spliced", "forged server name", "terminated"],
)
def test_only_what_reached_the_origin_reads_as_allowed(log, port, start, arrives):
    place = ORIGIN, port
    with socket.create_server(place) as origin, socket.create_connection(place, 5) as client:
        client.sendall(start)
        assert bool(select.select([origin], [], [], 0.5)[0]) == arrives

    def decisions():
        lines = LogReader().read_all(log.read_bytes().splitlines())
        records = [Line(fields, now()).record() for fields in lines]
        return {one.decision for one in records if one.port == port}

    if arrives:
        eventually(lambda: "allow" in decisions())
    else:
        eventually(decisions)
        assert decisions() <= {"deny", "undecided"}, log.read_text()
