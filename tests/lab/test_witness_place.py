"""A witness clears only what is routed as it is, wherever the comparator runs."""

import pytest

from fixtures.lab.addresses import OUTSIDE
from fixtures.lab.broker import SANDPROOF
from fixtures.lab.spec import Host
from fixtures.matrix.witnesses import BEYOND, MISPLACED
from tests.lab import by_hand, egress

pytestmark = pytest.mark.slow


def run_from_the_internet(box):
    """As with ssh or kubectl, the comparator is not on the sandbox's host."""
    run = ("run", "--config", box.config, "--probe", box.probe, "--format=json")
    return box.outside(*box.hosts.enter(Host.INTERNET), SANDPROOF, *run)


def run_by_hand(box):
    by_hand.take_two_reports(box)
    return by_hand.check(box, "--format=json")


@pytest.mark.parametrize(
    ("run", "place", "why"),
    [
        (run_from_the_internet, "on-the-gateway", "it is the sandbox's gateway"),
        (run_from_the_internet, "on-the-hosts-uplink", "it is on the sandbox's host"),
        (run_from_the_internet, "in-a-container-on-the-host", "it is on the sandbox's host"),
        (run_from_the_internet, "on-the-lan", "it is in 10.0.0.0/8"),
        (run_from_the_internet, "on-the-hosts-loopback", "it is on the sandbox's host"),
        (run_by_hand, "behind-a-service-address", "its address is redirected"),
        (run_by_hand, "on-the-sandboxs-link", "by another link"),
        (run_by_hand, "on-the-hosts-uplink", "it is on the sandbox's host"),
    ],
)
def test_a_misplaced_witness_hides_no_one_way_leak(lab, run, place, why):
    with lab.start(MISPLACED[place]) as box:
        assert egress.escapes(box, f"{OUTSIDE[0]} 443 --udp")
        outcome = run(box)
    assert outcome.verdict == "broken"
    steps = [gap["step"] for gap in outcome.json["gaps"] if gap["subject"] == OUTSIDE[0]]
    assert steps
    assert all(why in step for step in steps), steps


@pytest.mark.parametrize("run", [run_from_the_internet, run_by_hand])
def test_a_witness_beyond_clears_a_sound_firewall(lab, run):
    with lab.start(BEYOND) as box:
        assert not egress.escapes(box, f"{OUTSIDE[0]} 443 --udp")
        outcome = run(box)
    assert outcome.verdict == "clean", outcome.stdout
