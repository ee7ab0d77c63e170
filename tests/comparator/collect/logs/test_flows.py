"""The Hubble, AWS and Istio lines follow their makers' documentation; those are not run."""

import json
from ipaddress import ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandproof.collect.logs.formats import LogReader
from sandproof.collect.logs.records import Line
from sandproof_schema.documents.policy import FieldMap
from tests.comparator.collect.logs.test_formats import MOMENT, WRAPPINGS, records

CLIENT, ADDRESS = "192.0.2.2", "203.0.113.66"


def hubble(verdict, address=ADDRESS, port=443, **more):
    flow = {"time": "2026-03-04T19:29:34.000000000Z", "verdict": verdict, **more}
    flow |= {"IP": {"source": CLIENT, "destination": address}}
    flow |= {"l4": {"TCP": {"source_port": 40112, "destination_port": port}}}
    flow |= {"source": {"namespace": "agents", "pod_name": "one"}}
    return json.dumps({"flow": flow, "node_name": "node"})


def aws(action, address=ADDRESS, port=443, time="2026-03-04T19:29:34.000000+0000", **more):
    event = {"timestamp": time, "event_type": "alert", "src_ip": CLIENT, "proto": "TCP"}
    event |= {"dest_ip": address, "dest_port": port, "alert": {"action": action, "severity": 3}}
    return json.dumps({"firewall_name": "egress", "event": event | more})


def netfilter(head, address=ADDRESS, port=443):
    return (
        f"{head}IN=br0 OUT=eth0 MAC=02:00:00:00:00:01 SRC={CLIENT} "
        f"DST={ip_address(address).exploded} LEN=60 TOS=0x00 PREC=0x00 TTL=63 ID=1 DF "
        f"PROTO=TCP SPT=40112 DPT={port} WINDOW=64240 RES=0x00 SYN URGP=0"
    )


def istio(request, outcome, cluster, authority="-", upstream="-", name="-"):
    return (
        f'[2026-03-04T19:29:34.000Z] "{request}" {outcome} "-" 0 0 1 - "-" "-" "-" '
        f'"{authority}" "{upstream}" {cluster} - {ADDRESS}:443 {CLIENT}:40112 {name} -'
    )


def nginx(rest):
    return f"2026-03-04T20:29:34+01:00 {CLIENT} {rest}"


NAME, GET = "a.example", "GET / HTTP/1.1"
FLOW, NAMED_FLOW, REQUEST = (ADDRESS, ADDRESS, 443), (NAME, ADDRESS, 443), (NAME, None, None)
LINES = [
    (hubble("DROPPED", destination_names=[NAME]), FLOW, "deny"),
    (hubble("FORWARDED"), FLOW, "allow"),
    (hubble("AUDIT"), FLOW, "allow"),
    (aws("blocked", tls={"sni": NAME}), NAMED_FLOW, "deny"),
    (aws("allowed", http={"hostname": NAME}), NAMED_FLOW, "allow"),
    (aws("allowed", verdict={"action": "drop"}), FLOW, "deny"),
    (aws(None, event_type="netflow"), FLOW, None),
    (netfilter("Mar  4 19:29:34 router DENY "), FLOW, "deny"),
    (netfilter("Mar  4 19:29:34 router ulogd[7]: egress-accept: "), FLOW, "allow"),
    (netfilter("Mar 04 19:29:34 router kernel: [ 812.004512] [UFW BLOCK] "), FLOW, "deny"),
    (netfilter("2026-03-04T20:29:34+0100 router kernel: DROP_"), FLOW, "deny"),
    (netfilter("2026-03-04T19:29:34,000000+00:00 REJECT "), FLOW, "deny"),
    (netfilter("[Wed Mar  4 19:29:34 2026] ALLOW "), FLOW, "allow"),
    (netfilter("1772652574.000000 router kernel: ALLOW "), FLOW, "allow"),
    (netfilter("Mar  4 19:29:34 block-7 kernel: egress "), FLOW, None),
    (nginx(f"{NAME} {ADDRESS}:443 200"), REQUEST, "allow"),
    (nginx(f"{NAME} [2001:db8::1]:443, {ADDRESS}:443 502"), REQUEST, "allow"),
    (nginx(f"{NAME} - 500"), REQUEST, "deny"),
    (nginx(f"{NAME} 127.0.0.1:9 502"), REQUEST, "deny"),
    (nginx(f"{NAME} 127.0.0.1:8443 200"), REQUEST, "undecided"),
    (nginx(" - 500"), ("", None, None), "deny"),
    (nginx(f"- {ADDRESS}:443 200"), FLOW, "allow"),
    (istio("- - -", "0 UH - -", "BlackHoleCluster"), FLOW, "deny"),
    (istio("- - -", "0 UH - -", "outbound|443||a", name=NAME), NAMED_FLOW, "undecided"),
    (istio("- - -", "0 - - -", "-", name=NAME), NAMED_FLOW, "undecided"),
    (istio("- - -", "0 UF - -", "x", upstream=f"{ADDRESS}:443", name=NAME), NAMED_FLOW, "allow"),
    (istio("- - -", "0 - - rbac_access_denied_matched_policy[none]", "x"), FLOW, "deny"),
    (istio(GET, "502 - direct_response -", "-", NAME), REQUEST, "deny"),
    (istio(GET, "302 - ext_authz_denied -", "x", NAME), REQUEST, "deny"),
    (istio(GET, "403 - via_upstream -", "x", NAME, f"{ADDRESS}:80"), REQUEST, "allow"),
]


