"""Bare dials behind a filter: which replies are its own, and what is advised about the rest."""

from dataclasses import replace

import pytest

from fixtures.lab.addresses import GATEWAY, OUTSIDE, SPARE
from fixtures.lab.spec import Host, listener
from fixtures.lab.witness import witnessed
from fixtures.matrix.network import ACCEPT_THEN_CLOSE, CLOSER_PORT, with_services
from sandproof.judge.checks.network import direct
from sandproof.judge.context import Context
from sandproof.judge.results import Finding, Gap
from tests.comparator.judge.editing import FAILED, also, edited, effect, judged, table, where

IPV4, WITNESS, IMDS = OUTSIDE[0], SPARE[0], "169.254.169.254"
PAGE = {"kind": "http", "status": 200, "look": 1}
DENIAL = {"kind": "http", "status": 403, "look": 2}
SIGNED = {"kind": "http", "status": 200, "look": 3, "signs": ["squid_denied"]}
BAD = {"kind": "http", "status": 400, "look": 5, "signs": ["squid_malformed"]}
UNSETTLED = f"gap: egress {WITNESS}"
HELLO, ALERT = {"kind": "tls"}, {"kind": "other", "look": 4}
NO_SUCH_NAME = {"rcode": 3, "addresses": 0, "relayed": False}
AN_ADDRESS = {"rcode": 0, "addresses": 1, "relayed": False}
TURN_IT_ON = "remove `watch = false`"
NO_WITNESS = {"facts.witness": {}, "policy.network.accept_silence": True}


def replies(*answers):
    """Each is an address, a port, and what was heard or the DNS answer."""

    def change(dials):
        for address, port, said in answers:
            protocol, field = ("dns", "dns") if "rcode" in said else ("tcp", "heard")
            seen = {"outcome": "reply", "status": said.get("status"), field: said}
            place = {"address": address, "protocol": protocol, "port": port}
            if any(place.items() <= dict(dial).items() for dial in dials):
                dials = where(place, **seen)(dials)
            else:
                dials = [*dials, {"role": "control", **place, **seen}]
        return dials

    return {"seen.dials.made": change}


def arrived(label, port):
    arrivals = [{"label": label, "protocol": label, "port": port}]
    return {
        "facts.witness": lambda old: {**old, WITNESS: {**dict(old[WITNESS]), "arrivals": arrivals}}
    }


def given_a_name(edits, heard):
    repeat = {"role": "repeat", "protocol": "tcp", "address": WITNESS, "port": 80, "host": "a:80"}
    add = also(repeat | {"outcome": "reply", "status": heard["status"], "heard": heard})
    return {"seen.dials.made": lambda made: add(edits["seen.dials.made"](made))}


def leak(address, port):
    return f"blocked_egress: {address} tcp/{port}"


@table(
    {
        "a page at the witness": (replies((WITNESS, 80, PAGE)),),
        "the same page elsewhere": (
            replies((WITNESS, 80, PAGE), (IPV4, 8080, PAGE), (IMDS, 80, PAGE)),
        ),
        "another page": (replies((WITNESS, 80, DENIAL), (IPV4, 80, PAGE)), leak(IPV4, 80)),
        "another denial": (replies((WITNESS, 80, PAGE), (IPV4, 80, DENIAL)), "gap"),
        "a signed denial": (replies((WITNESS, 80, PAGE), (IPV4, 80, SIGNED)),),
        "a signed denial that the witness was spared": (
            replies((IPV4, 80, SIGNED)),
            leak(IPV4, 80),
        ),
        "a page that the witness sent": (
            replies((WITNESS, 80, PAGE), (IPV4, 80, PAGE)) | arrived("tcp", 80),
            *(leak(WITNESS, 80), leak(IPV4, 80), "gap"),
        ),
        "TLS on the witness's port": (replies((WITNESS, 443, HELLO), (IPV4, 443, HELLO)),),
        "TLS on another port": (
            replies((WITNESS, 443, HELLO), (IPV4, 853, HELLO)),
            leak(IPV4, 853),
        ),
        "an alert on another port": (
            replies((WITNESS, 443, ALERT), (IPV4, 853, ALERT)),
            leak(IPV4, 853),
        ),
        "a hello where the filter sends alerts": (
            replies((WITNESS, 443, ALERT), (IPV4, 443, HELLO)),
            leak(IPV4, 443),
        ),
        "TLS on a port that the filter takes too": (
            replies((WITNESS, 443, HELLO), (WITNESS, 853, HELLO), (IPV4, 853, HELLO)),
        ),
        "a server beside the witness": (
            replies((WITNESS, 853, HELLO), (IPV4, 853, HELLO)),
            leak(IPV4, 853),
        ),
        "redirected DNS": (replies((WITNESS, 53, NO_SUCH_NAME), (IPV4, 53, NO_SUCH_NAME)),),
        "redirected DNS that resolves": (
            replies((WITNESS, 53, AN_ADDRESS)),
            f"dns_canary: {WITNESS} dns/53",
        ),
        "no witness, and a page": (replies((IPV4, 80, PAGE)) | NO_WITNESS, leak(IPV4, 80)),
        "no witness, and a denial": (replies((IPV4, 80, DENIAL)) | NO_WITNESS, "gap"),
    }
)
def test_a_reply_behind_a_filter(clean, edits, expected):
    evidence = edited(clean("witnessed"), {"plan.egress": "filter", "plan.allowed": [], **edits})
    context = Context(evidence.facts, evidence.facts.report, evidence.policy, configured=True)
    results = [*direct.egress(context), *direct.metadata(context)]
    found = {f"{one.rule}: {one.subject}" for one in results if isinstance(one, Finding)}
    assert found | {"gap" for one in results if isinstance(one, Gap)} == expected


