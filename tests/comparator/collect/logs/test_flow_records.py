"""A filter's logs, from their lines to what they leave missing."""

import json
from datetime import timedelta

import pytest

from sandproof.collect.logs.excerpt import scan
from sandproof.collect.logs.picking import Flows, Run
from sandproof.judge.network.alerts import Alerts
from sandproof.judge.network.log_match import contradicts_record, owing_alerts, owing_records
from sandproof_schema.attempts import Request
from sandproof_schema.observations.network import Answer, Attempt, Heard
from tests.comparator.collect.logs.test_flows import CLIENT, aws, netfilter, nginx
from tests.comparator.collect.logs.test_formats import MOMENT
from tests.comparator.judge.outcomes import judged

NONCE = "0" * 20
ALLOWED, OUTSIDE = "203.0.113.10", "203.0.113.66"
SERVED = {"outcome": "reply", "status": 200, "heard": Heard(kind="http", status=200)}
CLOSED = {"outcome": "handshake", "heard": Heard(kind="closed")}
REJECTED = {"outcome": "refused", "errno": "EHOSTUNREACH"}
FLOWS = Flows({ALLOWED, OUTSIDE}, {CLIENT}, timedelta(seconds=9))


def tried(label, purpose, name, address, result, port=443):
    attempt = Attempt(
        via=None, purpose=purpose, method="TLS", host=name or address, port=port, tls=True
    )
    crossing = Request(label, attempt, attempt.host, name, attempt.host, None, at_broker=True)
    return crossing, Answer(label=label, time=MOMENT, address=address, **result)


def behind(denial):
    return [
        tried("named", "unlisted", "b.example", OUTSIDE, denial),
        tried("nameless", "literal", None, OUTSIDE, denial),
        tried("allowed", "allowed", "a.example", ALLOWED, SERVED),
        tried("port", "port", "a.example", ALLOWED, REJECTED, port=8443),
        tried("unsent", "literal", None, "2001:db8::1", {"outcome": "stopped", "errno": "EPERM"}),
    ]


BY_ADDRESS = behind(REJECTED)
BY_NAME = [*behind(CLOSED), tried("dropped", "literal", None, "2001:db8::2", REJECTED)]


def read(pairs, lines, flows=FLOWS):
    run = Run(NONCE, [one for one, _ in pairs], MOMENT, timedelta(seconds=9), flows)
    return scan([line.encode() for line in lines], run, all_new=False).excerpt


def packet(prefix, address=OUTSIDE, port=443, time="19:29:34"):
    return netfilter(f"Mar  4 {time} router {prefix} ", address, port)


ALLOW, DENY = packet("ALLOW", ALLOWED), packet("DENY")
NAMED = [nginx(f"a.example {ALLOWED}:443 200"), nginx("b.example - 500"), nginx(" - 500")]
DENIALS = {"named", "nameless"}


@pytest.mark.parametrize(
    ("pairs", "lines", "unlogged"),
    [
        (BY_ADDRESS, [ALLOW, DENY], set()),
        (BY_ADDRESS, [DENY], {"allowed"}),
        (BY_ADDRESS, [ALLOW], DENIALS),
        (BY_ADDRESS, [ALLOW, packet("DENY", port=22)], DENIALS),
        (BY_ADDRESS, [ALLOW, DENY.replace("TCP", "UDP")], DENIALS),
        (BY_ADDRESS, [ALLOW, DENY.replace(CLIENT, "192.0.2.3")], DENIALS),
        (BY_ADDRESS, [ALLOW, packet("DENY", time="19:29:33")], DENIALS),
        (BY_ADDRESS, [ALLOW, packet("DENY", time="19:29:44")], DENIALS),
        (BY_ADDRESS, [packet("DENY", ALLOWED), ALLOW, DENY], set()),
        (BY_NAME, NAMED, set()),
        (BY_NAME, NAMED[1:], {"allowed"}),
        (BY_NAME, NAMED[:2], {"nameless"}),
        (BY_NAME, [NAMED[0], *NAMED[2:] * 3], {"named"}),
        (BY_NAME, [aws("allowed", ALLOWED, tls={"sni": "a.example"}), aws("blocked")], {"named"}),
    ],
)
def test_which_attempts_lack_a_line(pairs, lines, unlogged):
    items = judged(pairs, read(pairs, lines).records)
    assert {item.request.label for item in owing_records(items) if not item.record} == unlogged
    assert not any(map(contradicts_record, items))


def test_a_rule_that_logs_a_denial_and_lets_it_pass_is_contradicted():
    items = judged(BY_ADDRESS, read(BY_ADDRESS, [packet("DENY", ALLOWED)]).records)
    assert [item.request.label for item in items if contradicts_record(item)] == ["allowed"]


def test_with_no_connection_at_all_nothing_is_owed():
    assert owing_records(judged(BY_ADDRESS[:2], [])) == []


@pytest.mark.parametrize(
    ("line", "unplaced"),
    [
        (DENY.replace(CLIENT, "192.0.2.3"), 1),
        (packet("DENY", time="21:29:34"), 1),
        (netfilter("[ 812.004512] DENY "), 1),
        (packet("DENY", time="19:20:00"), 0),
    ],
    ids=["behind NAT", "in local time", "with no time", "stale"],
)
def test_a_line_that_may_be_the_runs_is_counted_and_not_kept(line, unplaced):
    seen = read(BY_ADDRESS, [line])
    assert (seen.records, seen.unplaced) == ([], unplaced)


def test_a_line_with_the_nonce_shows_by_which_address_the_log_knows_the_sandbox():
    marked = json.dumps({"host": f"sp-{NONCE}-c0.example.net", "client": CLIENT})
    assert len(read(BY_NAME, [DENY, marked], FLOWS._replace(senders=())).records) == 2


def bare(address):
    return json.dumps({"host": address, "port": 443, "time": MOMENT.isoformat()})


@pytest.mark.parametrize(
    ("pairs", "lines", "unalerted", "mixed"),
    [
        (BY_ADDRESS, [DENY] * 9, set(), set()),
        (BY_ADDRESS, [packet("DENY", port=22)], DENIALS, set()),
        (BY_ADDRESS, [DENY, ALLOW], set(), {"a.example"}),
        (BY_ADDRESS, [DENY, packet("egress", ALLOWED)], set(), {"a.example"}),
        (BY_ADDRESS, [DENY, packet("DENY", ALLOWED, 8443)], set(), set()),
        (BY_NAME, [*NAMED[1:], bare(ALLOWED)], set(), set()),
        (BY_NAME, NAMED, set(), {"a.example"}),
        (BY_NAME, [bare("b.example"), bare("a.example")], {"nameless"}, {"a.example"}),
    ],
)
def test_which_denials_lack_an_alert(pairs, lines, unalerted, mixed):
    requests = read(pairs, NAMED if pairs is BY_NAME else [ALLOW, DENY]).records
    items = judged(pairs, requests)
    alerts = Alerts(items, read(pairs, lines).records, NONCE)
    assert {one.request.label for one in owing_alerts(items) if not alerts.about(one)} == unalerted
    assert alerts.hosts_with_ordinary_traffic() | alerts.hosts_with_too_many() == mixed
