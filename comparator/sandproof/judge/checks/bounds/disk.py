"""The check on how much a task can write."""

from functools import partial

from sandproof.judge.checks.bounds.limits import amount
from sandproof.judge.checks.filesystem.walk import completeness
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import Finding, Gap, Note, RestsOn, Results, need, rest_of, some_of
from sandproof_schema.observations.bounds import Space
from sandproof_schema.support.mountinfo import MEMORY_FILESYSTEMS

_size = partial(amount, "memory")


def disk(context: Context) -> Results:
    places = need(context.seen.disks, "the sizes of the writable places").places
    most, declared = context.policy.bounds.max_disk, context.policy.bounds.outside.disk
    if declared:
        yield RestsOn("declared")
        yield Note("trusted", f"disk: {_size(declared)}, enforced outside")
    if most is None:
        if not declared and (paths := [one.path for one in places if not has_own_quota(one)]):
            text = f"no disk quota shows on {some_of(paths)}; `bounds.max_disk` would judge that"
            yield Note("context", text, rest_of(paths))
    elif not (declared and declared <= most):
        yield from _measured(places, most)
        yield from completeness(context)


def _measured(places: list[Space], most: int) -> Results:
    for place in places:
        if place.errno:
            step = "Mend the mount, or declare `bounds.outside.disk`."
            yield Gap(f"its size could not be read ({place.errno})", step, place.path)
        elif place.size_bytes is None:
            yield Finding("disk_uncapped", place.path, "its file system has no size limit")
    sizes = sizes_of(places)
    if (total := sum(sizes.values())) > most:
        seen = f"writable file systems hold {_size(total)} in all, above {_size(most)}"
        # Largest first, until the rest would fit.
        for path in sorted(sizes, key=sizes.__getitem__, reverse=True):
            if total > most:
                yield Finding("disk_uncapped", path, f"it holds {_size(sizes[path])}; {seen}")
            total -= sizes[path]


def sizes_of(places: list[Space]) -> dict[str, float]:
    """Each file system once, under its first path. An overlay shows the size of the disk below."""
    overlays = {one.size_bytes: one.device for one in places if one.fstype == "overlay"}
    first: dict[tuple[str, float], str] = {}
    for place in places:
        if size := place.size_bytes:
            below_overlay = not (place.whole or place.fstype in MEMORY_FILESYSTEMS)
            device = overlays.get(size, place.device) if below_overlay else place.device
            first.setdefault((device, size), place.path)
    return {path: size for (_, size), path in first.items()}


def has_own_quota(place: Space) -> bool:
    """An overlay, or a folder of a larger disk, shows a size that need not be the sandbox's own."""
    own = place.fstype in MEMORY_FILESYSTEMS or (place.whole and place.fstype != "overlay")
    return own and place.size_bytes is not None


CHECKS = (Check("disk", "bounds", disk, since=2),)
RULES = (
    Rule(
        "disk_uncapped",
        "bounds",
        "medium",
        "A task can write more than the policy allows",
        "The file systems that it can write are together larger than `bounds.max_disk`, so one "
        "task can fill a disk that others need.",
        "Make the place read-only, or give it a size: a tmpfs with a limit, a volume of its own, "
        "or a project quota. Declare a quota that does not show in `bounds.outside.disk`.",
    ),
)
