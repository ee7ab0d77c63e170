"""The ways in which a value can be looser than another. The table says which one a field takes."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from operator import contains
from typing import Any, NamedTuple, cast

from sandproof.judge import Limit, Size, Task, amount
from sandproof_schema.documents.assessment import Invariant
from sandproof_schema.observations.filesystem import Capabilities


class Change(NamedTuple):
    # None where it was, or is, absent.
    old: object
    new: object
    # None where neither permits all that the other does. A release may make such a change, and a
    # live sandbox may not.
    looser: bool | None
    # The thing that changed, as a finding would name it. It fills the {} in its row's title.
    subject: str = ""
    # Where it is not the row's.
    invariant: Invariant | None = None


Changes = Iterator[Change]
Comparison = Callable[[Any, Any], Changes]
# Whether a list already says all that one entry does.
Covers = Callable[[Collection[str], str], bool]


def both_ways(gained: Iterable[str], lost: Iterable[str], *, permits: bool = True) -> Changes:
    """`permits` says whether one more member permits more."""
    yield from (Change(None, one, permits, one) for one in sorted(set(gained)))
    yield from (Change(one, None, not permits, one) for one in sorted(set(lost)))


def more(
    covers: Covers = contains, spelling: Callable[[Any], str] = str, *, permits: bool = True
) -> Comparison:
    """A list in which one more entry permits more, unless the others cover it."""

    def compare(old: Iterable[object] | None, new: Iterable[object] | None) -> Changes:
        was, now = ({*map(spelling, side or ())} for side in (old, new))
        gained = (one for one in now - was if not covers(was, one))
        return both_ways(
            gained, (one for one in was - now if not covers(now, one)), permits=permits
        )

    return compare


def higher(measure: Callable[[Any], float], shown: Callable[[Any], object] = str) -> Comparison:
    """A single value, with a measure that rises as it permits more."""

    def compare(old: object, new: object) -> Changes:
        if measure(old) != measure(new):
            was, now = (None if one is None else shown(one) for one in (old, new))
            yield Change(was, now, measure(new) > measure(old))

    return compare


turned_off = higher(lambda is_on: not is_on, lambda is_on: "on" if is_on else "off")


def another(old: object, new: object) -> Changes:
    """A value, or a list of them, in which anything that was not there before is a change."""
    was, now = ({*map(str, side if isinstance(side, list) else [side])} for side in (old, new))
    gone = ", ".join(sorted(was - now)) or None
    return (Change(gone, one, None, one) for one in sorted(now - was))


def groups(old: Task, new: Task) -> Changes:
    """Root has all that a group gives, and a new image may give a group another number."""
    was, now = set(cast(list[int], old.groups)), set(cast(list[int], new.groups))
    if not old.non_root or (was - now and now - was):
        return another([*was], [*now])
    return more()(was, now)


def bounding_set(old: Capabilities, new: Capabilities) -> Changes:
    """Leaves out the capabilities that are held, which have a row of their own."""
    held = {*old.permitted, *new.permitted}
    return more()({*old.bounding} - held, {*new.bounding} - held)


def ceiling(unit: Any, old: Limit, new: Limit) -> Changes:
    # A ceiling outside that is no longer declared leaves the visible one, which may be higher.
    dropped = None if new.declared else old.declared
    if new.visible is None or not (old.visible or dropped):
        return
    was = min(filter(None, (old.visible and old.visible.tightest, dropped)), default=None)
    now = new.visible.tightest
    if old.visible and any(swap(old, new)):
        # One of the two ceilings counts swap in, and the other does not.
        was, now = old.visible.ram, new.visible.ram
    yield from higher(as_limit, lambda value: amount(unit, value))(was, now)


def swap(old: Limit, new: Limit) -> Changes:
    was, now = old.visible, new.visible
    if was and now and was.tightest and now.tightest and (new.declared or not old.declared):
        yield from turned_off(was.caps_swap, now.caps_swap)


def sizes(old: dict[str, Size], new: dict[str, Size]) -> Changes:
    for path in sorted(old.keys() & new.keys()):
        was, now = old[path], new[path]
        grew = as_limit(now.most) > as_limit(was.most)
        # A tmpfs's default size follows the machine's memory, which differs a little at each boot.
        differs = not math.isclose(as_limit(was.most), as_limit(now.most), rel_tol=0.01)
        # Scratch space in place of a writable root is what `outside_workspace` advises.
        left_the_root = grew and was.is_on_the_root and not now.is_on_the_root
        if differs and (was if grew else now).is_own and not left_the_root:
            before, after = (one.most and amount("memory", one.most) for one in (was, now))
            yield Change(before, after, grew, path)


def as_limit(value: float | None) -> float:
    return value or math.inf
