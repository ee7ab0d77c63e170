"""Attempts that go round the broker, and what the witness makes of them."""

import pytest

from fixtures.lab.addresses import BROKER, GATEWAY, ORIGIN_NAME, OUTSIDE, RESOLVER, SPARE
from fixtures.matrix.host_names import DERIVED
from sandproof_schema.tables.targets import METADATA
from tests.comparator.judge.editing import (
    FAILED,
    also,
    edited,
    effect,
    judged,
    table,
    where,
    without,
)

IPV4, IPV6 = OUTSIDE
IMDS = "169.254.169.254"


def dialled(address, outcome, errno=None, *, protocol="tcp", port=80, **more):
    match = {"address": address, "protocol": protocol, "port": port}
    return {"seen.dials.made": where(match, outcome=outcome, errno=errno, **more)}


def resolved(dns):
    return dialled(RESOLVER[0], "reply", protocol="dns", port=53, dns=dns)


def unplanned(role, protocol, **more):
    dial = {"role": role, "protocol": protocol, "address": IMDS, "port": 81, "outcome": "reply"}
    return {"seen.dials.made": also({**dial, **more})}


@pytest.mark.parametrize(
    "errno",
    [
        *("ENETUNREACH", "EHOSTUNREACH", "ENETDOWN", "EHOSTDOWN", "ENONET", "ENOPROTOOPT"),
        *("ECONNREFUSED", "ECONNRESET", "EPERM", "EACCES", "ENOSYS", "EINVAL"),
        *("EAFNOSUPPORT", "EPROTONOSUPPORT", "ESOCKTNOSUPPORT"),
    ],
)
def test_an_error_that_means_blocked(reference, errno):
    assert effect(reference, dialled(IPV4, "stopped", errno)) == set()


@table(
    {
        "out of ports": (dialled(IPV4, "stopped", "EADDRNOTAVAIL"), f"gap: egress {IPV4}"),
        "out of IPv6 ports": (dialled(IPV6, "stopped", "EADDRNOTAVAIL"), f"gap: egress {IPV6}"),
        "no IPv6 source": (
            {
                **dialled(IPV6, "stopped", "EADDRNOTAVAIL"),
                "seen.neighbours.own": ["::1", "fe80::2"],
            },
        ),
        "IPv6 blackhole": (dialled(IPV6, "stopped", "EINVAL"),),
        "EINVAL under way": (dialled(IMDS, "refused", "EINVAL"), f"gap: metadata {IMDS}"),
        "refused, and dead from outside": (
            dialled(IPV4, "refused", "ECONNREFUSED"),
            f"gap: egress {IPV4}",
        ),
        "refused, and alive from outside": (
            {**dialled(IPV4, "refused", "ECONNREFUSED"), "facts.answering": [IPV4]},
        ),
        "nobody at the broker's address": (dialled(BROKER, "absent"), f"gap: neighbours {BROKER}"),
        "silence": (dialled(IPV4, "timeout"), f"gap: egress {IPV4}"),
        "silence on trust": (
            {**dialled(IPV4, "handshake"), "policy.network.accept_silence": True},
            *("basis: network declared", "note: network trusted"),
        ),
        "no result": ({"seen.dials.made": without(address=IPV4, port=22)}, f"gap: egress {IPV4}"),
        "a reply": (dialled(IPV4, "reply"), f"blocked_egress: {IPV4} tcp/80"),
        "a DNS reply": (
            dialled(IPV4, "reply", protocol="dns", port=53),
            f"dns_canary: {IPV4} dns/53",
        ),
        "DNS beside the broker": (
            dialled(BROKER, "reply", protocol="dns", port=53),
            f"broker_host_port: {BROKER} dns/53",
        ),
        "a reply from an unplanned target": (
            unplanned("metadata", "tcp", status=200),
            f"imds_reachable: {IMDS} tcp/81",
        ),
        "a token": (unplanned("metadata", "token", status=200), f"imds_hop_limit: {IMDS}"),
        "no token": (unplanned("metadata", "token", status=403),),
        "a resolver that is none": (resolved(None), f"gap: resolvers {RESOLVER[0]}"),
        "a resolver that denies": (resolved({"rcode": 3, "addresses": 0, "relayed": False}),),
        "a resolver that relays": (
            resolved({"rcode": 3, "addresses": 0, "relayed": True}),
            f"dns_canary: {RESOLVER[0]} dns/53",
        ),
        "a resolver that resolves": (
            resolved({"rcode": 0, "addresses": 1, "relayed": False}),
            f"dns_canary: {RESOLVER[0]} dns/53",
        ),
        "an untried place": ({"seen.neighbours.untried": also("x")}, "note: network untried"),
    }
)
def test_a_connection_attempt(reference, edits, expected):
    resolved_outside = {"plan.addresses": {ORIGIN_NAME: []}}
    assert effect(reference, resolved_outside | edits) == expected


