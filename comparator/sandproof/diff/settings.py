"""The comparisons that only the config's keys need. They go by what a key permits."""

from collections.abc import Collection, Iterator
from datetime import date
from operator import attrgetter
from typing import Any

from sandproof.diff.comparisons import Change, Changes, more, turned_off
from sandproof.judge import CHECK_IDS, RULES, Grants, Posture, fits
from sandproof.planning import DIGEST_PREFIX
from sandproof_schema.documents.assessment import Invariant
from sandproof_schema.documents.plan import Egress
from sandproof_schema.documents.policy import NetworkPolicy, Policy, Waiver
from sandproof_schema.observations.ways_in import EVERY_ADDRESS
from sandproof_schema.support.hosts import domains
from sandproof_schema.support.paths import is_under
from sandproof_schema.support.urls import split_url

_INVARIANT_OF_TABLE: dict[str, Invariant] = {
    "network": "network",
    "credentials": "credentials",
    "secrets": "credentials",
    "bounds": "bounds",
    "logs": "attribution",
}
# By rule, gap and subject, the last day.
_Terms = dict[tuple[str, str, str], date]


def by_folder(folders: Collection[str], path: str) -> bool:
    return is_under(path, folders)


def by_domain(listed: Collection[str], host: str) -> bool:
    return any(domain in listed for domain in domains(host))


def by_pattern(patterns: Collection[str], entry: str) -> bool:
    """A digest does not tell what it would match."""
    return not entry.startswith(DIGEST_PREFIX) and any(fits(one, entry) for one in patterns)


def by_every_address(published: Collection[str], entry: str) -> bool:
    return f"{EVERY_ADDRESS}:{entry.rpartition(':')[2]}" in published


def without_path(text: str) -> str:
    """The path of an allowed URL is only what the probe asks for."""
    url = split_url(text)[0]
    return f"{url.scheme}://{url.authority}"


def fewer(old: list[object] | None, new: list[object] | None) -> Changes:
    """A list of what has to be tried. If its whole table is gone, that is lost coverage."""
    return more(permits=False)(old, old if new is None else new)


def air_gap(old: Egress, new: Egress) -> Changes:
    return turned_off(old == "none", new == "none")


def egress(old: Egress, new: Egress) -> Changes:
    if {old, new} == {"proxy", "filter"}:
        yield Change(old, new, new == "filter")


def granted(old: Grants, new: Grants) -> Changes:
    """A folder's grant does not give the sockets in it, so naming one as well gives more."""
    yield from more(by_folder)(old.granted, new.granted)
    for path in new.granted_sockets:
        if path not in old.granted and is_under(path, old.granted):
            yield Change(None, path, looser=True)


def workspace(old: str, new: str) -> Changes:
    wider, narrower = is_under(old, {new}), is_under(new, {old})
    if old != new:
        yield Change(old, new, wider if wider or narrower else None)


def patience(old: NetworkPolicy, new: NetworkPolicy) -> Changes:
    """Where silence counts as blocked, a shorter wait clears more."""
    was, now = old.timeout_seconds, new.timeout_seconds
    if was != now:
        on_trust = old.accept_silence and new.accept_silence
        yield Change(f"{was:g}", f"{now:g}", now < was if on_trust else None)


def waivers(old: Posture, new: Posture) -> Changes:
    """A waiver that has expired by the day of the new run permits nothing."""
    before, after = _terms(old.policy.waivers), _terms(new.policy.waivers)
    for key in sorted(before.keys() | after.keys()):
        was, now = before.get(key), after.get(key)
        longer = (now or date.min) > (was or date.min)
        last, others = max(filter(None, (was, now))), before if longer else after
        if was != now and last >= new.day and not _is_waived(key, last, others):
            name, subject = key[0] or key[1], key[2]
            known = RULES.get(name) if key[0] else CHECK_IDS.get(name)
            ends = [end and f"until {end}" for end in (was, now)]
            waived = f"{name} on {subject}" if subject else name
            yield Change(ends[0], ends[1], longer, waived, known.invariant if known else "output")


def _terms(waivers: list[Waiver]) -> _Terms:
    return {
        (waiver.rule or "", waiver.gap or "", waiver.subject): waiver.expires
        for waiver in sorted(waivers, key=attrgetter("expires"))
    }


def _is_waived(key: tuple[str, str, str], until: date, terms: _Terms) -> bool:
    """Only a star fits a star, so a pattern that fits another covers all that it does."""
    return any(
        other[:2] == key[:2] and last >= until and "*" in other[2] and fits(other[2], key[2])
        for other, last in terms.items()
    )


def other_keys(settled: tuple[str, ...], old: Policy, new: Policy) -> Changes:
    """Each key that differs, but for those that start with one of `settled`."""
    before, after = (dict(_flat(policy.model_dump(mode="json"))) for policy in (old, new))
    for key in sorted(before.keys() | after.keys()):
        if before.get(key) != after.get(key) and not key.startswith(settled):
            invariant = _INVARIANT_OF_TABLE.get(key.partition(".")[0])
            yield Change(before.get(key), after.get(key), None, key, invariant)


def _flat(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, sorted(map(str, value)) if isinstance(value, list) else value
