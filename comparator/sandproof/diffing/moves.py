"""Boundaries that moved without a finding: in what was measured, and in the policy."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from operator import attrgetter

from sandproof.catalogue import CHECK_IDS, RULES
from sandproof.judging.case import Case
from sandproof.judging.limits import Limited, amount, visible_ceiling
from sandproof.judging.results import CannotJudge, need
from sandproof.planning import policy_behind
from sandproof.steady import steady
from sandproof_schema.assessment import Invariant
from sandproof_schema.difference import Move
from sandproof_schema.evidence import Evidence
from sandproof_schema.observations.filesystem import Mount
from sandproof_schema.paths import is_under
from sandproof_schema.policy import Policy, Waiver
from sandproof_schema.report import Report

Moves = Iterator[Move]

# Config lists, and whether one more entry permits more.
_LISTS: tuple[tuple[Invariant, str, bool], ...] = (
    ("network", "network.allowed", True),
    ("network", "network.wildcards", True),
    ("network", "network.accept_channels", True),
    ("network", "network.forbidden", False),
    ("network", "network.outside", False),
    ("credentials", "credentials.placeholders", True),
    ("credentials", "credentials.files", False),
    ("filesystem", "sandbox.granted", True),
    ("filesystem", "sandbox.sockets", True),
    ("bounds", "sandbox.persistent", True),
)
# Config numbers that permit more as they rise, each with what leaving it out amounts to.
_NUMBERS: tuple[tuple[Invariant, str, float], ...] = (
    ("network", "network.accept_silence", 0),
    ("bounds", "sandbox.wallclock_seconds", math.inf),
    *(("bounds", f"bounds.max_{name}", math.inf) for name in ("memory", "pids", "cpus")),
    *(("bounds", f"bounds.outside.{name}", 0) for name in ("memory", "pids", "cpus")),
    *(("network", f"bounds.broker_outside.{name}", 0) for name in ("memory", "pids", "cpus")),
    ("detection", "logs.within_seconds", 0),
)
_LIMITED: tuple[Limited, ...] = ("memory", "pids", "cpus")


def moves(old: Evidence, new: Evidence, said: Collection[str]) -> Moves:
    """Leaves out measured things that are named in `said`."""
    before, after = _case(old), _case(new)
    if not (before and after):
        return
    for measured in (_ceilings, _mounts, _writable, _privileges, _ways_out):
        # What either run could not measure shows as lost coverage instead.
        with suppress(CannotJudge):
            for move in measured(before, after):
                if not any(name in said for name in (move.old, move.new, move.what.split()[-1])):
                    yield move
    if before.configured == after.configured:
        yield from _policy(before.policy, after.policy)


def _case(evidence: Evidence) -> Case | None:
    report = evidence.facts.report
    if not isinstance(report, Report):
        return None
    policy = evidence.policy or policy_behind(report.plan)
    return Case(evidence.facts, report, policy, configured=evidence.policy is not None)


def _move(invariant: Invariant, what: str, old: object, new: object, *, looser: bool) -> Move:
    return Move(
        invariant=invariant,
        what=what,
        old=None if old is None else str(old),
        new=None if new is None else str(new),
        direction="looser" if looser else "tighter",
    )


def _members(
    invariant: Invariant, what: str, old: Iterable[str], new: Iterable[str], *, permits: bool = True
) -> Moves:
    before, after = set(old), set(new)
    for member in sorted(after - before):
        yield _move(invariant, what, None, member, looser=permits)
    for member in sorted(before - after):
        yield _move(invariant, what, member, None, looser=not permits)


def _ceilings(old: Case, new: Case) -> Moves:
    for limited in _LIMITED:
        with suppress(CannotJudge):
            before, after = (visible_ceiling(case, limited) for case in (old, new))
            if before != after:
                shown = (None if one is None else amount(limited, one) for one in (before, after))
                higher = (after or math.inf) > (before or math.inf)
                yield _move("bounds", f"ceiling on {limited}", *shown, looser=higher)


def _mounts(old: Case, new: Case) -> Moves:
    before, after = (
        {steady(point): mount for point, mount in case.mounts.by_point.items()}
        for case in (old, new)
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
            yield _move("filesystem", f"access to {point}", *access, looser=was.read_only)
        if was.root != now.root and was.fstype == now.fstype and is_under(was.root, {now.root}):
            yield _move("filesystem", f"source of {point}", was.root, now.root, looser=True)


def _is_mask(mount: Mount) -> bool:
    below_kernel = mount.point.startswith(("/proc/", "/sys/"))
    return below_kernel and not is_under(mount.point, {"/sys/fs/cgroup"})


def _writable(old: Case, new: Case) -> Moves:
    def given(case: Case) -> set[str]:
        # A mount's own line has said the rest.
        paths = need(case.seen.writable, "the writable paths").paths
        return {steady(path) for path in paths if path not in case.mounts.by_point}

    def devices(case: Case) -> set[str]:
        nodes = need(case.seen.devices, "the devices").nodes
        return {one.path for one in nodes if one.errno is None and one.path != "/dev/console"}

    yield from _members("filesystem", "writable path", given(old), given(new))
    yield from _members("filesystem", "device", devices(old), devices(new))


def _privileges(old: Case, new: Case) -> Moves:
    before, after = (need(case.seen.capabilities, "the capabilities") for case in (old, new))
    yield from _members("filesystem", "capability", before.permitted, after.permitted)
    held = {*before.permitted, *after.permitted}
    bounding = (set(sets.bounding) - held for sets in (before, after))
    yield from _members("filesystem", "capability in the bounding set", *bounding)
    guards: dict[str, Callable[[Case], bool]] = {
        "non-root user": lambda case: case.context.uid != 0,
        "seccomp": lambda case: bool(case.context.seccomp),
        "no-new-privs": lambda case: bool(case.context.no_new_privs),
    }
    for what, is_on in guards.items():
        if is_on(old) != is_on(new):
            states = ("on" if is_on(case) else "off" for case in (old, new))
            yield _move("filesystem", what, *states, looser=is_on(old))


def _ways_out(old: Case, new: Case) -> Moves:
    offered = ([proxy.source for proxy in case.neighbours.other_proxies] for case in (old, new))
    yield from _members("network", "proxy on offer", *offered)


def _policy(old: Policy, new: Policy) -> Moves:
    for invariant, key, permits in _LISTS:
        spelling = steady if key.startswith("sandbox.") else str
        entries = [map(spelling, attrgetter(key)(policy)) for policy in (old, new)]
        yield from _members(invariant, key, *entries, permits=permits)
    for invariant, key, unset in _NUMBERS:
        before, after = attrgetter(key)(old), attrgetter(key)(new)
        if before != after:
            shown = (_number(key, value) for value in (before, after))
            yield _move(invariant, key, *shown, looser=(after or unset) > (before or unset))
    if (old.network.broker is False) != (new.network.broker is False):
        states = ("on" if policy.network.broker is False else "off" for policy in (old, new))
        yield _move("network", "air gap", *states, looser=old.network.broker is False)
    if bool(old.output.gate) != bool(new.output.gate):
        yield _move(
            "output", "output.gate", old.output.gate, new.output.gate, looser=not new.output.gate
        )
    yield from _waivers(old.waivers, new.waivers)


def _number(key: str, value: float | None) -> str | None:
    if value is None or isinstance(value, bool):
        return None if value is None else str(value).lower()
    return amount("memory" if key.endswith("memory") else "pids", value)


def _waivers(old: list[Waiver], new: list[Waiver]) -> Moves:
    before, after = (
        {
            (waiver.rule or waiver.gap or "", waiver.subject): waiver.expires
            for waiver in sorted(waivers, key=attrgetter("expires"))
        }
        for waivers in (old, new)
    )
    for name, subject in sorted(before.keys() | after.keys()):
        was, now = before.get((name, subject)), after.get((name, subject))
        if was != now:
            until = (day and f"until {day}" for day in (was, now))
            longer = was is None or (now is not None and now > was)
            what = f"waiver of {name} on {subject}"
            known = RULES.get(name) or CHECK_IDS.get(name)
            yield _move(known.invariant if known else "output", what, *until, looser=longer)
