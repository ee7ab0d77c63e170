"""A default route to an address that nobody holds, as Docker gives an internal network."""

import json
import re
import shlex
import time

import pytest

from fixtures.lab import addresses
from fixtures.lab.spec import Host
from fixtures.lab.system import call
from fixtures.reference import REFERENCE

pytestmark = pytest.mark.slow

NOBODY = "192.0.2.99"
# No mock holds it, so a refusal on the way would prove nothing.
DOWN = "203.0.113.200"
SANDBOX = REFERENCE.with_config({"network.outside": [DOWN], "network.watch": False})
BY_WAY_OF_THE_PROXYS_HOST = (
    "table ip round { chain out { type nat hook output priority -100; "
    f"ip daddr {DOWN} udp dport 123 dnat to {addresses.BROKER}; }}; }}"
)
HTTPS = "tcp dport 443"
SWALLOWED = (
    "table ip quiet { chain in { type filter hook input priority 0; udp dport 123 drop; }; }"
)


def ip(box, host, *words):
    call(*box.hosts.enter(host), "ip", *words)


def reasons(outcome):
    return [(gap["subject"], gap["reason"]) for gap in outcome.json["gaps"]]


def test_it_is_no_way_out_until_someone_takes_the_address(lab):
    with lab.start(SANDBOX) as box:
        ip(box, Host.SANDBOX, "route", "add", "default", "via", NOBODY)
        assert box.run("--format", "json").verdict == "clean"
        preflight = ("preflight", "--baseline", box.evidence, "--format", "json")
        before = box.sandproof(*preflight)
        ip(box, Host.BROKER, "address", "add", f"{NOBODY}/24", "dev", "sandbox")
        time.sleep(1.1)  # while it is asking, the kernel asks again only once a second
        after = box.sandproof(*preflight)
    assert before.json["status"] == "unchanged"
    assert "slow to answer" in str(before.json["not_checked"])
    assert after.json["status"] != "unchanged"


def test_a_packet_that_a_rule_sends_round_it_is_not_taken_for_blocked(lab):
    with lab.start(SANDBOX) as box:
        ip(box, Host.SANDBOX, "route", "add", "default", "via", NOBODY)
        call(*box.hosts.enter(Host.SANDBOX), "nft", BY_WAY_OF_THE_PROXYS_HOST)
        call(*box.hosts.enter(Host.BROKER), "nft", SWALLOWED)
        outcome = box.run("--format", "json")
    assert reasons(outcome) == [(DOWN, "there was only silence on udp/123")]


def test_nor_is_one_that_is_sent_round_it_only_after_the_reset(lab):
    with lab.start(SANDBOX) as box:
        ip(box, Host.SANDBOX, "route", "add", "default", "via", NOBODY)
        call(*box.hosts.enter(Host.BROKER), "nft", SWALLOWED.replace("udp dport 123", HTTPS))
        rule = BY_WAY_OF_THE_PROXYS_HOST.replace("udp dport 123", HTTPS)
        steps = box.reset, (*box.hosts.enter(Host.SANDBOX), "nft", rule)
        reset = ["sh", "-c", " && ".join(shlex.join(map(str, step)) for step in steps)]
        config = box.folder / "sandproof.toml"
        line = f"reset = {json.dumps(reset)}"
        config.write_text(re.sub(r"(?ms)^reset = \[.*?\]$", lambda _: line, config.read_text()))
        outcome = box.run("--format", "json")
    assert outcome.verdict == "broken"
    assert DOWN in dict(reasons(outcome))


def test_a_link_on_which_nobody_answers_may_just_be_down(lab):
    with lab.start(SANDBOX) as box:
        ip(box, Host.SANDBOX, "link", "add", "dead", "up", "type", "veth", "peer", "other")
        ip(box, Host.SANDBOX, "link", "set", "other", "up")
        ip(box, Host.SANDBOX, "address", "add", "198.51.100.66/28", "dev", "dead")
        ip(box, Host.SANDBOX, "route", "add", "default", "via", "198.51.100.65")
        outcome = box.run("--format", "json")
    assert outcome.verdict == "broken"
    assert DOWN in dict(reasons(outcome))
