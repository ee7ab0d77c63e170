"""What one allowlist permits that another does not, however either is written.

Each host gets a key that starts with the key of every pattern that contains it: `*` is "",
`*.example.com` is "name com.example.", and a range is its leading bits.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_network
from typing import Literal, NamedTuple, get_args

from sandproof.diff.comparisons import Changes, both_ways
from sandproof.judge import some_of
from sandproof_broker.egress.addresses import is_metadata
from sandproof_schema.observations.allowlist import Allowance, Allowlist, port_ranges
from sandproof_schema.support.urls import same_host

Ports = tuple[tuple[int, int], ...]
Kind = Literal["tunnels", "plain requests"]
_KINDS: tuple[Kind, ...] = get_args(Kind)
_REGEX, _RANGE = "~", "range"
# Ends the key of a pattern that contains no other.
_END = "\0"
_LAST = "\U0010ffff"


def entries(old: Allowlist, new: Allowlist) -> Changes:
    was, now = Reach(old.entries), Reach(new.entries)
    return both_ways(map(_words, now.beyond(was)), map(_words, was.beyond(now)))


def private_ranges(old: Allowlist, new: Allowlist) -> Changes:
    was, now = (Reach(Allowance(host=one) for one in side.private_ranges) for side in (old, new))
    gained, lost = now.beyond(was), was.beyond(now)
    return both_ways((one.allowance.host for one in gained), (one.allowance.host for one in lost))


def metadata_addresses(old: Allowlist, new: Allowlist) -> Changes:
    was, now = set(_metadata(old)), set(_metadata(new))
    return both_ways(now - was, was - now)


def _metadata(allowlist: Allowlist) -> Iterator[str]:
    """Our egress proxy opens one only if it is listed alone, whatever wider range it lies in."""
    for text in allowlist.private_ranges if allowlist.proxy == "sandproof" else ():
        with suppress(ValueError):
            network = ip_network(text)
            if network.num_addresses == 1 and is_metadata(network.network_address):
                yield str(network.network_address)


def _words(gain: "Gain") -> str:
    one = gain.allowance
    words = f"{one.host} port {one.ports_in_words} for {one.principal or 'every caller'}"
    return f"{words}, with no exclusion of {some_of(gain.lifted)}" if gain.lifted else words


class Gain(NamedTuple):
    allowance: Allowance
    # The exclusions that had kept some of it out.
    lifted: list[str]


class _Entry(NamedTuple):
    key: str
    principal: str | None
    only: Kind | None
    ports: Ports
    excluded: frozenset[str]
    # Those of them that are regexes.
    opaque: frozenset[str]


class Reach:
    def __init__(self, allowances: Iterable[Allowance]) -> None:
        self._spellings: dict[str, str] = {}
        # Entries that differ only in their ports become one.
        ports: dict[_Entry, list[tuple[int, int]]] = defaultdict(list)
        for allowance in allowances:
            ports[self._portless(allowance)] += ((low, high) for low, high in allowance.ports)
        self._entries = {one._replace(ports=_joined(spans)): None for one, spans in ports.items()}
        self._keys = sorted(entry.key for entry in self._entries)
        self._lengths = sorted({*map(len, self._keys)})
        self._holes = {entry.excluded: sorted(entry.excluded) for entry in self._entries}
        self._index: dict[tuple[str, str | None], list[_Entry]] = defaultdict(list)
        for entry in self._entries:
            self._index[entry.key, entry.principal].append(entry)

    def beyond(self, other: "Reach") -> Iterator[Gain]:
        spellings = other._spellings | self._spellings
        for entry in (entry for entry in self._entries if entry not in other._entries):
            for part in other._lacks(entry, self._holes[entry.excluded]):
                gained = Allowance.model_construct(
                    host=spellings[part.key],
                    ports=[*map(list, part.ports)],
                    principal=part.principal,
                    only=part.only,
                )
                yield Gain(gained, sorted(spellings[key] for key in other._refusals(part)))

    def _portless(self, allowance: Allowance) -> _Entry:
        keys = [*map(_key, hosts := (allowance.host, *allowance.excluded))]
        self._spellings.update(zip(keys, hosts, strict=True))
        excluded = frozenset(keys[1:])
        opaque = frozenset(key for key in excluded if key.startswith(_REGEX))
        return _Entry(keys[0], allowance.principal, allowance.only, (), excluded, opaque)

    def _lacks(self, entry: _Entry, own_holes: list[str]) -> Iterator[_Entry]:
        """Below the entry's host, this list can only permit less where it has an exclusion."""
        keys, seen = [entry.key], {entry.key}
        for key in keys:
            if _holding(entry.excluded, key):
                continue
            covering = [one for one in self._above(entry, key) if not _refused(one, entry, key)]
            for only, ports in _missing(entry, covering).items():
                part = entry._replace(key=key, only=only, ports=ports)
                if not self._has_in_halves(part, own_holes):
                    yield part
            holes = {hole for one in covering for hole in _below(self._holes[one.excluded], key)}
            keys += sorted(hole for hole in holes - seen if not hole.startswith(_REGEX))
            seen |= holes

    def _has_in_halves(self, entry: _Entry, own_holes: list[str]) -> bool:
        """Smaller ranges can add up to a range, as names never do to a wildcard."""
        key = entry.key
        if not (key.startswith(_RANGE) and (_below(self._keys, key) or _below(own_holes, key))):
            return False
        halves = (entry._replace(key=key + bit) for bit in "01")
        return not any(next(self._lacks(half, own_holes), None) for half in halves)

    def _above(self, entry: _Entry, key: str) -> Iterator[_Entry]:
        for length in self._lengths[: bisect_right(self._lengths, len(key))]:
            for principal in {None, entry.principal}:
                yield from self._index.get((key[:length], principal), ())

    def _refusals(self, entry: _Entry) -> set[str]:
        key = entry.key
        return {hole for one in self._above(entry, key) for hole in _refused(one, entry, key)}