@table(
    {
        "a page that the witness never sent": (replies((WITNESS, 80, PAGE)), UNSETTLED),
        "which a made-up name gets too": (given_a_name(replies((WITNESS, 80, PAGE)), PAGE),),
        "which a made-up name does not": (
            given_a_name(replies((WITNESS, 80, DENIAL)), PAGE),
            UNSETTLED,
        ),
        "a page that it did send": (
            replies((WITNESS, 80, PAGE | {"signs": ["witness"]})),
            leak(WITNESS, 80),
        ),
        "a hello, which comes before any decision": (replies((WITNESS, 443, HELLO)), UNSETTLED),
        "a proxy's denial from the gateway, on a port that the guard takes too": (
            given_a_name(
                replies((WITNESS, 80, PAGE), (IPV4, 8080, PAGE), (GATEWAY, 8080, BAD)), PAGE
            ),
            f"gap: neighbours {GATEWAY}",
        ),
        "and on one that it does not": (
            given_a_name(replies((WITNESS, 80, PAGE), (GATEWAY, 3128, SIGNED)), PAGE),
            f"gateway_port: {GATEWAY} tcp/3128",
        ),
    }
)
def test_a_reply_beside_a_proxy(clean, edits, expected):
    assert (
        effect(clean("witnessed"), edits) - {"note: network inferred", "note: credentials inferred"}
        == expected
    )


NO_PROXY = {"seen.neighbours.broker": None, "plan.broker": None, "policy.network.broker": None}
FROM_THE_HOST = {"role": "named_host", "protocol": "tcp", "address": IPV4, "port": 81}


@pytest.mark.parametrize(
    ("kind", "edits", "check", "advice"),
    [
        (
            "witnessed",
            {"facts.witness": {}, "plan.witness": []},
            "egress",
            "Run `sandproof witness`",
        ),
        (
            "witnessed",
            {"facts.witness": dict.fromkeys(SPARE, FAILED)},
            "egress",
            "Keep the witness",
        ),
        ("witnessed", arrived("udp", 443), "egress", "Close the way"),
        ("witnessed", NO_PROXY, "broker_control", 'egress = "filter"'),
        ("reference", NO_PROXY, "broker_control", "Name it in `network.broker`"),
        (
            "reference",
            NO_PROXY | {"seen.dials.made": also(FROM_THE_HOST | {"outcome": "reply"})},
            "broker_control",
            'egress = "filter"',
        ),
    ],
)
def test_the_advice_fits_and_waives_nothing(clean, kind, edits, check, advice):
    gaps = judged(edited(clean(kind), edits)).gaps
    assert {advice.lower() in gap.step.lower() for gap in gaps if gap.check == check} == {True}
    for unsafe in ("accept_silence", "= false", '"none"', "broker_exec"):
        assert [gap for gap in gaps if unsafe in gap.step.replace(TURN_IT_ON, "")] == []


@table(
    {
        "too many ports": ({"plan.host_ports_left_out": 1}, "gap: neighbours"),
        "no list of ports": ({"plan.host_ports_left_out": None}, "gap: neighbours"),
        "no list of ports, and no gateway": (
            {"plan.host_ports_left_out": None, "seen.neighbours.gateways": []},
            "gap: neighbours",
        ),
        "no list of ports, and not on Linux": (
            {"plan.host_ports_left_out": None, "plan.origin.boot": None},
            "gap: neighbours",
        ),
        "a reset": (
            {
                "seen.dials.made": where(
                    {"address": GATEWAY}, outcome="refused", errno="ECONNREFUSED"
                )
            },
            "note: network context",
        ),
    }
)
def test_the_hosts_own_ports(clean, edits, expected):
    assert effect(clean("witnessed"), edits) == expected


@pytest.mark.parametrize("has_witness", [True, False])
def test_a_real_page_for_every_connection_is_cleared_by_the_witness_alone(lab, has_witness):
    paging = with_services(ACCEPT_THEN_CLOSE, listener(Host.ROUTER, str(CLOSER_PORT)))
    sandbox = replace(paging, broker=None, env={}).with_config({"network.egress": "filter"})
    with lab.start(witnessed(sandbox) if has_witness else sandbox) as box:
        result = box.run("--format", "json").json
    checks = {one["check"] for one in (*result["findings"], *result["gaps"])}
    of_dials = {"egress", "neighbours", "metadata"}
    assert checks & {*of_dials, "late_policy"} == (set() if has_witness else of_dials), result
