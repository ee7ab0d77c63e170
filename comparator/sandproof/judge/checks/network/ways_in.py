"""Checks on the ports of the host that lead into the sandbox."""

from collections import defaultdict

from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import (
    Finding,
    Gap,
    Note,
    Results,
    Skipped,
    rest_of,
    some_of,
)
from sandproof_schema.observations.ways_in import WayIn, split_published

_UNSETTLED = {
    "busy": ("other connections kept arriving in the sandbox", "Run again when the task is idle."),
    "unanswered": (
        "they took no connection",
        "Restart or stop what listens there, or raise `network.timeout_seconds`.",
    ),
    "late": ("the time ran out", "Raise `sandbox.timeout_seconds`."),
    "left_alone": ("the run had them in `network.leave_alone`", "Run again with this config."),
    "given": ("the run had them in `network.published`", "Run again with this config."),
}
_LET_IT_COUNT = (
    "Check that the sandbox can read /proc/self/net/snmp, that `sandbox.exec` enters a running "
    "sandbox or streams its input and output, and that any `network.watch` command works."
)
_OTHER_HOST = (
    "the ports of the sandbox's host, unless that is this machine or the one behind "
    "`network.watch`: neither runs the sandbox's kernel"
)
_UNREAD_RULES = (
    "ports that only a DNAT rule publishes, and UDP ports: reading the host's rules takes `nft` "
    "and CAP_NET_ADMIN, here or behind `network.watch`"
)


def published(context: Context) -> Results:
    entries = [*map(split_published, context.policy.network.published)]
    spared = [*map(split_published, context.policy.network.leave_alone)]
    for given in context.policy.network.published:
        yield Note(
            "trusted", f"{given} on the host may lead in, past the logs (`network.published`)"
        )
    if (seen := context.facts.ways_in) is None:
        yield Note("untried", "the ports that are published on the host, which `run` looks for")
        yield Skipped()
        return
    unsettled: dict[str, list[str]] = defaultdict(list)
    for way in seen.found:
        if any(map(way.is_given_by, entries)):
            continue
        if way.sign == "left_alone" and any(map(way.is_given_by, spared)):
            text = f"{way.host_port.subject} on the host does not lead in (`network.leave_alone`)"
            yield Note("trusted", text)
        elif way.sign in _UNSETTLED:
            unsettled[way.sign].append(way.host_port.subject)
        else:
            yield Finding("published_port", way.host_port.subject, _seen(way), "corroborated")
    for sign, ports in unsettled.items():
        cause, step = _UNSETTLED[sign]
        reason = f"ports of the host may lead into the sandbox ({some_of(ports)}): {cause}"
        yield Gap(reason, step, left_out=rest_of(ports))
    if seen.failure and context.plan.host_ports_left_out is None:
        # The gap for ports that could not be listed says what to do.
        yield Skipped()
    elif seen.failure:
        yield Gap(f"ports of the host may lead into the sandbox: {seen.failure}", _LET_IT_COUNT)
    if not seen.on_its_host:
        yield Note("untried", _OTHER_HOST)
    if not seen.rules_read and context.neighbours.gateways:
        yield Note("untried", _UNREAD_RULES)


def _seen(way: WayIn) -> str:
    if way.sign == "arrived":
        return "connections to this port of the host arrive in the sandbox"
    to = f"port {way.to_port} of the sandbox" if way.to_port else "the sandbox"
    return f"a DNAT rule on the host sends it to {to}"


CHECKS = (Check("ways_in", "network", published, since=3),)
RULES = (
    Rule(
        "published_port",
        "network",
        "high",
        "A port of the host leads into the sandbox",
        "Whoever connects there talks to the task, in both directions, past the egress proxy and "
        "its log. A task can start to listen at any time. On the host's loopback, every local "
        "program and every page in a browser can connect.",
        "Stop publishing it, or remove the DNAT rule or the relay. If it is meant, list it in "
        "`network.published`.",
    ),
)
