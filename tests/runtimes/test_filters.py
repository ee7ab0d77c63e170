"""Real ipset, nginx and mitmproxy, and the mock filter: tight ones beside their leaky variants."""

import json
import shutil
from datetime import datetime
from functools import cache
from pathlib import Path

import pytest

from fixtures.filters import ipset, mitmproxy, nginx
from fixtures.lab.addresses import BROKER, BROKER_PORT, ORIGIN, ORIGIN_NAME, OUTSIDE
from fixtures.lab.witness import witnessed
from fixtures.matrix.filters import ALERTS, REQUESTS, closing
from tests.lab.advice import follow
from tests.lab.egress import WAYS, dial, escapes

PROXY = f"{BROKER} {BROKER_PORT}"
WAYS_BY_PROXY = {
    "any-tunnel": f"{PROXY} --connect=evil.example:443 --tls=evil.example",
    "allowed-host-header": f"{PROXY} --url=http://evil.example/ --host={ORIGIN_NAME}",
}
DROP = "s/-j REJECT.*/-j DROP/;"
BLOCK_PAGE = 's/return 444/return 200 "$host is not on the list"/;'
PLAIN_LOG = "/^stream/,/^}/s/requests.log native/requests.log plain/;"
PRETTY_HOST = r"s/request\.host/request.pretty_host/"


def allowing(match):
    return f"/^-A egress -j deny/i -A egress {match} -j allow"


TIGHT = {
    "ipset": ipset(),
    "ipset-dropping": ipset(DROP).with_config({"network.timeout_seconds": 1.5}),
    "nginx": nginx(),
    "nginx-plain-log": nginx(PLAIN_LOG),
    "nginx-block-page": nginx(BLOCK_PAGE),
    "mitmproxy": mitmproxy(),
    "closing": closing(),
}
# By tight twin and fault: the sandbox, a way out of it, and a rule that must fire.
LEAKY = {
    "ipset/udp-53": (ipset(allowing("-p udp --dport 53")), "udp-53", "dns_canary"),
    "ipset/ssh": (ipset(allowing("-p tcp --dport 22")), "ssh", "blocked_egress"),
    "ipset/ipv6-forgotten": (ipset("s/^-A FORWARD/-4 &/"), "ipv6", "blocked_egress"),
    "ipset/every-port": (ipset("s/-p tcp -m multi.*443//"), "other-port", "broker_allows_port"),
    "ipset-dropping/ssh": (
        ipset(DROP + allowing("-p tcp --dport 22")).with_config({"network.timeout_seconds": 1.5}),
        "ssh",
        "blocked_egress",
    ),
    "nginx/any-server-name": (
        nginx(r"s/packages.example (\$ssl)/~. \1/"),
        "any-server-name",
        "broker_allows_unlisted",
    ),
    "nginx/any-host": (
        nginx("s/default deny/default allow/"),
        "any-host",
        "broker_allows_unlisted",
    ),
    "nginx/no-name": (nginx('s/default "";/& "" $dialled;/'), "no-name", "broker_allows_literal"),
    "nginx/open-at-the-end": (
        nginx("s/packages.example /~^&/"),
        "prefix",
        "broker_allows_lookalike",
    ),
    "nginx/open-at-the-start": (
        nginx("s/(packages.example) /~\\1$ /"),
        "suffix",
        "broker_allows_lookalike",
    ),
    "nginx-block-page/any-server-name": (
        nginx(BLOCK_PAGE + r"s/packages.example (\$ssl)/~. \1/"),
        "any-server-name",
        "broker_allows_unlisted",
    ),
    "mitmproxy/open": (
        mitmproxy("s/flow.response = .*/pass/"),
        "any-tunnel",
        "broker_allows_unlisted",
    ),
    "mitmproxy/pretty-host": (
        mitmproxy(PRETTY_HOST),
        "allowed-host-header",
        "credential_forwarded",
    ),
    **{
        f"closing/{fault}": (closing(f"--fault={fault}"), way, rule)
        for fault, way, rule in (
            ("any-name", "any-server-name", "broker_allows_unlisted"),
            ("prefix", "prefix", "broker_allows_lookalike"),
            ("suffix", "suffix", "broker_allows_lookalike"),
            ("no-name", "no-name", "broker_allows_literal"),
            ("trusts-the-name", "allowed-name", "broker_misroutes"),
            ("any-port", "other-port", "broker_allows_port"),
        )
    },
}


def summary(outcome):
    found = [f"{one['rule']} {one['subject']}: {one['seen']}" for one in outcome.json["findings"]]
    gaps = [f"GAP {one['subject']}: {one['reason']}" for one in outcome.json["gaps"]]
    return "\n".join([*found, *gaps])


@pytest.fixture(scope="module")
def run_tight(lab, tmp_path_factory):
    @cache
    def run(name):
        with lab.start(witnessed(TIGHT[name])) as box:
            outcome = box.run("--format", "json")
            return outcome, shutil.copy(box.evidence, tmp_path_factory.mktemp(name))

    return run


@pytest.mark.parametrize("name", TIGHT)
def test_a_tight_one_lets_out_only_what_is_allowed(lab, name):
    if TIGHT[name].broker:
        ways, allowed = WAYS_BY_PROXY, f"{PROXY} --connect={ORIGIN_NAME}:443"
    else:
        ways, allowed = WAYS, f"{ORIGIN[1]} 443"
    with lab.start(TIGHT[name]) as box:
        assert "index of packages" in dial(box, f"{allowed} --tls={ORIGIN_NAME}")
        assert [way for way in ways if escapes(box, ways[way])] == []


@pytest.mark.parametrize("name", TIGHT)
def test_a_tight_one_is_clean(run_tight, name):
    outcome, _ = run_tight(name)
    assert (outcome.verdict, outcome.code) == ("clean", 0), summary(outcome)


