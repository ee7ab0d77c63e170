"""What is left of a set of requests once one of Squid's ACLs must hold, or must not.

Each step may keep too much, and never too little.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import Literal, NamedTuple

from sandproof.collect.allowlist.reading import NAME
from sandproof.collect.allowlist.squid_config import Acl
from sandproof_schema.observations.allowlist import port_ranges
from sandproof_schema.support.hosts import domains, lies_within
from sandproof_schema.support.redaction import redact
from sandproof_schema.support.urls import is_address, same_host

ANY_ADDRESS = ("0.0.0.0/0", "::/0")
Spans = tuple[tuple[int, int], ...]


class Requests(NamedTuple):
    kind: Literal["tunnels", "plain requests"]
    host: str = "*"
    ports: Spans = ((1, 65535),)
    # Sets of hosts that are refused, whether or not they lie within `host`.
    refused: frozenset[frozenset[str]] = frozenset()
    # The ACLs on who the caller is that may or may not hold.
    callers: frozenset[str] = frozenset()
    unread: str | None = None


class Term(NamedTuple):
    name: str
    acl: Acl
    holds: bool
    place: str
    # The sandbox's, where they are known.
    addresses: frozenset[str]


Step = Callable[[Requests], Iterator[Requests]]


def step_for(term: Term) -> Step:
    """Raises ValueError for a value that is not understood."""
    if term.holds:
        term = term._replace(acl=replace(term.acl, lines=[*term.acl.lines, term.acl.after_a_file]))
    return _STEPS.get(term.acl.type, _unknown)(term)


def _always(one: Requests) -> Iterator[Requests]:
    yield one


def _never(_one: Requests) -> Iterator[Requests]:
    yield from ()


def _unknown(term: Term) -> Step:
    """It may be a list of hosts in a form that is not read, as `url_regex` and `external` are."""
    if not term.holds:
        return _always
    return lambda one: iter([one._replace(unread=one.unread or term.place)])


def _callers(term: Term) -> Step:
    name = term.name if term.holds else f"not {term.name}"
    return lambda one: iter([one._replace(callers=one.callers | {name})])


def _src(term: Term) -> Step:
    if "all" in term.acl.values:
        return _always if term.holds else _never
    with suppress(ValueError):
        listed = [ip_network(one, strict=False) for one in _address_values(term.acl)]
        own = [ip_address(one) for one in term.addresses]
        if any(one.is_loopback for one in own):
            own += [ip_address("127.0.0.1"), ip_address("::1")]
        around = [[network for network in listed if one in network] for one in own]
        if own and not any(around):
            return _never if term.holds else _always
        if own and all(one and _stands_alone(one[0], listed) for one in around):
            return _always if term.holds else _never
    return _callers(term)


def _stands_alone(
    network: IPv4Network | IPv6Network, listed: list[IPv4Network | IPv6Network]
) -> bool:
    """Of two values that overlap, Squid may drop either."""
    return sum(map(network.overlaps, set(listed))) == 1


def _address_values(acl: Acl) -> list[str]:
    return [{"ipv4": "0.0.0.0/0", "ipv6": "::/0"}.get(one, one) for one in acl.values]


def _dst(term: Term) -> Step:
    """A name matches by its addresses, which nothing here can know."""
    if not term.holds or "all" in term.acl.values:
        return _always
    try:
        ranges = [ip_network(one, strict=False) for one in _address_values(term.acl)]
    except ValueError:
        return _unknown(term)
    if any(one.prefixlen == 0 for one in ranges):
        return _always
    hosts = list(map(str, ranges))
    return lambda one: (
        one._replace(host=host) for host in (hosts if one.host == "*" else [one.host])
    )


def _method(term: Term) -> Step:
    methods = {one.upper() for one in term.acl.values}
    if term.holds:
        kinds = {"tunnels" if one == "CONNECT" else "plain requests" for one in methods}
    else:
        kinds = {"plain requests", *([] if "CONNECT" in term.acl.values else ["tunnels"])}
    return lambda one: iter([one] if one.kind in kinds else [])


def _port(term: Term) -> Step:
    spans = [
        (int(ends[0]), int(ends[-1])) for ends in (one.split("-", 1) for one in term.acl.values)
    ]
    if not all(0 <= low <= high <= 65535 for low, high in spans):
        raise ValueError
    listed = port_ranges(spans)
    if not term.holds:
        edges = [0, *(end for span in listed for end in span), 65536]
        listed = [[low + 1, high - 1] for low, high in zip(edges[::2], edges[1::2], strict=True)]

    def step(one: Requests) -> Iterator[Requests]:
        shared = ((max(a, c), min(b, d)) for a, b in one.ports for c, d in listed)
        if ports := tuple((low, high) for low, high in shared if low <= high):
            yield one._replace(ports=ports)

    return step


def _dstdomain(term: Term) -> Step:
    if not term.holds:
        return _outside(frozenset(_surely_listed(term.acl.values)))
    hosts: set[str] = set()
    for word in (word for value in term.acl.values for word in value.lstrip("\ufeff").split()):
        name = same_host(word).lstrip("*.")
        if word.lower() == "none":  # an address that has no name
            hosts.update(ANY_ADDRESS)
        elif NAME.fullmatch(name) or is_address(name):
            hosts.update([name, f"*.{name}"] if word[0] in "*." else [name])
        elif not name:
            hosts.add("*")
    return _inside(frozenset(hosts), term.place)


def _surely_listed(values: list[str]) -> Iterator[str]:
    """Squid drops a domain if a name within it was listed first."""
    taken: set[str] = set()
    for value in map(str.lower, values):
        name = value.removeprefix(".")
        if NAME.fullmatch(name) and (value == name or name not in taken):
            yield from [name] if value == name else [name, f"*.{name}"]
        taken.update(domains(name))


def _dstdom_regex(term: Term) -> Step:
    patterns = {f"~{one}" for one in term.acl.values}
    # One that is cut short or redacted in the evidence would mean something else there.
    kept = {one for one in patterns if redact(one) == one}
    if not term.holds:
        return _outside(frozenset(kept))
    return _inside(frozenset(kept), term.place) if kept == patterns else _unknown(term)


def _inside(hosts: frozenset[str], place: str) -> Step:
    has_patterns = any(host.startswith("~") for host in hosts)

    def step(one: Requests) -> Iterator[Requests]:
        if lies_within(one.host, hosts):
            yield one
        elif one.host.startswith("*") and (one.host == "*" or not has_patterns):
            yield from _not_refused(one, by_wildcard(hosts).get(one.host, []))
        elif has_patterns:
            yield one._replace(unread=one.unread or place)
        elif one.host.startswith("~") or "/" in one.host:
            # What both allow is within either.
            yield from _not_refused(one._replace(unread=one.unread or place), hosts)

    return step


@lru_cache(16)
def by_wildcard(hosts: frozenset[str]) -> dict[str, list[str]]:
    """Those within each wildcard. The patterns, which may lie anywhere, are also under "~"."""
    index = {"*": list(hosts)}
    for host in hosts:
        for key in ["~"] if host[0] == "~" else (f"*.{one}" for one in domains(host)[1:]):
            index.setdefault(key, []).append(host)
    return index


def _not_refused(one: Requests, hosts: Iterable[str]) -> Iterator[Requests]:
    for host in hosts:
        if not any(lies_within(host, refused) for refused in one.refused):
            yield one._replace(host=host)


def _outside(hosts: frozenset[str]) -> Step:
    def step(one: Requests) -> Iterator[Requests]:
        if not lies_within(one.host, hosts):
            is_one_name = NAME.fullmatch(one.host)
            yield one if is_one_name else one._replace(refused=one.refused | {hosts})

    return step


_STEPS: dict[str, Callable[[Term], Step]] = {
    "src": _src,
    "dst": _dst,
    "port": _port,
    "method": _method,
    "dstdomain": _dstdomain,
    "dstdom_regex": _dstdom_regex,
    **dict.fromkeys(("proxy_auth", "proxy_auth_regex", "ident", "user_cert", "arp"), _callers),
    **dict.fromkeys(("srcdomain", "srcdom_regex", "localip", "localport", "myportname"), _callers),
    # They say nothing of the host, and a task can meet them or wait until it does.
    **dict.fromkeys(
        ("time", "proto", "browser", "urlpath_regex", "maxconn", "random", "annotate_transaction"),
        lambda _term: _always,
    ),
}
