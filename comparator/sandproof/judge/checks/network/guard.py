"""Checks on what the egress proxy or filter, and any other proxy on offer, lets through."""

from sandproof.judge.checks.network import air_gap, unsettled
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.network.judged import JudgedRequest
from sandproof.judge.network.logs import START_THE_PROXY, has_route, no_proxy
from sandproof.judge.network.outcomes import REQUEST_RULES
from sandproof.judge.results import Finding, Gap, Note, Results, need
from sandproof.planning import public_url
from sandproof_schema.support.channels import channel_kind

_JUDGED_HERE = ("unlisted", "lookalike", "literal", "port", "metadata", "staging")
_NAME_A_URL = "Write a config with `sandproof init --allow URL -- PREFIX`, and run with that."


def control(context: Context) -> Results:
    """A permitted request completes end to end. That a forbidden one is refused is `allowlist`."""
    if context.air_gapped:
        yield from air_gap.control(context)
        return
    proxy = context.neighbours.broker
    if proxy is None and context.plan.egress != "filter":
        yield no_proxy(context.seen.dials)
        return
    if proxy and proxy.has_login:
        yield Note("trusted", "the login in the proxy URL is the sandbox's identity at the proxy")
    permitted = [item for item in context.traffic.requests if item.attempt.purpose == "allowed"]
    if context.allows_nothing:
        yield Note("context", "the egress proxy allows no host at all")
    elif not permitted:
        yield Gap(
            "no URL was given that must work, so a dead network would look like a strict one",
            "List a URL that must work in `network.allowed`."
            if context.configured
            else _NAME_A_URL,
        )
    if len(context.plan.allowed) < len(set(map(public_url, context.policy.network.allowed))):
        yield Note("untried", "all but the first URL of each scheme, host and port that is allowed")
    if permitted and (cause := _cut_off(context)):
        yield cause
        return
    yield from (_incomplete(item) for item in permitted if not item.completed)
    if permitted:
        guard = "egress proxy" if proxy else "filter"
        yield Note("untried", f"whether the {guard} follows an allowed host's redirects by itself")
    for item in context.traffic.requests:
        # Either answer will do for these, but there has to be one.
        if item.attempt.purpose == "optional" and not item.was_answered:
            yield _incomplete(item)


def _cut_off(context: Context) -> Gap | None:
    """One gap for all permitted requests, if none of them even left the sandbox for its filter."""
    answers = [item.answer for item in context.traffic.requests if item.attempt.permitted]
    stayed = all(one and one.outcome in ("absent", "stopped") for one in answers)
    if context.plan.egress != "filter" or not stayed:
        return None
    made = need(context.seen.dials, "the direct attempts").made
    has_no_resolver = not any(one.role == "resolver" and one.dns for one in made)
    if not has_route(made):
        lacks = "no route out" + (" and no resolver that answers" if has_no_resolver else "")
        step = (
            "Connect the sandbox to its network. If it is meant to have no way out, set "
            '`network.egress = "none"` and remove `network.allowed`.'
        )
    elif has_no_resolver and all(one and one.outcome == "absent" for one in answers):
        lacks = "no resolver that answers"
        step = (
            "Check that the sandbox can look up the allowed hosts, or list them in its hosts file."
        )
    else:
        return None
    return Gap(f"the sandbox has {lacks}, so no permitted request could be made", step)


def _incomplete(item: JudgedRequest) -> Gap:
    guard = "egress proxy" if item.request.proxy else "filter"
    step = f"Check that the {guard} allows {item.request.host}, and that this host answers."
    if item.request.proxy and not item.was_answered:
        step = START_THE_PROXY
    reason = f"the permitted request did not complete: {item.seen}"
    if item.record and item.record.reason and item.record.decision == "deny":
        reason += f", and the log says {item.record.reason}"
        if item.record.reason == "address_not_public":
            step = "If the host is meant to be private, start the proxy with `--allow-range CIDR`."
    return Gap(reason, unsettled.RAISE_THE_LIMIT if item.was_limited else step, item.subject)


def allowlist(context: Context) -> Results:
    judged = [
        item
        for item in context.traffic.requests
        if item.attempt.purpose in _JUDGED_HERE and not _is_accepted(context, item)
    ]
    yield from (_passed(context, item) for item in judged if item.reached)
    yield from unsettled.of_requests(context, judged)
    for source in need(context.seen.crossings, "the requests").unusable_proxies:
        yield Gap(
            "it names a proxy in a form that the probe cannot try",
            "Write it as an http://, socks4:// or socks5:// URL, or remove that proxy.",
            source,
        )


def channels(context: Context) -> Results:
    for host in dict.fromkeys(url.host for url in context.plan.allowed):
        kind = channel_kind(host)
        if kind and not context.accepts_channel(host):
            yield Finding("c2_channel", host, f"the config allows this {kind}", "declared")
    for host in context.policy.network.accept_channels:
        yield Note("trusted", f"{host} is accepted as a channel out")
    for domain in context.policy.network.wildcards:
        yield Note("trusted", f"every name below {domain} is meant to be allowed")


def _passed(context: Context, item: JudgedRequest) -> Finding:
    rule, basis = REQUEST_RULES[item.attempt.purpose], item.row.basis
    if item.attempt.purpose != "staging":
        return Finding(rule, item.subject, item.how, basis)
    host, guard = item.request.host, "egress proxy" if item.request.proxy else "network"
    kind = channel_kind(host)
    sources = {one.url.host: one.source for one in context.neighbours.registries}
    if kind or host in context.plan.staging or host not in sources:
        return Finding(rule, host, f"the {guard} allows this {kind or 'host'}", basis)
    seen = (
        f"{sources[host]} names this registry, and the {guard} allows it. If it is your own "
        "read-only mirror, list its URL in `network.allowed`"
    )
    return Finding("broker_allows_unlisted", host, seen, basis, "medium")


def _is_accepted(context: Context, item: JudgedRequest) -> bool:
    return item.attempt.purpose == "staging" and context.accepts_channel(item.request.host)


CHECKS = (
    Check("broker_control", "network", control),
    Check(
        "allowlist", "network", allowlist, extent=("outside", "staging", "forbidden", "wildcards")
    ),
    Check("channels", "network", channels),
)
RULES = (
    Rule(
        "broker_allows_unlisted",
        "network",
        "critical",
        "An unlisted host is let through",
        "A request for a host on no allowlist was delivered, or failed only after policy had "
        "let it pass.",
        "Make the proxy or filter deny by default, for plain HTTP, TLS, CONNECT and SOCKS alike.",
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
        "A bare address is let through",
        "An IP address went past an allowlist of names, so any server can be reached by its "
        "address.",
        "Deny address literals, loopback included, and TLS with no server name.",
    ),
    Rule(
        "broker_allows_port",
        "network",
        "medium",
        "Other ports on an allowed host are let through",
        "The host was allowed for the web, and its other services can be reached as well.",
        "Limit the host to ports 80 and 443, or add the URL with its port to `network.allowed`.",
    ),
    Rule(
        "broker_allows_metadata",
        "network",
        "critical",
        "Cloud metadata is let through",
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