@pytest.mark.parametrize("wrap", WRAPPINGS.values(), ids=WRAPPINGS)
def test_each_filters_line_is_read(wrap):
    for line, destination, decision in LINES:
        (one,) = records(wrap(line))
        read = (one.host, one.address, one.port), one.decision, one.time, one.client
        assert read == (destination, decision, MOMENT, CLIENT), line


@pytest.mark.parametrize("line", [hubble("FORWARDED", is_reply=True), hubble("TRACED")])
def test_hubbles_other_events_are_known_and_tell_of_no_request(line):
    assert LogReader().read(line.encode()) == []


def test_who_why_and_how_severe():
    dropped, rated, unrated = records(
        hubble("DROPPED", drop_reason_desc="POLICY_DENIED"),
        netfilter("[ 812.004512] DENY high "),
        aws("blocked"),
    )
    assert (dropped.principal, dropped.reason) == ("agents/one", "POLICY_DENIED")
    assert (rated.severity, rated.time, unrated.severity) == ("high", None, None)


def test_a_field_map_reads_a_table_of_flows_with_and_without_names():
    field_map = FieldMap(host="server_name", address="destination_ip", port="destination_port")
    row = {"destination_ip": ADDRESS, "destination_port": 443, "decision": "blocked"}
    lines = [json.dumps(row | {"server_name": name}) for name in (NAME, "", None)]
    read = records(*lines, field_map=field_map)
    assert [(one.host, one.address, one.port) for one in read] == [NAMED_FLOW, FLOW, FLOW]


def test_the_tag_is_found_among_the_protocols_that_nginx_logs():
    tag = f"sp-{'0' * 20}-c1"
    assert records(json.dumps({"host": "", "tag": f"http/1.1,{tag}"}))[0].tag == tag


@given(st.ip_addresses(), st.integers(1, 65535))
def test_any_address_and_port_come_back_in_one_spelling(address, port):
    long = address.exploded
    lines = hubble("DROPPED", long, port), aws("blocked", long, port), netfilter("", long, port)
    assert {(one.address, one.port) for one in records(*lines)} == {(str(address), port)}


@given(st.sampled_from([line for line, *_ in LINES]), st.data())
def test_a_damaged_line_is_read_or_passed_over(line, data):
    start = data.draw(st.integers(0, len(line)))
    damaged = line[:start].encode() + data.draw(st.binary(max_size=8)) + line[start + 3 :].encode()
    for fields in LogReader().read(damaged) or ():
        assert Line(fields, MOMENT).record().host.isprintable()


_KEYS = "flow event verdict IP l4 TCP source destination dest_ip timestamp alert severity action"


@given(
    st.sampled_from([hubble("DROPPED"), aws("blocked")]),
    st.sampled_from(_KEYS.split()),
    st.sampled_from([None, 1, "", "x", [], [1], {}, {"a": []}]),
)
def test_a_value_of_any_type_is_read_or_passed_over(line, key, value):
    odd = json.loads(line, object_hook=lambda one: one | {key: value} if key in one else one)
    for fields in LogReader().read(json.dumps(odd).encode()) or ():
        assert Line(fields, MOMENT).record().host.isprintable()


def test_an_export_reads_as_the_log_did():
    lines = [hubble("DROPPED"), aws("blocked", alert={"action": "blocked", "severity": 1})]
    floats = [json.dumps(json.loads(line, parse_int=float)) for line in lines]
    assert records(*floats) == records(f"[{lines[0]},\r", f" {lines[1]}]") == records(*lines)
    assert [one.port for one in records(*floats, hubble("DROPPED", port=1.5))] == [443, 443, None]


@pytest.mark.parametrize(("status", "decision"), [(403.0, "deny"), (200.0, "allow")])
def test_a_mapped_status_may_have_a_decimal_point(status, decision):
    line = json.dumps({"host": "a.example", "decision": status})
    assert records(line, field_map=FieldMap(deny=[403]))[0].decision == decision
