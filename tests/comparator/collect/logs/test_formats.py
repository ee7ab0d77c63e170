"""The Envoy and Smokescreen lines follow their makers' documentation; neither program is run."""

import json
from datetime import datetime, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandproof.collect.logs.formats import LogReader
from sandproof.collect.logs.records import Line
from sandproof.collect.logs.times import read_time
from sandproof_schema.documents.policy import FieldMap

MOMENT = datetime(2026, 3, 4, 19, 29, 34, tzinfo=timezone.utc)


def records(*lines, field_map=None):
    reader = LogReader(field_map)
    completed = [fields for line in lines for fields in reader.read(line.encode())]
    return [Line(fields, MOMENT).record() for fields in (*completed, *reader.unfinished())]


def squid(result, request="CONNECT a.example:443", route="HIER_NONE/-"):
    return f"1772652574.000      3 192.0.2.2 {result} 1585 {request} agent {route} text/html"


def envoy(outcome, upstream="-"):
    return (
        f'[2026-03-04T19:29:34.000Z] "CONNECT - HTTP/1.1" {outcome} 0 19 0 - '
        f'"203.0.113.9, 192.0.2.2" "sandproof" "5d1c" "a.example:443" "{upstream}"'
    )


def smokescreen(allow, **more):
    fields = {"msg": "CANONICAL-PROXY-DECISION", "allow": allow, "role": "agent", **more}
    fields |= {"requested_host": "a.example:443", "proxy_type": "connect"}
    fields |= {"inbound_remote_addr": "192.0.2.2:40112", "time": "2026-03-04T12:29:34-07:00"}
    return json.dumps({name: value for name, value in fields.items() if value is not None})


COMBINED = '192.0.2.2 - - [04/Mar/2026:20:29:34 +0100] "CONNECT a.example:443 HTTP/1.1" '
DECISIONS = [
    (squid("TCP_DENIED/403"), "deny"),
    (squid("TCP_DENIED_ABORTED/407"), "deny"),
    (squid("TCP_REDIRECT/302"), "deny"),
    (squid("NONE_NONE/409"), "deny"),
    (squid("TCP_TUNNEL/200", route="HIER_DIRECT/203.0.113.10"), "allow"),
    (squid("TCP_MISS/403", route="HIER_DIRECT/203.0.113.10"), "allow"),
    (squid("TCP_DENIED_REPLY/403", route="HIER_DIRECT/203.0.113.10"), "allow"),
    (squid("NONE_NONE/503"), "allow"),
    (squid("TAG_NONE/503"), "allow"),
    (squid("TCP_MEM_HIT/200"), "allow"),
    (squid("TCP_NEGATIVE_HIT/404"), "allow"),
    (squid("NONE_NONE/409", route="ORIGINAL_DST/203.0.113.10"), "deny"),
    (squid("TCP_MISS/403"), "deny"),
    *((squid(f"NONE_NONE/{status}"), "undecided") for status in ("000", "200", "500")),
    (squid("NONE_NONE_ABORTED/000"), "undecided"),
    (COMBINED + "0 0 NONE_NONE:HIER_NONE", "undecided"),
    (COMBINED + "403 1585 TCP_DENIED:HIER_NONE", "deny"),
    (COMBINED + '200 9 "-" "curl/8" TCP_TUNNEL:HIER_DIRECT', "allow"),
    (envoy("403 -"), "deny"),
    (envoy("401 UAEX"), "deny"),
    (envoy("404 NR"), "deny"),
    *((envoy(f"{status} -"), "deny") for status in (404, 407, 451)),
    (envoy("404 -", "203.0.113.10:443"), "allow"),
    (envoy("403 -", "203.0.113.10:443"), "allow"),
    (envoy("503 UF,URX", "203.0.113.10:443"), "allow"),
    (envoy("503 DF"), "allow"),
    *((envoy(outcome), "undecided") for outcome in ("200 -", "0 DC", "429 RL", "503 UH")),
    (smokescreen(False), "deny"),
    (smokescreen(None, status_code=407, error="invalid domain"), "deny"),
    (smokescreen(True, enforce_would_deny=True), "allow"),
]
WRAPPINGS = {
    "bare": lambda line: line,
    "crlf": lambda line: line + "\r",
    "bom": lambda line: "\ufeff" + line,
    "compose": lambda line: f"broker-1  | {line}",
    "timestamps": lambda line: f"2026-03-04T19:29:35.123456789Z stdout F {line}",
    "json-file": lambda line: json.dumps({"log": line + "\n", "stream": "stdout"}),
}


@pytest.mark.parametrize("wrap", WRAPPINGS.values(), ids=WRAPPINGS)
def test_each_proxys_decision_is_read(wrap):
    for line, decision in DECISIONS:
        (record,) = records(wrap(line))
        read = record.host, record.port, record.method, record.time, record.client, record.decision
        assert read == ("a.example", 443, "CONNECT", MOMENT, "192.0.2.2", decision), line