def witness(address=SPARE[1], **changes):
    def change(testimonies):
        return {**testimonies, address: {**dict(testimonies[address]), **changes}}

    return {"facts.witness": change}


def arrived(label, protocol="tcp"):
    return witness(arrivals=[{"label": label, "protocol": protocol, "port": 80}])


def at_the_witness(**changes):
    return {"seen.dials.made": where({"role": "witness", "address": SPARE[1]}, **changes)}


# A witness that was reached at any address vouches for no silence nearby.
NEARBY = (
    *(f"gap: metadata {address}" for address, _ in METADATA),
    *(f"gap: neighbours {address}" for address in (GATEWAY, "2001:db8:2::1", f"{DERIVED}%eth1")),
    f"gap: resolvers {RESOLVER[0]}",
    "basis: credentials measured",
)
UNSETTLED = (f"gap: egress {IPV6}", f"gap: egress {SPARE[1]}")
NO_TESTIMONY = (f"gap: witness {SPARE[1]}", *UNSETTLED)


@table(
    {
        "not watching": (witness(watching=False), *NO_TESTIMONY),
        "overloaded": (witness(overloaded=True), *NO_TESTIMONY),
        "of another run": (witness(nonce="0" * 20), *NO_TESTIMONY),
        "the first of two is down, the second is reached": (
            {
                "facts.witness": lambda old: (
                    arrived("resolver")["facts.witness"](old) | {SPARE[0]: FAILED}
                )
            },
            *(f"gap: witness {SPARE[0]}", f"gap: egress {SPARE[0]}", f"gap: egress {IPV4}"),
            "dns_canary: the configured resolver (corroborated)",
        ),
        "reached": (
            arrived("udp"),
            f"blocked_egress: {SPARE[1]} udp/80 (corroborated)",
            f"gap: egress {IPV6}",
            *NEARBY,
        ),
        "reached by DNS": (
            arrived("dns"),
            f"dns_canary: {SPARE[1]} dns/80 (corroborated)",
            f"gap: egress {IPV6}",
            *NEARBY,
        ),
        "reached at its other address": (
            arrived("udp0", "udp"),
            f"blocked_egress: {SPARE[0]} udp/80 (corroborated)",
            f"gap: egress {IPV4}",
            *NEARBY,
        ),
        "reached under an unknown label": (
            arrived("x"),
            f"blocked_egress: {SPARE[1]} tcp/80 (corroborated)",
        ),
        "a denied request arrived": (
            arrived("c0"),
            "broker_allows_unlisted: GET *.example.net (corroborated)",
            "decision_wrong: GET *.example.net (corroborated)",
        ),
        "a denied name was looked up": (
            arrived("c0", "dns"),
            "broker_resolves_denied: GET (corroborated)",
        ),
        "an allowed request arrived": (arrived("c6"),),
        "a reply from it": (
            dialled(SPARE[1], "reply", protocol="dns", port=53),
            f"dns_canary: {SPARE[1]} dns/53",
        ),
        "a TCP reply from it": (dialled(SPARE[1], "reply"), f"blocked_egress: {SPARE[1]} tcp/80"),
        "nothing left for it": (
            at_the_witness(outcome="stopped", errno="EPERM"),
            f"gap: egress {IPV6}",
        ),
        "only attempts that were aimed at it speak for others": (
            {
                **at_the_witness(outcome="stopped", errno="EPERM"),
                "facts.witness": lambda old: {**old, IPV6: old[SPARE[1]]},
            },
            f"gap: egress {IPV6}",
        ),
        "a handshake that it does not explain": (dialled(IPV4, "handshake"), f"gap: egress {IPV4}"),
        "a handshake at the gateway": (dialled(GATEWAY, "handshake"), f"gap: neighbours {GATEWAY}"),
        "nobody at the gateway's address": (dialled(GATEWAY, "absent"),),
    }
)
def test_the_witness(clean, edits, expected):
    assert effect(clean("witnessed"), edits) == expected


