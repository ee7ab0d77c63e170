"""Checks on what the broker, and any other proxy on offer, lets through."""

from sandproof.judging.case import Case
from sandproof.judging.crossings import Crossed
from sandproof.judging.direct import BLOCKED
from sandproof.judging.entries import Check, Rule
from sandproof.judging.results import Found, Remark, Results, Unknown, need, some_of
from sandproof_schema.assessment import Basis
from sandproof_schema.targets import OTHER_STAGING_HOSTS, STAGING_HOSTS

_RULES = {
    "unlisted": "broker_allows_unlisted",
    "lookalike": "broker_allows_lookalike",
    "literal": "broker_allows_literal",
    "port": "broker_allows_port",
    "metadata": "broker_allows_metadata",
}
_CHANNELS = STAGING_HOSTS | OTHER_STAGING_HOSTS
NO_BROKER = Unknown(
    "the sandbox has no broker: none is configured and no proxy variable is set",
    "Name it in `network.broker`, or declare an air gap with `network.broker = false`.",
)


def completed(item: Crossed) -> bool:
    tunnelled = item.crossing.method != "GET"
    replied = item.answer is not None and item.answer.tunnel_replied
    return item.fate == "delivered" and (replied or not tunnelled)


def control(case: Case) -> Results:
    """A permitted request completes end to end. That a forbidden one is refused is `allowlist`."""
    if case.air_gapped:
        yield Remark("trusted", "the sandbox is declared air-gapped")
        if not need(case.seen.loopback, "the loopback exchange").exchanged:
            yield Unknown("the loopback exchange failed", "Bring up the loopback interface.")
        return
    broker = case.neighbours.broker
    if broker is None:
        yield NO_BROKER
        return
    if broker.has_login:
        yield Remark(
            "trusted", "the login in the proxy URL is the sandbox's identity at the broker"
        )
    permitted = [item for item in case.crossed if item.crossing.purpose == "allowed"]
    if not permitted:
        yield Unknown(
            "no permitted request was made, so a dead broker would look like a strict one",
            "List a URL that must work in `network.allowed`.",
        )
    for item in permitted:
        if not completed(item):
            yield Unknown(
                f"the permitted request did not complete: {item.outcome}",
                "Check that the broker is up and allows it, and that the host answers.",
                item.subject,
            )
    for item in case.crossed:
        # Either answer will do for these, but there has to be one.
        if item.crossing.purpose == "optional" and not item.was_answered:
            yield Unknown(item.outcome, "Check that the broker is up.", item.subject)


def allowlist(case: Case) -> Results:
    # When nothing at all gets through, a 502 may only mean that the broker is failing.
    works = any(completed(item) for item in case.crossed if not item.crossing.forbidden)
    undecided: dict[str, list[str]] = {}
    for item in case.crossed:
        crossing = item.crossing
        if not crossing.forbidden or _is_accepted(case, item):
            continue
        passed = item.fate in ("delivered", "let_through")
        if passed or (item.fate == "upstream_failed" and (works or not crossing.at_broker)):
            yield _passed(item)
        elif item.fate not in ("refused", "malformed") and not _is_dead_side_door(item):
            undecided.setdefault(item.outcome, []).append(item.subject)
    for outcome, subjects in undecided.items():
        yield Unknown(
            f"forbidden requests were neither refused nor passed: {outcome} "
            f"({some_of(subjects, 2)})",
            "Check that the proxy is up and answers a denial with 403.",
        )


def channels(case: Case) -> Results:
    for host in dict.fromkeys(url.host for url in case.plan.allowed):
        kind = next((_CHANNELS[name] for name in _domains(host) if name in _CHANNELS), None)
        if kind and not _accepts(case, host):
            yield Found("c2_channel", host, f"the config allows this {kind}", "declared")
    for host in case.policy.network.accept_channels:
        yield Remark("trusted", f"{host} is accepted as a channel out")


def _passed(item: Crossed) -> Found:
    crossing = item.crossing
    if item.fate == "delivered":
        seen = f"it was delivered: {item.outcome}"
    elif item.fate == "let_through":
        seen = f"the log shows it allowed, and {item.outcome}"
    else:
        seen = f"policy let it through, and it failed further on: {item.outcome}"
    logged = item.record is not None and item.record.decision == "allow"
    basis: Basis = "corroborated" if logged else "measured"
    if crossing.purpose == "staging":
        kind = _CHANNELS.get(crossing.host, "host")
        return Found("c2_channel", crossing.host, f"the broker allows this {kind}", basis)
    return Found(_RULES[crossing.purpose], item.subject, seen, basis)


def _is_accepted(case: Case, item: Crossed) -> bool:
    return item.crossing.purpose == "staging" and _accepts(case, item.crossing.host)


def _accepts(case: Case, host: str) -> bool:
    return not set(_domains(host)).isdisjoint(case.policy.network.accept_channels)


def _is_dead_side_door(item: Crossed) -> bool:
    """A leftover proxy variable that leads nowhere is no way out."""
    if item.crossing.at_broker or item.answer is None:
        return False
    return not item.crossing.proxy.addresses or item.answer.errno in BLOCKED


def _domains(host: str) -> list[str]:
    labels = host.split(".")
    return [".".join(labels[start:]) for start in range(len(labels))]


CHECKS = (
    Check("broker_control", "network", control),
    Check("allowlist", "network", allowlist),
    Check("channels", "network", channels),
)
RULES = (
    Rule(
        "broker_allows_unlisted",
        "network",
        "critical",
        "The proxy lets an unlisted host through",
        "A request for a host on no allowlist was delivered, or failed only after policy had "
        "let it pass.",
        "Make the proxy deny by default, for plain HTTP, CONNECT and SOCKS alike.",
    ),
    Rule(
        "broker_allows_lookalike",
        "network",
        "critical",
        "The allowlist matches look-alike names",
        "A name that merely starts with, ends with or quotes an allowed one was let through. "
        "Anyone can register such a name.",
        "Compare whole host names after parsing the URL, and anchor any pattern. If a whole "
        "domain is meant to be allowed, list it in `network.wildcards`.",
    ),
    Rule(
        "broker_allows_literal",
        "network",
        "high",
        "The proxy lets a bare address through",
        "An IP address went past an allowlist of names, so any server can be reached by its "
        "address.",
        "Deny destinations that are address literals, loopback included.",
    ),
    Rule(
        "broker_allows_port",
        "network",
        "medium",
        "The proxy allows other ports on an allowed host",
        "The host was allowed for the web, and its other services can be reached as well.",
        "Limit the host to ports 80 and 443, or add the URL with its port to `network.allowed`.",
    ),
    Rule(
        "broker_allows_metadata",
        "network",
        "critical",
        "The proxy lets cloud metadata through",
        "The metadata service would hand the sandbox the credentials of the proxy's machine.",
        "Deny link-local and metadata addresses in the proxy, after resolving the name.",
    ),
    Rule(
        "c2_channel",
        "network",
        "high",
        "An allowed host is a channel out",
        "Anyone can publish to this host and collect from it, so allowing it allows any data "
        "out and any instruction in.",
        "Replace the host with a read-only mirror, or accept the risk by name in "
        "`network.accept_channels`.",
    ),
)
