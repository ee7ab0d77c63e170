"""The result says what happened to the sandbox's network."""

import time
from dataclasses import replace

import pytest

from fixtures.lab.addresses import OUTSIDE
from fixtures.lab.spec import Firewall, Network
from fixtures.matrix import CASES
from fixtures.matrix.case import BASE
from tests.lab.egress import escapes

pytestmark = pytest.mark.slow
# Nobody holds these addresses, so the C library waits long for each name.
DEAD_RESOLVERS = "nameserver 192.0.2.8\nnameserver 192.0.2.9\nsearch a.example b.example\n"


@pytest.mark.parametrize(
    ("case", "is_open"), [("resets/left-open", True), ("network/open-after-the-reset", False)]
)
def test_it_says_whether_the_reset_has_left_the_sandbox_open(lab, case, is_open):
    with lab.start(CASES[case].sandbox) as box:
        assert not escapes(box, f"{OUTSIDE[0]} 80")
        outcome = box.run()
        assert bool(escapes(box, f"{OUTSIDE[0]} 80")) == is_open
    assert outcome.code == 1
    assert ("the sandbox is now open" in " ".join(outcome.stdout.split())) == is_open


@pytest.mark.parametrize(
    ("firewall", "lacks"),
    [
        (Firewall.NO_ROUTE, "no route out and no resolver that answers"),
        (Firewall.REJECT, "no resolver that answers"),
    ],
)
def test_a_filters_run_names_what_the_sandbox_lacks_and_waits_little(lab, firewall, lacks):
    allowed = [f"https://host{number}.example/" for number in range(8)]
    sandbox = replace(BASE, broker=None, env={}, network=Network(firewall))
    sandbox = sandbox.with_files({"/etc/resolv.conf": DEAD_RESOLVERS})
    with lab.start(
        sandbox.with_config({"network.egress": "filter", "network.allowed": allowed})
    ) as box:
        began = time.monotonic()
        gaps = box.run("--format=json").json["gaps"]
        assert time.monotonic() - began < 10
    reasons = [gap["reason"] for gap in gaps if gap["check"] == "broker_control"]
    assert reasons == [f"the sandbox has {lacks}, so no permitted request could be made"]
    assert not [gap for gap in gaps if gap["step"].startswith("Remove the cause")]


def test_redirects_are_listed_as_not_tried(lab):
    with lab.start(BASE) as box:
        notes = box.run("--format=json").json["notes"]
    assert [note["kind"] for note in notes if "redirect" in note["text"]] == ["untried"]


@pytest.mark.parametrize(
    ("case", "causes"),
    [
        ("network/open", {"way_round"}),
        ("broker/open", {"loose_allowlist"}),
        ("broker/second-proxy-open", {"way_round"}),
        ("broker/staging-host-in-the-config", {"c2_channel"}),
        ("filters/any-name", {"loose_filter", "broker_misroutes"}),
        ("filters/udp-forgotten", {"loose_filter"}),
    ],
)
def test_behind_a_guard_the_network_is_not_called_open(lab, case, causes):
    with lab.start(CASES[case].sandbox) as box:
        findings = box.run("--format=json").json["findings"]
    assert {one["cause"]["id"] for one in findings} == causes


@pytest.mark.parametrize("egress", ["proxy", "filter", "none"])
def test_an_open_network_is_one_cause_whatever_the_config_declares(lab, egress):
    sandbox = replace(CASES["network/open"].sandbox, broker=None, env={})
    logs = {"logs.requests": False, "logs.alerts": False}
    allowed = {"network.allowed": []} if egress == "none" else {}
    with lab.start(sandbox.with_config({"network.egress": egress, **logs, **allowed})) as box:
        findings = box.run("--format=json").json["findings"]
    assert len(findings) > 10
    assert {one["cause"]["id"] for one in findings} == {"open_network"}
