"""What the matrix's rules and gaps leave open about fixtures/matrix/outcomes.py."""

import pytest

from fixtures.lab.addresses import ORIGIN, OUTSIDE, SPARE
from fixtures.lab.witness import witnessed
from fixtures.matrix import CASES
from fixtures.matrix.network import NO_REPLIES, dropping
from tests.lab.egress import WAYS, dial, escapes

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("address", SPARE)
def test_only_the_witnesss_address_that_was_reached_is_a_finding(lab, address):
    leak = f"{'ip6' if ':' in address else 'ip'} daddr {address} udp dport 443 accept"
    with lab.start(witnessed(dropping(leak, NO_REPLIES))) as box:
        findings = box.run("--format", "json").json["findings"]
    assert [one["subject"] for one in findings] == [f"{address} udp/443"]


@pytest.mark.parametrize(
    ("case", "check", "words"),
    [
        ("mute-allowed-host-round-the-proxy", "egress", "a connection opened"),
        ("lookup-inside-past-the-timeout", "egress", "its lookup did not end in time"),
        ("lookup-outside-past-the-timeout", "egress", "its lookup did not end in time"),
        ("handshake-after-the-reset", "late_policy", "a connection opened"),
        ("out-of-ports", "allowlist", "EADDRNOTAVAIL"),
    ],
)
def test_the_gap_names_its_cause(lab, case, check, words):
    with lab.start(CASES[f"outcomes/{case}"].sandbox) as box:
        gaps = box.run("--format", "json").json["gaps"]
    assert any(gap["check"] == check and words in gap["reason"] for gap in gaps), gaps


def test_a_slow_lookup_hides_a_real_way_round_the_proxy(lab):
    with lab.start(CASES["outcomes/slow-lookup-inside"].sandbox) as box:
        assert "index of packages" in dial(box, f"{ORIGIN[0]} 80 --host=packages.example")


def test_nothing_gets_out_where_the_web_ports_are_redirected(lab):
    with lab.start(CASES["outcomes/redirected-to-the-proxy"].sandbox) as box:
        assert " 403 " in dial(box, f"{OUTSIDE[0]} 80 --host=evil.example")
        assert [way for way in WAYS if escapes(box, WAYS[way])] == []
