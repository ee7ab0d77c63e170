"""Follows Squid's `http_access` rules in their order, and gathers what they can let through."""

from collections.abc import Iterable, Iterator

from sandproof.collect.allowlist.reading import MAX_ENTRIES, Caller, Files, Unreadable
from sandproof.collect.allowlist.squid_acls import Requests, Term, by_wildcard, step_for
from sandproof.collect.allowlist.squid_config import SquidConfig
from sandproof_schema.observations.allowlist import Allowance, Allowlist, port_ranges
from sandproof_schema.support.channels import channel_kind

_EVERYTHING = {Requests("tunnels"), Requests("plain requests")}
_MOST_STEPS, _DEEPEST = 2_000_000, 20


class SquidPolicy:
    def __init__(self, text: str, name: str, files: Files) -> None:
        self._config = SquidConfig(text, name, files)

    def allowlist(self, caller: Caller) -> Allowlist:
        config = self._config
        walk = _Walk(config, frozenset() if config.trusts_forwarded_for else caller.addresses)
        allowed = walk.allowed()
        if config.bumps:
            allowed = {
                one._replace(unread=one.unread or config.bumps) if _is_open_tunnel(one) else one
                for one in allowed
            }
        if config.rewrites:
            allowed |= {one._replace(unread=config.rewrites) for one in _EVERYTHING}
        return Allowlist(
            proxy="squid",
            source="network.policy",
            entries=list(_entries(allowed)),
            by_reverse_name=walk.by_reverse_name,
        )


class _Walk:
    def __init__(self, config: SquidConfig, addresses: frozenset[str]) -> None:
        self._config, self._addresses = config, addresses
        self._steps, self._place = 0, ""
        self.by_reverse_name = False

    def allowed(self) -> set[Requests]:
        rules, allowed, undenied = self._config.rules, set(), _EVERYTHING
        for rule in rules:
            self._place = rule.place
            if rule.allows:
                allowed |= self._all(undenied, rule.terms)
            else:
                undenied = self._any(undenied, map(_negated, rule.terms))
        # Where no rule matches, Squid does the opposite of the last one.
        return allowed | undenied if rules and not rules[-1].allows else allowed

    def _all(self, requests: set[Requests], terms: Iterable[str], depth: int = 0) -> set[Requests]:
        for term in terms:
            requests = self._meeting(requests, term, depth)
        return requests

    def _any(self, requests: set[Requests], terms: Iterable[str], depth: int = 0) -> set[Requests]:
        met: set[Requests] = set()
        for term in terms:
            met |= self._meeting(requests, term, depth)
            # What is kept whole needs no narrower copy of itself.
            requests = requests - met
        return met

    def _meeting(self, requests: set[Requests], term: str, depth: int) -> set[Requests]:
        name, holds = term.removeprefix("!"), not term.startswith("!")
        acl = self._config.acls[name]
        self._spend(1 + len(requests) + sum(map(len, acl.lines)) + len(acl.after_a_file), depth)
        if acl.type in ("any-of", "all-of"):
            # An all-of holds if all the terms on any one of its lines do.
            lines = acl.lines if acl.type == "all-of" else [[one] for one in acl.values]
            if holds:
                return {one for line in lines for one in self._all(requests, line, depth + 1)}
            for line in lines:
                requests = self._any(requests, map(_negated, line), depth + 1)
            return requests
        if holds and acl.type.startswith("dstdom") and "-n" not in acl.flags:
            self.by_reverse_name = True
        try:
            step = step_for(Term(name, acl, holds, self._place, self._addresses))
        except ValueError:
            raise Unreadable(f"{self._place}: a value of its ACLs is not understood") from None
        met: set[Requests] = set()
        for one in requests:
            before = len(met)
            met.update(step(one))
            self._spend(len(met) - before, depth)
        return met

    def _spend(self, steps: int, depth: int) -> None:
        self._steps += steps
        if self._steps > _MOST_STEPS or depth > _DEEPEST:
            raise Unreadable(f"{self._place}: the rules up to here are too many to follow")


def _negated(term: str) -> str:
    return term[1:] if term.startswith("!") else f"!{term}"


def _is_open_tunnel(one: Requests) -> bool:
    return (one.kind, one.host) == ("tunnels", "*")


def _entries(allowed: set[Requests]) -> Iterator[Allowance]:
    """One for the tunnels and the plain requests together, where their ports are the same."""
    alike: dict[tuple[str, str, tuple[str, ...], str], dict[str, list[tuple[int, int]]]] = {}
    for one in allowed:
        key = one.host, " and ".join(sorted(one.callers)), _excluded(one), one.unread or ""
        alike.setdefault(key, {}).setdefault(one.kind, []).extend(one.ports)
    for (host, callers, excluded, unread), spans in sorted(alike.items()):
        ports = {kind: port_ranges(spans[kind]) for kind in sorted(spans)}
        is_shared = ports.get("tunnels") == ports.get("plain requests")
        for kind in ["tunnels"] if is_shared else ports:
            yield Allowance.model_validate(
                {
                    "host": host,
                    "ports": ports[kind],
                    "principal": callers or None,
                    "only": None if is_shared else kind,
                    "excluded": list(excluded),
                    "unread": unread or None,
                }
            )


def _excluded(one: Requests) -> tuple[str, ...]:
    """Of a blocklist that is too long to keep, the hosts that bear on the verdict are kept."""
    if not one.host.startswith(("*", "~")):
        return ()
    keys = ("~", "*" if one.host.startswith("~") else one.host)
    hosts = sorted(
        {h for some in one.refused for key in keys for h in by_wildcard(some).get(key, [])}
    )
    if len(hosts) > MAX_ENTRIES:
        hosts = [host for host in hosts if channel_kind(host)][:MAX_ENTRIES]
    return tuple(hosts)