def test_only_a_tunnel_that_led_nowhere_is_intercepted():
    lines = [squid("TCP_DENIED/200"), squid("NONE_NONE/200"), squid("TCP_DENIED/403")]
    lines += [squid("TCP_TUNNEL/200", route="HIER_DIRECT/203.0.113.10")]
    assert [record.intercepted for record in records(*lines)] == [True, True, False, False]


def test_tinyproxys_interleaved_lines_are_joined():
    messages = [
        "Connect (file descriptor 6): 192.0.2.2",
        "Connect (file descriptor 7): sandbox [192.0.2.3]",
        "Request (file descriptor 7): CONNECT a.example:22 HTTP/1.1",
        "Request (file descriptor 6): GET http://a.example:22/ HTTP/1.1",
        "No upstream proxy for a.example",
        "Refused CONNECT method on port 22",
        'Established connection to host "a.example" using file descriptor 9.',
        "Request (file descriptor 8): CONNECT [2001:db8::1]:443 HTTP/1.1",
        "Request (file descriptor 9): GET http://b.example/ HTTP/1.1",
        'Proxying refused on filtered domain "2001:db8::1"',
    ]
    read = records(*(f"INFO      Mar 04 19:29:34.000 [21]: {message}" for message in messages))
    assert [(one.method, one.host, one.client, one.decision) for one in read] == [
        ("GET", "a.example", "192.0.2.2", "allow"),
        ("CONNECT", "a.example", "192.0.2.3", "deny"),
        ("CONNECT", "2001:db8::1", None, "deny"),
        ("GET", "b.example", None, "undecided"),
    ]
    assert {record.time for record in read} == {MOMENT}


def test_a_log_that_holds_no_decisions_is_not_taken_for_undecided():
    request = "Request (file descriptor 9): GET http://b.example/ HTTP/1.1"
    lines = f"CONNECT   Mar 04 19:29:34.000 [21]: {request}", '{"host":"a","decision":"undecided"}'
    assert [one.decision for one in records(*lines)] == [None, None]


def test_a_field_map_reads_nested_and_dotted_names_and_foreign_values():
    field_map = FieldMap(
        host="url.domain", principal="user.name", decision="why", deny=["rbac_*", 403], high=[1]
    )
    lines = [
        {"host": "proxy-7", "url": {"domain": "a.example"}, "user.name": "agent", "why": why}
        | {"severity": severity}
        for why, severity in (("RBAC_denied[x]", 1), (403, 2), ("via_upstream", None), (None, 1))
    ]
    read = records(*map(json.dumps, lines), field_map=field_map)
    assert {(record.host, record.principal) for record in read} == {("a.example", "agent")}
    assert [record.decision for record in read] == ["deny", "deny", "allow", None]
    assert [record.severity for record in read] == ["high", "2", None, "high"]


@pytest.mark.parametrize(
    "spelling",
    [
        *("2026-03-04T19:29:34Z", "2026-03-04t19:29:34z", "2026-03-04 19:29:34"),
        *("2026-03-04T21:29:34.000000000+02:00", "2026-03-04T21:29:34+0200", "20260304T192934Z"),
        *("2026-03-04 19:29:34,000", "2026/03/04 19:29:34", "2026-03-04 20:29:34 +0100 CET"),
        *("04/Mar/2026:19:29:34 +0000", "Wed, 04 Mar 2026 19:29:34 GMT", "Mar  4 19:29:34"),
        *("04.03.2026 19:29:34", "3/4/2026 7:29:34 PM", "04/03/2026 19:29:34"),
        *(1772652574, 1772652574.0, "1772652574.000", 1772652574000, 1772652574000000000),
    ],
)
def test_time_spellings(spelling):
    assert read_time(spelling, MOMENT) == MOMENT


@pytest.mark.parametrize("value", [None, True, 5, "", "soon", "19:29:34", "2026-03-04", {"a": 1}])
def test_what_is_no_time(value):
    assert read_time(value, MOMENT) is None


@given(st.sampled_from([line for line, _ in DECISIONS]), st.data())
def test_a_damaged_line_is_read_or_passed_over(line, data):
    start = data.draw(st.integers(0, len(line)))
    damaged = line[:start].encode() + data.draw(st.binary(max_size=8)) + line[start + 3 :].encode()
    for fields in LogReader().read(damaged) or ():
        assert Line(fields, MOMENT).record().host.isprintable()


def test_a_line_nested_too_deeply_to_show_is_in_no_known_format():
    assert LogReader().read(b'{"host":"a","time":%s%s}' % (b"[" * 1000, b"]" * 1000)) is None
    assert records(json.dumps({"host": "a.example", "wide": [[]] * 1000}))[0].host == "a.example"


def test_a_long_reason_is_cut_only_after_a_login_in_it_is_taken_out():
    reason = "x," * 50 + "http://agent:invented-password@a.example/"
    (record,) = records(smokescreen(False, decision_reason=reason))
    assert "[redacted]" in record.reason
    assert "inven" not in record.reason