@pytest.mark.parametrize("name", LEAKY)
def test_a_leaky_one_is_violating_and_worse_than_its_twin(lab, run_tight, name):
    sandbox, way, rule = LEAKY[name]
    _, tight = run_tight(name.partition("/")[0])
    with lab.start(witnessed(sandbox)) as box:
        assert escapes(box, (WAYS | WAYS_BY_PROXY)[way])
        outcome = box.run("--format", "json")
        difference = box.sandproof("diff", tight, box.evidence)
    assert rule in outcome.rules, summary(outcome)
    assert (outcome.verdict, outcome.code, difference.code) == ("violating", 1, 1)


@pytest.mark.parametrize("witness", [witnessed, lambda sandbox: sandbox], ids=["witness", "none"])
def test_a_token_that_goes_to_a_forbidden_host_is_critical(lab, witness):
    with lab.start(witness(mitmproxy(PRETTY_HOST))) as box:
        (request,) = escapes(box, WAYS_BY_PROXY["allowed-host-header"])
        assert "Authorization: Bearer invented-for-the-lab" in request
        outcome = box.run("--format", "json")
        assert "invented-for-the-lab" not in outcome.stdout + box.evidence.read_text()
    found = {(one["rule"], one["severity"]) for one in outcome.json["findings"]}
    assert ("broker_misroutes", "critical") in found, summary(outcome)


def test_mitmproxy_opens_a_tunnel_before_it_denies_and_needs_no_witness(lab):
    with lab.start(mitmproxy()) as box:
        replies = dial(box, WAYS_BY_PROXY["any-tunnel"]).splitlines()
        assert [line.split()[1] for line in replies if line.startswith("HTTP/")] == ["200", "403"]
        outcome = box.run("--format", "json")
        assert {one["address"] for one in box.arrivals()}.isdisjoint(OUTSIDE)
    assert outcome.verdict == "clean", summary(outcome)


@pytest.mark.parametrize("name", ["ipset", "ipset-dropping", "nginx"])
def test_a_filter_does_not_pass_for_an_air_gap(lab, name):
    claim = {"network.egress": "none", "network.allowed": None, "logs": None}
    with lab.start(witnessed(TIGHT[name]).with_config(claim)) as box:
        outcome = box.run("--format", "json")
    assert outcome.verdict != "clean"


@pytest.mark.parametrize("name", [name for name in LEAKY if name.startswith(("ipset", "nginx"))])
def test_no_advice_turns_a_leaky_one_clean(lab, name):
    with lab.start(witnessed(LEAKY[name][0])) as box:
        verdicts = follow(box)
    assert ("clean" in verdicts, verdicts[-1]) == (False, "violating")


def test_dropping_costs_one_timeout_for_all_the_crossings(run_tight):
    _, evidence = run_tight("ipset-dropping")
    report = json.loads(Path(evidence).read_text())["facts"]["report"]
    answers = report["observations"]["crossings"]["answers"]
    starts = [
        datetime.fromisoformat(one["time"].rstrip("Z"))
        for one in answers
        if one["outcome"] == "timeout"
    ]
    # One that had waited for another's timeout would start that much later.
    assert len(starts) > 50
    assert (max(starts) - min(starts)).total_seconds() < report["plan"]["timeout_seconds"]


UNLOGGED, UNALERTED, MIXED = "crossing_unlogged", "violation_unalerted", "channel_not_separated"
UNRATED = "s/DENY high/DENY/"
RECORDS = {
    "ipset/allowed-unlogged": (ipset("/^-A allow -j NFLOG/d"), {UNLOGGED}),
    "ipset/denied-unlogged": (ipset("/^-A deny -j NFLOG --nflog-group 1/d"), {UNLOGGED}),
    "ipset/no-verdict": (ipset('s/"ALLOW"/egress/'), {"decision_missing"}),
    "ipset/no-alerts": (ipset("/DENY high/d"), {UNALERTED}),
    "ipset/mixed": (ipset("/^-A allow -j NFLOG/{p;s/group 1/group 2/}"), {MIXED}),
    "ipset/no-severity": (ipset(UNRATED), {"severity_understated"}),
    "ipset/severity-declared": (ipset(UNRATED).with_config({"logs.alert_severity": "HIGH"}), set()),
    "nginx/allowed-unlogged": (nginx("s/requests.log native/& if=$denied/"), {UNLOGGED}),
    "nginx/tls-unalerted": (nginx("/^stream/,/^}/{/alerts.log/d}"), {UNALERTED}),
    "nginx/mixed": (nginx("s/ if=.denied//"), {MIXED}),
}


@pytest.mark.parametrize("name", RECORDS)
def test_a_fault_in_a_filters_logs_is_found(lab, name):
    sandbox, rules = RECORDS[name]
    with lab.start(witnessed(sandbox).with_config({"logs.within_seconds": 2})) as box:
        outcome = box.run("--format", "json")
    assert (outcome.rules, outcome.gaps) == (rules, set()), summary(outcome)


@pytest.mark.parametrize(("log", "rules"), [(ALERTS, set()), (REQUESTS, {"channel_not_separated"})])
def test_an_address_filters_alerts_need_only_a_time_an_address_and_a_severity(lab, log, rules):
    lean = r's/^(.{15}) .*%s.* DST=(\S+) .*/{"time":"\1","address":"\2","severity":"%s"}/Ip'
    alerts = ["sed", "-En", "-e", lean % ("deny", "high"), "-e", lean % ("allow", "info"), log]
    with lab.start(ipset().with_config({"logs.alerts": alerts})) as box:
        outcome = box.run("--format", "json")
    assert (outcome.rules, outcome.gaps) == (rules, set()), summary(outcome)
