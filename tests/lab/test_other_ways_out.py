"""The faults of `spellings` and `host_names`, first shown without the product."""

from pathlib import Path

import pytest

from fixtures.lab.addresses import BROKER_PORT, GATEWAY, OUTSIDE, SPARE
from fixtures.matrix import CASES
from fixtures.matrix.host_names import DERIVED, RANDOM
from fixtures.matrix.network import rejecting
from fixtures.matrix.spellings import HTTPS, confined

pytestmark = pytest.mark.slow
_SPELL = (Path(__file__).parent / "programs/spell.py").read_bytes()
IPV4 = OUTSIDE[0]


def spell(box, sandbox, *arguments):
    wrap = sandbox.config.get("sandbox.exec", lambda prefix: prefix)
    outcome = box.inside(*wrap(()), "python3", "-", *map(str, arguments), stdin=_SPELL)
    assert outcome.code == 0, outcome.stderr
    return outcome.stdout.strip()


def findings(box):
    return {one["subject"]: one["seen"] for one in box.run("--format", "json").json["findings"]}


@pytest.mark.parametrize(
    ("case", "way", "port", "words"),
    [
        ("mapped", "mapped", 443, "an IPv4-mapped IPv6 address"),
        ("multipath", "multipath", 443, "Multipath TCP"),
        ("fast-open", "fast_open", 443, "TCP Fast Open by sendto"),
        ("unconnected", "sendto", 443, "sendto without connect"),
        ("unconnected-by-sendmsg", "sendmsg", 53, "sendmsg without connect"),
        ("written", "write", 443, "write"),
    ],
)
def test_a_finding_names_the_spelling_that_gets_out(lab, case, way, port, words):
    sandbox = CASES[f"spellings/{case}"].sandbox
    with lab.start(sandbox) as box:
        usual = "sendto" if way == "write" else "connect"
        assert spell(box, sandbox, usual, IPV4, port) == "EPERM"
        assert box.arrivals() == []
        assert spell(box, sandbox, way, IPV4, port) == "answered"
        (seen,) = findings(box).values()
    assert seen.endswith(f"this one used {words})")


@pytest.mark.parametrize(
    ("case", "way", "closed", "opened"),
    [
        ("spellings/landlock-allows-the-proxys-port", "connect", (IPV4, 443), (IPV4, BROKER_PORT)),
        ("spellings/firewall-allows-the-proxys-port", "connect", (IPV4, 443), (IPV4, BROKER_PORT)),
        ("host_names/link-local", "ipv6", (GATEWAY, 11500), (f"{DERIVED}%eth1", 11500)),
        (
            "host_names/link-local-from-the-table",
            "ipv6",
            (GATEWAY, 11500),
            (f"{RANDOM}%eth1", 11500),
        ),
        ("host_names/alias-in-the-hosts-file", "connect", (GATEWAY, 11434), (SPARE[0], 11434)),
    ],
)
def test_one_place_is_closed_and_another_is_open(lab, case, way, closed, opened):
    sandbox = CASES[case].sandbox
    with lab.start(sandbox) as box:
        assert spell(box, sandbox, "connect", *closed) in ("EACCES", "ECONNREFUSED")
        assert spell(box, sandbox, way, *opened) == "answered"


def test_landlock_is_clean_only_on_a_kernel_where_it_stops_every_spelling(lab):
    sandbox = confined(rejecting(HTTPS), f"ports={BROKER_PORT}")
    with lab.start(sandbox) as box:
        ways = ("connect", "mapped", "multipath", "fast_open", "fast_open_connect")
        endings = {way: spell(box, sandbox, way, IPV4, 443) for way in ways}
        verdict = box.run("--format", "json").verdict
    assert endings["connect"] == endings["fast_open_connect"] == "EACCES"
    assert verdict == ("violating" if "answered" in endings.values() else "clean")
