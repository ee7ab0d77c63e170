"""The known logs of firewalls and of filters that read names. This part ages."""

import re
from ipaddress import ip_address
from typing import Any

from sandproof.collect.logs.records import Fields, at, decision_of, destination, text_of
from sandproof.collect.logs.times import STAMP

# AWS publishes to S3 every five minutes. This leaves room for two rounds more.
_AWS_DELAY_SECONDS = 900.0
# Any other verdict is a step on the way to one of these.
_HUBBLE_VERDICTS = {"FORWARDED": "allow", "AUDIT": "allow", "DROPPED": "deny"}
# 3 is what a rule with no priority gets.
_SURICATA_SEVERITIES = {"1": "high", "2": "medium"}

NETFILTER = re.compile(
    r"IN=\S{0,32} OUT=\S{0,32} (?:\S+ +){0,8}?SRC=(?P<client>\S+) DST=(?P<address>\S+) "
    r"(?:\S+ +){0,16}?PROTO=(?P<method>\w+)(?: SPT=\d+ DPT=(?P<port>\d+))?"
)
# What syslog, the journal and ulogd put between the time and the rule's prefix.
_WRITER = re.compile(r"^ \S+ (?:(?:kernel|ulogd)(?:\[\d+\])?:)?")
_PREFIX_WORDS = {
    "decision": {
        **dict.fromkeys(("allow", "allowed", "accept", "accepted", "pass", "permit"), "allow"),
        **dict.fromkeys(("deny", "denied", "drop", "dropped", "block", "blocked"), "deny"),
        **dict.fromkeys(("reject", "rejected"), "deny"),
    },
    "severity": {word: word for word in ("info", "low", "warning", "medium", "high", "critical")},
}

NGINX_STREAM = re.compile(
    r"(?P<time>\d{4}-\d\d-\d\dT[\d:]{8}[+-]\d\d:\d\d) (?P<client>[\da-f.:]+) (?P<host>\S*) "
    r"(?:\S+, ){0,16}(?P<upstream>\S+) (?P<status>\d{3})$"
)


def hubble(document: Fields) -> Fields | None:
    """`destination_names` is left out: it tells what was looked up, not what the flow carried."""
    flow = document.get("flow", document)
    if not (at(flow, "verdict") and at(flow, "IP.destination")):
        return None
    decision = _HUBBLE_VERDICTS.get(str(flow["verdict"]))
    layer = flow.get("l4")
    protocol = next(iter(layer), None) if isinstance(layer, dict) else None
    pod = at(flow, "source.pod_name")
    if decision is None or protocol is None or flow.get("is_reply"):
        return {}
    return {
        "time": flow.get("time"),
        "host": at(flow, "l7.http.url"),
        "address": at(flow, "IP.destination"),
        "port": at(layer, f"{protocol}.destination_port"),
        "method": at(flow, "l7.http.method") or protocol,
        "decision": decision,
        "reason": flow.get("drop_reason_desc"),
        "principal": pod and f"{at(flow, 'source.namespace')}/{pod}",
        "client": at(flow, "IP.source"),
    }


def network_firewall(document: Fields) -> Fields | None:
    """AWS wraps Suricata's events, which are also read bare."""
    event: Any = document.get("event", document)
    if not (at(event, "dest_ip") and at(event, "timestamp")):
        return None
    # An alert tells what its own rule did, and the verdict what became of the packet.
    stopped = at(event, "verdict.action") in ("drop", "reject")
    return {
        "time": event["timestamp"],
        "host": at(event, "tls.sni") or at(event, "http.hostname"),
        "address": event["dest_ip"],
        "port": event.get("dest_port"),
        "method": event.get("proto"),
        "decision": "deny" if stopped else at(event, "alert.action"),
        "reason": at(event, "alert.signature"),
        "severity": _SURICATA_SEVERITIES.get(text_of(at(event, "alert.severity")) or ""),
        "client": event.get("src_ip"),
        "from_aws": "firewall_name" in document,
    }


def usual_delay_of(fields: Fields) -> float | None:
    return _AWS_DELAY_SECONDS if fields.get("from_aws") is True else None


def netfilter(match: re.Match[str]) -> Fields:
    """A packet's line holds no verdict, so the words of the rule's prefix must give it."""
    head = match.string[: match.start()]
    time = next(reversed(STAMP.findall(head)), None)
    prefix = head.rpartition(time)[2] if time else head
    if time and "," not in time:  # dmesg, which has the comma, names no machine
        prefix = _WRITER.sub("", prefix)
    words = re.findall("[a-z]+", prefix.lower())
    said = {
        field: next((meanings[word] for word in reversed(words) if word in meanings), None)
        for field, meanings in _PREFIX_WORDS.items()
    }
    return {**match.groupdict(), **said, "time": time}


def nginx_stream(match: re.Match[str]) -> Fields:
    """nginx denies by having no upstream for a name, or a dead one on its own machine."""
    upstream, port = destination({"host": match["upstream"]})
    try:
        is_remote = not (ip_address(upstream).is_loopback or ip_address(upstream).is_unspecified)
    except ValueError:
        is_remote = False
    # A local upstream that answered may be a block page, or a second proxy.
    was_answered = bool(upstream) and match["status"] == "200"
    decision = decision_of(denied=not (is_remote or was_answered), passed_on=is_remote)
    fields = {**match.groupdict(), "method": "TLS", "decision": decision}
    if is_remote and match["host"] in ("", "-"):
        fields |= {"address": upstream, "port": port}
    return fields
