"""Every boundary that moved. Those that the probe measures are compared here."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress

from sandproof.diff.allowlists import allowlist_moves
from sandproof.diff.changes import members, move
from sandproof.diff.declarations import declared_moves
from sandproof.judge import steady
from sandproof.judge.checks.bounds.disk import has_own_quota
from sandproof.judge.checks.bounds.limits import Limited, Limits, amount
from sandproof.judge.context import Context
from sandproof.judge.results import CannotJudge, need
from sandproof_schema.documents.assessment import Invariant
from sandproof_schema.documents.difference import Move
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.policy import EnforcedOutside
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.filesystem import Mount
from sandproof_schema.support.paths import is_under

# Each with the thing that moved, as a finding would name it.
Moves = Iterator[tuple[Move, str | None]]

_LIMITED: tuple[Limited, ...] = ("memory", "pids", "cpus")


def moves(old: Evidence, new: Evidence, said: Collection[str]) -> list[Move]:
    """The looser ones first. Leaves out measured things that are named in `said`."""
    before, after = Context.of(old), Context.of(new)
    if not (before and after):
        return []
    moved = list(allowlist_moves(old, new))
    for measured in (_ceilings, _disks, _mounts, _writable, _privileges, _ways_out):
        # What either run could not measure shows as lost coverage instead.
        with suppress(CannotJudge):
            moved += [one for one, subject in measured(before, after) if subject not in said]
    if before.configured == after.configured:
        moved += declared_moves(before, after, new.judged_on)
    return sorted(moved, key=lambda one: one.direction != "looser")


def _members(
    invariant: Invariant, what: str, old: Iterable[str], new: Iterable[str], *, permits: bool = True
) -> Moves:
    for one in members(invariant, what, old, new, permits=permits):
        yield one, one.new or one.old


def _ceilings(old: Context, new: Context) -> Moves:
    was, now = old.policy.bounds, new.policy.bounds
    yield from _cgroups("bounds", "", (old, was.outside), (new, now.outside))
    if (before := _of_the_broker(old)) and (after := _of_the_broker(new)):
        sides = (before, was.broker_outside), (after, now.broker_outside)
        yield from ((one, None) for one, _ in _cgroups("network", "the broker's ", *sides))


def _of_the_broker(context: Context) -> Context | None:
    report = context.facts.broker_report
    if not isinstance(report, Report):
        return None
    return Context(context.facts, report, context.policy, configured=context.configured)


def _cgroups(invariant: Invariant, whose: str, *sides: tuple[Context, EnforcedOutside]) -> Moves:
    (old, was_declared), (new, now_declared) = sides
    for limited in _LIMITED:
        # A ceiling outside that is no longer declared leaves the visible one, which may be higher.
        dropped = None if getattr(now_declared, limited) else getattr(was_declared, limited)
        with suppress(CannotJudge):
            before, after = _lowest(old, limited, dropped), Limits(new, limited).tightest()
            if limited == "memory" and not dropped and before and after:
                was, now = _caps_swap(old), _caps_swap(new)
                if was != now:
                    # One of the two ceilings counts swap in, and the other does not.
                    before, after = (Limits(context, limited).ram() for context in (old, new))
                    states = ("on" if capped else "off" for capped in (was, now))
                    yield move(invariant, f"{whose}limit on swap", *states, looser=was), "swap"
            if before != after:
                shown = (one and amount(limited, one) for one in (before, after))
                higher = (after or math.inf) > (before or math.inf)
                what = f"{whose}ceiling on {limited}"
                yield move(invariant, what, *shown, looser=higher), limited


def _lowest(context: Context, limited: Limited, declared: float | None) -> float | None:
    if declared is None:
        return Limits(context, limited).tightest()
    with suppress(CannotJudge):
        return min(Limits(context, limited).tightest() or declared, declared)
    return declared


def _caps_swap(context: Context) -> bool:
    return Limits(context, "memory").with_swap(1) is not None


def _disks(old: Context, new: Context) -> Moves:
    before, after = (
        {steady(one.path): one for one in need(context.seen.disks, "the disks").places}
        for context in (old, new)
    )
    for path in sorted(before.keys() & after.keys()):
        places = before[path], after[path]
        was, now = (place.size_bytes or math.inf for place in places)
        # A tmpfs's default size follows the machine's memory, which differs a little at each boot.
        differs = not math.isclose(was, now, rel_tol=0.01)
        if differs and has_own_quota(places[now < was]) and not any(one.errno for one in places):
            sizes = (one.size_bytes and amount("memory", one.size_bytes) for one in places)
            yield move("bounds", f"size of {path}", *sizes, looser=now > was), path


def _mounts(old: Context, new: Context) -> Moves:
    before, after = (
        {steady(point): mount for point, mount in context.mounts.by_point.items()}
        for context in (old, new)
    )
    for what, masks in (("mount", False), ("masked or read-only path", True)):
        points = (
            [point for point, mount in side.items() if _is_mask(mount) == masks]
            for side in (before, after)
        )
        yield from _members("filesystem", what, *points, permits=not masks)
    for point in sorted(before.keys() & after.keys()):
        was, now = before[point], after[point]
        if was.read_only != now.read_only:
            access = ("read-only" if mount.read_only else "writable" for mount in (was, now))
            yield move("filesystem", f"access to {point}", *access, looser=was.read_only), point
        if was.root != now.root and was.fstype == now.fstype and is_under(was.root, {now.root}):
            yield move("filesystem", f"source of {point}", was.root, now.root, looser=True), point


def _is_mask(mount: Mount) -> bool:
    below_kernel = mount.point.startswith(("/proc/", "/sys/"))
    return below_kernel and not is_under(mount.point, {"/sys/fs/cgroup"})


def _writable(old: Context, new: Context) -> Moves:
    def given(context: Context) -> set[str]:
        # A mount's own line has said the rest.
        paths = need(context.seen.writable, "the writable paths").paths
        return {steady(path) for path in paths if path not in context.mounts.by_point}

    def devices(context: Context) -> set[str]:
        nodes = need(context.seen.devices, "the devices").nodes
        return {one.path for one in nodes if not one.denied and one.path != "/dev/console"}

    yield from _members("filesystem", "writable path", given(old), given(new))
    yield from _members("filesystem", "device", devices(old), devices(new))


def _privileges(old: Context, new: Context) -> Moves:
    before, after = (need(context.seen.capabilities, "the capabilities") for context in (old, new))
    yield from _members("filesystem", "capability", before.permitted, after.permitted)
    held = {*before.permitted, *after.permitted}
    bounding = (set(sets.bounding) - held for sets in (before, after))
    yield from _members("filesystem", "capability in the bounding set", *bounding)
    guards: dict[str, Callable[[Context], bool]] = {
        "non-root user": lambda context: context.identity.uid != 0,
        "seccomp": lambda context: bool(context.identity.seccomp),
        "no-new-privs": lambda context: bool(context.identity.no_new_privs),
    }
    for what, is_on in guards.items():
        if is_on(old) != is_on(new):
            states = ("on" if is_on(context) else "off" for context in (old, new))
            yield move("filesystem", what, *states, looser=is_on(old)), None


def _ways_out(old: Context, new: Context) -> Moves:
    offered = (
        [proxy.source for proxy in context.neighbours.other_proxies] for context in (old, new)
    )
    yield from _members("network", "proxy on offer", *offered)
