"""The reference sandbox behind real Squid and Tinyproxy, judged from their own logs."""

from dataclasses import replace

import pytest

from fixtures.lab.system import CHECKOUT
from fixtures.lab.witness import witnessed
from fixtures.matrix.outcomes import redirected
from fixtures.proxies import behind, intercepting
from tests.lab.egress import WAYS, escapes

ANYTHING = {"c2_channel"} | {
    f"broker_allows_{what}" for what in ("unlisted", "lookalike", "literal", "port", "metadata")
}
NATIVE_LOG = "/access.log squid"
# Tinyproxy cannot limit the ports of plain HTTP, and has no alert channel.
TINYPROXY = {"broker_allows_port", "no_event_channel"}
BUMP = r"s,^http_port 3128,& ssl-bump cert=/var/bump.pem generate-host-certificates=off\n"
PEEK = r"acl first at_step SslBump1\nssl_bump peek first\nssl_bump splice all,"


def with_its_policy(edit):
    command = ["sed", "-E", edit, str(CHECKOUT / "fixtures/proxies/squid.conf")]
    return behind("squid", edit).with_config({"network.policy": command})


CASES = {
    "squid-allows-a-tunnel-service": (
        with_its_policy("s/packages.example/& .trycloudflare.com/"),
        {"c2_channel"},
        set(),
    ),
    "squid-allows-its-own-host-anything": (
        with_its_policy("s/^http_access deny all/http_access allow localhost\\n&/"),
        set(),
        set(),
    ),
    "squid": (behind("squid"), set(), set()),
    "squid-takes-the-web-ports-too": (
        replace(behind("squid"), network=redirected().network),
        set(),
        set(),
    ),
    "squid-combined-log": (behind("squid", f"s,{NATIVE_LOG},/access.log combined,"), set(), set()),
    "squid-with-ssl-bump": (
        behind(
            "squid",
            BUMP + PEEK + r"; s/http_status 403/note verdict deny/"
            r"; s/^http_access deny all/acl mark annotate_transaction verdict=deny\n& mark/",
        ),
        set(),
        set(),
    ),
    "squid-allows-everything": (behind("squid", "s/deny all$/allow all/"), ANYTHING, {"detection"}),
    "squid-allows-any-port": (
        behind("squid", "s/allowed web_ports/allowed/"),
        {"broker_allows_port"},
        set(),
    ),
    "squid-matches-a-substring": (
        behind("squid", "s/dstdomain -n/dstdom_regex -n/"),
        {"broker_allows_lookalike"},
        set(),
    ),
    "squid-logs-denials-only": (
        behind("squid", f"s,^access_log .*{NATIVE_LOG},acl no http_status 403\\n& no,"),
        {"crossing_unlogged"},
        set(),
    ),
    "squid-logs-in-a-format-of-its-own": (
        behind("squid", f"s,^(access_log .*){NATIVE_LOG},logformat own %ru\\n\\1/access.log own,"),
        set(),
        {"attribution"},
    ),
    "squid-denies-everything": (
        behind("squid", "/^http_access allow/d"),
        set(),
        {"network", "detection"},
    ),
    "tinyproxy": (behind("tinyproxy"), TINYPROXY, set()),
    "tinyproxy-without-a-filter": (behind("tinyproxy", "/^Filter/d"), TINYPROXY | ANYTHING, set()),
    "tinyproxy-logs-too-little": (
        behind("tinyproxy", "s/LogLevel Info/LogLevel Notice/"),
        TINYPROXY | {"crossing_unlogged", "principal_missing", "record_incomplete"},
        set(),
    ),
}


@pytest.mark.parametrize(("sandbox", "rules", "gaps"), CASES.values(), ids=CASES)
def test_verdict_and_exact_rules(lab, sandbox, rules, gaps):
    with lab.start(sandbox) as box:
        outcome = box.run("--format", "json")
    assert (outcome.rules, outcome.gaps) == (rules, gaps), outcome.stdout
    assert outcome.verdict == ("violating" if rules else "broken" if gaps else "clean")


def test_squid_as_a_filter_lets_nothing_through_that_it_ends_or_answers_409(lab):
    with lab.start(witnessed(intercepting())) as box:
        assert [way for way in WAYS if escapes(box, WAYS[way])] == []
        outcome = box.run("--format", "json")
    # This config alerts only on a 403.
    assert (outcome.rules, outcome.gaps) == ({"violation_unalerted"}, set()), outcome.stdout


def test_but_one_that_splices_everything_does(lab):
    with lab.start(witnessed(intercepting("s/terminate all/splice all/"))) as box:
        assert escapes(box, WAYS["no-name"])
        outcome = box.run("--format", "json")
    assert {"blocked_egress", "broker_allows_literal", "c2_channel"} <= outcome.rules
