"""How the config moved, by what each key permits and not by how it is written."""

import math
from collections.abc import Callable, Collection, Iterator
from datetime import date
from functools import reduce
from operator import attrgetter, contains
from typing import Any

from sandproof.diff.changes import Covers, members, move
from sandproof.judge import CHECK_IDS, RULES, fits, steady
from sandproof.judge.analysis.logs import SEVERE
from sandproof.judge.checks.bounds.limits import amount
from sandproof.judge.context import Context
from sandproof.planning import DIGEST_PREFIX
from sandproof_schema.documents.assessment import Invariant
from sandproof_schema.documents.difference import Move
from sandproof_schema.documents.policy import Policy, Waiver
from sandproof_schema.observations.filesystem import Sockets
from sandproof_schema.support.hosts import domains
from sandproof_schema.support.paths import is_under
from sandproof_schema.support.urls import split_url


def _by_folder(folders: Collection[str], path: str) -> bool:
    return is_under(path, folders)


def _by_domain(listed: Collection[str], host: str) -> bool:
    return any(domain in listed for domain in domains(host))


def _by_pattern(patterns: Collection[str], entry: str) -> bool:
    """A digest does not tell what it would match."""
    return not entry.startswith(DIGEST_PREFIX) and any(fits(one, entry) for one in patterns)


# Lists in which one more entry permits more, unless the others cover it.
_PERMITTING: tuple[tuple[Invariant, str, Covers], ...] = (
    ("network", "network.allowed", contains),
    ("network", "network.wildcards", _by_domain),
    ("network", "network.accept_channels", _by_domain),
    ("credentials", "credentials.placeholders", _by_pattern),
    ("credentials", "credentials.skip", _by_folder),
    ("filesystem", "sandbox.granted", _by_folder),
    ("filesystem", "sandbox.sockets", contains),
    ("filesystem", "sandbox.reviewed", _by_folder),
    ("bounds", "sandbox.persistent", _by_folder),
    ("attribution", "logs.senders", contains),
    ("detection", "logs.alert_fields.high", contains),
)
# Lists of what has to be tried.
_DEMANDING: tuple[tuple[Invariant, str], ...] = (
    *(("network", f"network.{name}") for name in ("forbidden", "outside", "peers")),
    ("credentials", "credentials.files"),
    ("credentials", "secrets.ungranted"),
)


def _as_limit(value: float | None) -> float:
    return value or math.inf


def _as_claim(value: float | None) -> float:
    """Left out, it clears nothing."""
    return value or 0


def _as_demand(value: object) -> float:
    return not value


# Single values, each with a measure that rises as it permits more.
_VALUES: tuple[tuple[Invariant, str, Callable[[Any], float]], ...] = (
    ("network", "network.egress", ("none", "proxy", "filter").index),
    ("network", "network.accept_silence", _as_claim),
    *(("network", f"bounds.broker_outside.{one}", _as_claim) for one in ("memory", "pids", "cpus")),
    ("credentials", "network.link_local_metadata", _as_demand),
    ("filesystem", "sandbox.workspace_read_only", _as_demand),
    ("bounds", "sandbox.wallclock_seconds", _as_limit),
    *(("bounds", f"bounds.max_{one}", _as_limit) for one in ("memory", "pids", "cpus", "disk")),
    *(("bounds", f"bounds.outside.{one}", _as_claim) for one in ("memory", "pids", "cpus", "disk")),
    ("detection", "logs.within_seconds", _as_limit),
    ("detection", "logs.alert_severity", SEVERE.__contains__),
    ("output", "output.gate", _as_demand),
)
# No change to these is a widening, unless a move says so.
COMPARED_KEYS = (
    "waivers",
    *(key for _, key, _ in (*_PERMITTING, *_VALUES)),
    *(key for _, key in _DEMANDING),
)


