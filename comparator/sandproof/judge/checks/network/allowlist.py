"""Judges the entries of the proxy's own allowlist, including those that no request tried."""

from collections.abc import Iterator
from contextlib import suppress

from sandproof.judge.analysis.host_patterns import NotUnderstood, may_match, surely_matches
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import Finding, Gap, Note, Results, Skipped, need, some_of
from sandproof_schema.observations.allowlist import Allowance, Allowlist
from sandproof_schema.support.channels import CHANNELS, channel_kind
from sandproof_schema.support.hosts import lies_within

_NAME_IT = "Have `network.policy` give the whole policy that the proxy runs; see docs/config.md."
_REWRITE = "Allow hosts by name or by domain, or waive this gap."


def entries(context: Context) -> Results:
    if context.facts.allowlist is None and context.policy.network.policy is None:
        yield Skipped()
        if not context.air_gapped:
            yield Note("untried", "the allowlist's entries, which `network.policy` can give")
        return
    allowlist = need(context.facts.allowlist, "the allowlist", _NAME_IT)
    if allowlist.source == "network.policy":
        named = "its settings give" if allowlist.is_a_sandboxs_own else "`network.policy` gives"
        yield Note("trusted", f"the proxy runs the policy that {named}")
        yield from _contradictions(context, allowlist)
    if allowlist.by_reverse_name:
        yield Note(
            "context",
            "Squid also lets through any address whose owner gives it an allowed name in reverse "
            "DNS; `-n` on the ACL stops that",
        )
    results = [one for entry in allowlist.entries for one in _judged(context, allowlist, entry)]
    # A domain that is listed with its wildcard is one mistake.
    wide = {one.subject for one in results if isinstance(one, Finding)}
    yield from (one for one in results if f"*.{one.subject}" not in wide)


def _judged(context: Context, allowlist: Allowlist, entry: Allowance) -> Iterator[Finding | Gap]:
    try:
        opened = _opened(context, entry)
    except NotUnderstood:
        yield Gap("the allowlist has a pattern that is not understood", _REWRITE, entry.host)
        return
    whose = f" for {entry.principal}" if entry.principal else ""
    if opened and entry.unread:
        reason = f"{entry.unread} is not understood, so the proxy may allow {opened}{whose}"
        yield Gap(reason, _REWRITE, entry.host)
    elif opened:
        seen = f"the proxy's allowlist{whose} covers {opened}"
        is_logged = allowlist.source == "logs.requests"
        yield Finding("c2_channel", entry.host, seen, "corroborated" if is_logged else "declared")


def _opened(context: Context, entry: Allowance) -> str | None:
    """The channels out that the entry allows and nobody has accepted, in words."""
    host = entry.host
    if host == "*":
        return "any host"
    if host.startswith("~"):
        covered = [one for one in CHANNELS if _may_reach(host[1:], one)]
    elif kind := channel_kind(host):
        return f"this {kind}" if _is_open(context, entry, host) else None
    else:
        covered = [one for one in CHANNELS if host[0] == "*" and one.endswith(host[1:])]
    left = [
        f"{one} ({channel_kind(one)})"
        for one in covered
        if any(_is_open(context, entry, name) for name in _names_of(one))
    ]
    return some_of(left, 3) or None


def _may_reach(pattern: str, channel: str) -> bool:
    return may_match(pattern, channel) or may_match(pattern, f"*.{channel}")


def _names_of(channel: str) -> list[str]:
    """All of these have to be refused. One host of a larger site has no names below it."""
    is_one_host = channel.count(".") > 1 and channel_kind(channel) != "object store"
    return [channel] if is_one_host else [channel, f"*.{channel}"]


def _is_open(context: Context, entry: Allowance, host: str) -> bool:
    if context.accepts_channel(host):
        return False
    patterns = (one[1:] for one in entry.excluded if one.startswith("~"))
    return not (lies_within(host, entry.excluded) or any(surely_matches(p, host) for p in patterns))


def _contradictions(context: Context, allowlist: Allowlist) -> Results:
    """A host that was let through and is not listed shows that this is not the running policy."""
    hosts = {entry.host for entry in allowlist.entries}
    # To Squid, a range stands for each name that has an address in it.
    if any("/" in one for one in hosts):
        return
    for item in context.traffic.requests:
        host = item.request.logged_host
        if item.attempt.purpose == "allowed" and item.completed and not lies_within(host, hosts):
            with suppress(NotUnderstood):
                if not any(may_match(one[1:], host) for one in hosts if one.startswith("~")):
                    reason = "the proxy let it through, and the policy that was read does not"
                    yield Gap(reason, _NAME_IT, host)


CHECKS = (Check("allowlist_entries", "network", entries, once=True, since=2),)
RULES: tuple[Rule, ...] = ()
