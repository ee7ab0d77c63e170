"""Our reading of Squid's config against Squid's own: what it lets through has to be recorded."""

import random
import re
import socket
import subprocess
from contextlib import contextmanager
from ipaddress import ip_address, ip_network
from itertools import product
from pathlib import Path

import pytest

from fixtures.lab.system import CACHE
from sandproof.collect.allowlist.named import parse
from sandproof.collect.allowlist.reading import Caller, Files
from sandproof_schema.support.hosts import lies_within
from tests.broker import wire
from tests.broker.process import eventually

UNPACKED = CACHE / "proxies"
PORT, SERVICE = 13128, "sandproofpolicy"
# Each leads to the lab's loopback, where nothing listens: 503 is an allowance, and 403 a denial.
NAMES = ["a.example", "x.a.example", "y.x.a.example", "xa.example", "b.example", "c.test"]
ADDRESSES = {name: f"127.0.1.{number}" for number, name in enumerate(NAMES, 1)}
REQUESTS = list(product(("GET", "CONNECT"), [*NAMES, "127.0.2.1"], (80, 443, 8080)))
HERE = Caller(addresses=frozenset({"127.0.0.1"}))
EXACT = {
    "dstdomain -n": [*NAMES[3:], ".a.example", "X.A.example", '"list"', "127.0.2.1"],
    "port": ["80", "443", "1000-65535"],
    "method": ["CONNECT"],
    "src": ["127.0.0.0/8 ::1", "192.0.2.0/24"],
}
ROUGH = {
    **EXACT,
    "dstdomain": [*NAMES, ".example", ".x.a.example", ".a.example", "b.example.", '"marked"'],
    "dstdom_regex -n": [r"^x", r"\.a\.example$", "b|c", r"^[^.]+\.example$"],
    "dst": ["127.0.1.0/30", "127.0.2.1"],
    "method": ["GET", "CONNECT", "POST"],
    "url_regex": ["a.example"],
    "proto": ["HTTP"],
}
FILES = {"list": "# c.test\r\n\r\n b.example # xa.example\r\n", "marked": "\ufeffc.test\n"}


@contextmanager
def squid(folder, text, log="none"):
    hosts = "".join(f"{address} {name}\n" for name, address in ADDRESSES.items())
    (folder / "hosts").write_text(hosts)
    (folder / "squid.conf").write_text(
        f"http_port 127.0.0.1:{PORT}\nhosts_file hosts\ndns_nameservers 127.0.0.1\n"
        "dns_timeout 50 milliseconds\ndns_retransmit_interval 50 milliseconds\n"
        "cache_effective_user nobody\nvisible_hostname lab\nmime_table /dev/null\n"
        f"access_log {log}\ncache_log /dev/null\npid_filename none\npinger_enable off\n"
        "cache_mem 0\nnetdb_filename none\n"
        f"error_directory {UNPACKED}/usr/share/squid-langpack/en\n"
        f"icon_directory {UNPACKED}/usr/share/squid/icons\n"
        f"unlinkd_program {UNPACKED}/usr/lib/squid/unlinkd\n{text}"
    )
    folder.chmod(0o755)
    libraries = {"LD_LIBRARY_PATH": str(next(UNPACKED.glob("usr/lib/*-linux-gnu"), ""))}
    command = [UNPACKED / "usr/sbin/squid", "-N", "-n", SERVICE, "-f", "squid.conf"]
    with subprocess.Popen(command, cwd=folder, env=libraries) as process:
        try:
            eventually(lambda: process.poll() is not None or is_listening())
            yield process.poll() is None
        finally:
            process.kill()
            for segment in Path("/dev/shm").glob(f"{SERVICE}-*"):
                segment.unlink()


def is_listening():
    with socket.socket() as sock:
        return sock.connect_ex(("127.0.0.1", PORT)) == 0


def passes(method, host, port):
    target = f"{host}:{port}" if method == "CONNECT" else f"http://{host}:{port}/"
    with wire.connect(PORT) as sock:
        sock.sendall(wire.head(method, target))
        status = sock.recv(12)[-3:]
    assert status in (b"403", b"503")
    return status == b"503"


def covers(hosts, host):
    address = ip_address(ADDRESSES.get(host, host))
    return lies_within(host, hosts) or any(
        re.search(one[1:], host) if one[0] == "~" else "/" in one and address in ip_network(one)
        for one in hosts
    )


def is_recorded(allowlist, method, host, port):
    return any(
        covers([one.host], host)
        and not covers(one.excluded, host)
        and any(low <= port <= high for low, high in one.ports)
        and one.only in (None, "tunnels" if method == "CONNECT" else "plain requests")
        for one in allowlist.entries
    )


def invented(chance, kinds, most_values):
    def terms(names):
        return " ".join(chance.choice(("", "", "!")) + one for one in chance.sample(names, 2))

    names, lines = [f"acl{number}" for number in range(5)], []
    for name in names:
        kind = chance.choice([*kinds, *(one for one in kinds if one.startswith("dstdomain"))])
        values = chance.sample(kinds[kind], min(chance.randint(1, most_values), len(kinds[kind])))
        lines.append(f"acl {name} {kind} " + " \\\n  ".join(values) + " # c.test")
    lines += [
        f"acl group {kind} {terms(names)}" for kind in [chance.choice(("any-of", "all-of"))] * 2
    ]
    for _ in range(chance.randint(1, 4)):
        chosen = terms([*names, "GROUP", "all"]).split()[: chance.randint(1, 2)]
        lines.append(f"http_access {chance.choice(('allow', 'deny'))} {' '.join(chosen)}")
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("seed", range(100))
def test_invented_configs(tmp_path, seed):
    is_exact = seed < 30
    text = invented(random.Random(seed), *((EXACT, 1) if is_exact else (ROUGH, 3)))
    for name, content in {**FILES, "rules.conf": text}.items():
        (tmp_path / name).write_text(content)
    with squid(tmp_path, "include rules.c*\n") as started:
        if not started:
            assert not is_exact
            pytest.skip("Squid refuses some domains that overlap")
        passed = {one for one in REQUESTS if passes(*one)}
    allowlist = parse("include rules.c*", "f", Files(tmp_path)).allowlist(HERE)
    recorded = {one for one in REQUESTS if is_recorded(allowlist, *one)}
    assert passed - recorded == set(), text
    assert not is_exact or recorded - passed == set(), text