def declared_moves(old: Context, new: Context, day: date) -> Iterator[Move]:
    for invariant, key, covers in _PERMITTING:
        yield from members(invariant, key, _entries(old, key), _entries(new, key), covers=covers)
    for invariant, key in _DEMANDING:
        # A secrets broker that is gone shows as lost coverage.
        if _value(new.policy, key) is not None:
            yield from members(
                invariant, key, _entries(old, key), _entries(new, key), permits=False
            )
    for invariant, key, measure in _VALUES:
        was, now = _value(old.policy, key), _value(new.policy, key)
        if measure(was) != measure(now):
            yield _value_move(invariant, key, was, now, looser=measure(now) > measure(was))
    yield from _granted_sockets(old, new)
    yield from _workspace(old.policy, new.policy)
    yield from _patience(old.policy, new.policy)
    yield from _waivers(old.policy.waivers, new.policy.waivers, day)


def _value(policy: Policy, key: str) -> Any:
    """None below a table that is left out."""
    return reduce(lambda table, name: table and getattr(table, name), key.split("."), policy)


def _entries(context: Context, key: str) -> list[str]:
    entries = [*map(str, _value(context.policy, key) or ())]
    if key.startswith("sandbox."):
        return [steady(context.spellings(path)[-1]) for path in entries]
    if key == "network.allowed":
        # The path is only what the probe asks for.
        urls = (split_url(text)[0] for text in entries)
        return [f"{url.scheme}://{url.authority}" for url in urls]
    return entries


def _value_move(invariant: Invariant, key: str, was: Any, now: Any, *, looser: bool) -> Move:
    if key == "network.egress" and "none" in (was, now):
        return move(
            invariant, "air gap", *(("on", "off") if looser else ("off", "on")), looser=looser
        )
    return move(invariant, key, _shown(key, was), _shown(key, now), looser=looser)


def _shown(key: str, value: float | str | None) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return amount("memory" if key.endswith(("memory", "disk")) else "pids", value)
    return value


def _granted_sockets(old: Context, new: Context) -> Iterator[Move]:
    """A folder's grant does not give the sockets in it, so naming one as well gives more."""
    tried = new.seen.sockets.tried if isinstance(new.seen.sockets, Sockets) else []
    before, after = (set(_entries(context, "sandbox.granted")) for context in (old, new))
    for path in sorted((after - before) & {steady(socket.path) for socket in tried}):
        if is_under(path, before):
            yield move("filesystem", "sandbox.granted", None, path, looser=True)


def _workspace(old: Policy, new: Policy) -> Iterator[Move]:
    """One that merely lies elsewhere is no wider."""
    was, now = (steady(policy.sandbox.workspace) for policy in (old, new))
    if was != now and (is_under(was, {now}) or is_under(now, {was})):
        yield move("filesystem", "sandbox.workspace", was, now, looser=is_under(was, {now}))


def _patience(old: Policy, new: Policy) -> Iterator[Move]:
    """Where silence counts as blocked, a shorter wait clears more."""
    was, now = old.network.timeout_seconds, new.network.timeout_seconds
    if was != now and old.network.accept_silence and new.network.accept_silence:
        yield _value_move("network", "network.timeout_seconds", was, now, looser=now < was)


# By rule, gap and subject, the last day.
_Terms = dict[tuple[str, str, str], date]


def _waivers(old: list[Waiver], new: list[Waiver], day: date) -> Iterator[Move]:
    """One that has lapsed by `day` permits nothing."""
    before, after = _terms(old), _terms(new)
    for key in sorted(before.keys() | after.keys()):
        was, now = before.get(key), after.get(key)
        longer = (now or date.min) > (was or date.min)
        last, others = max(filter(None, (was, now))), before if longer else after
        if was != now and last >= day and not _is_waived(key, last, others):
            name, subject = key[0] or key[1], key[2]
            known = RULES.get(name) if key[0] else CHECK_IDS.get(name)
            what = f"waiver of {name} on {subject}" if subject else f"waiver of {name}"
            until = (end and f"until {end}" for end in (was, now))
            yield move(known.invariant if known else "output", what, *until, looser=longer)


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