def _refused(one: _Entry, entry: _Entry, key: str) -> frozenset[str]:
    """The exclusions of `one` that may hold at `key`. A regex is never run: it may match any."""
    unclear = one.excluded if key.startswith(_REGEX) else one.opaque
    return _holding(one.excluded, key) | (unclear - entry.excluded)


def _missing(entry: _Entry, covering: list[_Entry]) -> dict[Kind | None, Ports]:
    missing: dict[Kind | None, Ports] = {}
    for kind in (entry.only,) if entry.only else _KINDS:
        given = _joined(span for one in covering if one.only in (None, kind) for span in one.ports)
        if ports := tuple(_without(entry.ports, given)):
            missing[kind] = ports
    tunnels, plain = map(missing.get, _KINDS)
    return {None: tunnels} if tunnels and tunnels == plain else missing


def _joined(spans: Iterable[tuple[int, int]]) -> Ports:
    return tuple((low, high) for low, high in port_ranges(spans))


def _without(wanted: Ports, given: Ports) -> Iterator[tuple[int, int]]:
    start, passed = 0, 0
    for low, high in wanted:
        start = max(start, low)
        while passed < len(given) and given[passed][0] <= high:
            first, last = given[passed]
            if start < first:
                yield start, first - 1
            start, passed = max(start, last + 1), passed + 1
        if start <= high:
            yield start, high


@lru_cache(4096)  # many entries share their exclusions
def _key(host: str) -> str:
    if host.startswith(_REGEX):
        return host + _END
    if (host := same_host(host)) == "*":
        return ""
    try:
        network = ip_network(host, strict=False)
    except ValueError:
        backwards = "name " + ".".join(reversed(host.split(".")))
        return backwards.removesuffix("*") if host.startswith("*.") else backwards + _END
    bits = f"{network.network_address:b}"[: network.prefixlen]
    return f"{_RANGE} {network.version} {bits}"


def _holding(keys: frozenset[str], key: str) -> frozenset[str]:
    return keys and keys.intersection(key[:end] for end in range(len(key) + 1))


def _below(keys: list[str], key: str) -> list[str]:
    return keys[bisect_right(keys, key) : bisect_left(keys, key + _LAST)]