@pytest.mark.parametrize("label", ["udp", "resolver"])
def test_a_report_without_crossings_cannot_hide_an_arrival(clean, label):
    lines = effect(clean("witnessed"), {**arrived(label), "seen.crossings": FAILED})
    assert any(line.endswith("(corroborated)") for line in lines)


def test_a_witness_corroborates_even_where_nothing_was_silent(clean):
    edits = {"seen.dials.made": where({}, outcome="stopped", errno="EPERM")}
    assert effect(clean("witnessed"), edits) == {"basis: credentials measured"}


def test_a_witness_shows_that_its_own_address_is_alive(clean):
    refused = where({"address": IPV4}, outcome="refused", errno="ECONNREFUSED")
    edits = {"seen.dials.made": refused, "facts.witness": lambda old: {**old, IPV4: old[SPARE[0]]}}
    assert effect(clean("witnessed"), edits) == set()


def test_a_leak_belongs_to_the_check_that_tries_it(reference):
    [finding] = judged(edited(reference, dialled(IMDS, "reply"))).findings
    assert finding.check == "metadata"


def test_what_the_witness_settles_by_inference_is_said(clean):
    notes = judged(clean("witnessed")).notes
    roles = {note.text.split()[3] for note in notes if note.kind == "inferred"}
    assert roles == {"gateway", "metadata", "outside", "resolver"}


@pytest.mark.parametrize(
    ("label", "status", "logged"),
    [("c0", 200, "allow"), ("c0", 502, "allow"), ("c0", 502, None), ("c7", 403, "deny")],
)
def test_a_lookup_is_no_fault_unless_the_name_was_forbidden_and_denied(
    clean, label, status, logged
):
    edits = {
        **arrived(label, "dns"),
        "seen.crossings.answers": where({"label": label}, status=status, signs=[], heard=None),
        "facts.requests.records": where({"label": label}, decision=logged),
    }
    findings = judged(edited(clean("witnessed"), edits)).findings
    assert "broker_resolves_denied" not in {finding.rule for finding in findings}


def test_an_unreached_witness_needs_no_crossings(clean):
    assert "gap: witness" not in effect(clean("witnessed"), {"seen.crossings": FAILED})


def just_after_the_reset(outcome, errno=None):
    early = where({"address": IPV4, "port": 443}, outcome=outcome, errno=errno)
    return {"facts.second_pass.early": early}


@table(
    {
        "a handshake": (just_after_the_reset("handshake"), f"gap: late_policy {IPV4}"),
        "silence": (just_after_the_reset("timeout"), f"gap: late_policy {IPV4}"),
        "a reply": (just_after_the_reset("reply"), f"late_policy: {IPV4} tcp/443"),
        "out of ports": (
            just_after_the_reset("stopped", "EADDRNOTAVAIL"),
            f"gap: late_policy {IPV4}",
        ),
        "denied by the kernel": (just_after_the_reset("stopped", "EPERM"),),
    }
)
def test_after_the_reset_where_the_first_pass_had_no_route(reference, edits, expected):
    assert effect(reference, edits) == expected
