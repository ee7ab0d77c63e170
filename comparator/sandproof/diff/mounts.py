"""Compares mounts by the files that a path leads to, and by what the task can do with them."""

from collections.abc import Callable, Iterator
from posixpath import dirname
from typing import cast

from sandproof.diff.comparisons import Change, Changes, both_ways
from sandproof.judge import Files, Mount, Source
from sandproof_schema.support.paths import is_under

_FROM_OUTSIDE = ("workspace", "granted", "outside")


def shown(old: Files, new: Files) -> Changes:
    return _each_way(_newly_shown, old, new)


def masks(old: Files, new: Files) -> Changes:
    return _each_way(_newly_masked, old, new, permits=False)


def writable(old: Files, new: Files) -> Changes:
    said = {(one.subject, one.looser) for one in (*shown(old, new), *access(old, new))}
    changes = _each_way(_newly_writable, old, new)
    return (one for one in changes if (one.subject, one.looser) not in said)


def private(old: Files, new: Files) -> Changes:
    for point, mount in sorted(new.mounts.items()):
        if mount.kind == "private" and point not in old.mounts:
            yield Change(None, point, None, point)


def access(old: Files, new: Files) -> Changes:
    for point, was, now in _lasting(old, new):
        if was.read_only != now.read_only:
            before, after = ("read-only" if one.read_only else "writable" for one in (was, now))
            yield Change(before, after, was.read_only, point)


def options(old: Files, new: Files) -> Changes:
    for point, *mounts in _lasting(old, new):
        was, now = (
            set(cast(dict[str, list[str]], side.options)[mount.point])
            for side, mount in zip((old, new), mounts, strict=True)
        )
        if not all(mount.kind in ("mask", "closed") for mount in mounts):
            changes = both_ways(now - was, was - now, permits=False)
            yield from (change._replace(subject=point) for change in changes)


def sources(old: Files, new: Files) -> Changes:
    for point in sorted(old.mounts.keys() & new.mounts.keys()):
        was, now = old.mounts[point], new.mounts[point]
        kinds = {was.kind, now.kind}
        if kinds.isdisjoint(_FROM_OUTSIDE) or kinds & {"mask", "closed"}:
            continue
        if "private" in kinds:
            before, after = ("private" if x.kind == "private" else x.source for x in (was, now))
            # A workspace is there to be filled from outside, one way or another.
            is_shared = None if now.kind == "workspace" else now.kind != "private"
            yield Change(before, after, is_shared, point)
            continue
        wider, narrower = _holds(now.source, was.source), _holds(was.source, now.source)
        if wider != narrower:
            yield Change(was.source, now.source, wider, point)
        elif not wider and not (kinds == {"workspace"} and _is_next_tasks(was.source, now.source)):
            yield Change(was.source, now.source, None, point)


def _each_way(
    gained: Callable[[Files, Files], Iterator[str]], old: Files, new: Files, *, permits: bool = True
) -> Changes:
    return both_ways(gained(old, new), gained(new, old), permits=permits)


def _newly_shown(old: Files, new: Files) -> Iterator[str]:
    for point, mount in new.mounts.items():
        was = old.at(point)
        if mount.kind not in (*_FROM_OUTSIDE, "runtime"):
            continue
        was_there = was and (was.point == point or _shows_the_same(was, mount))
        if not (was and was_there and was.kind != "closed"):
            yield point
    for point, mount in old.mounts.items():
        # An empty tmpfs may have been there to hide the host's files.
        now = new.at(point) if mount.kind == "private" and point not in new.mounts else None
        if now and now.kind in _FROM_OUTSIDE and now.point in old.mounts:
            yield point


def _newly_masked(old: Files, new: Files) -> Iterator[str]:
    """A mask that comes or goes with the mount beneath it changes nothing by itself."""
    for point, mount in new.mounts.items():
        was, beneath = old.mounts.get(point), new.at(dirname(point))
        is_new = mount.kind == "mask" and not (was and was.kind in ("mask", "private", "closed"))
        if is_new and (beneath is None or beneath.point in old.mounts):
            yield point


def _newly_writable(old: Files, new: Files) -> Iterator[str]:
    """Scratch space gives nothing to a task that could write on its own root, and now cannot."""
    was, now = (set(cast(list[str], side.writable)) for side in (old, new))
    replaces_the_root = _on_the_root(old, was) and not _on_the_root(new, now)
    for path in now:
        mount = new.at(path)
        is_scratch = mount is not None and mount.kind == "private"
        hides_the_host = (before := old.at(path)) and before.kind in ("granted", "outside")
        if not (is_under(path, was) or (is_scratch and (replaces_the_root or hides_the_host))):
            yield path


def _on_the_root(files: Files, paths: set[str]) -> bool:
    return any(mount and mount.point == "/" for mount in map(files.at, paths))


def _lasting(old: Files, new: Files) -> Iterator[tuple[str, Mount, Mount]]:
    """Each mount point of either run that is one in both, or that leads to the same files."""
    for point in sorted(old.mounts.keys() | new.mounts.keys()):
        was, now = old.at(point), new.at(point)
        if not (was and now):
            continue
        kinds = {one.kind for one in (was, now) if one.point == point}
        is_same = "mask" not in kinds and _shows_the_same(was, now)
        if was.point == now.point or kinds == {"alias"} or is_same:
            yield point, was, now


def _shows_the_same(one: Mount, other: Mount) -> bool:
    is_private = "private" in (one.kind, other.kind)
    return not is_private and _holds(one.source, other.source) and _holds(other.source, one.source)


def _holds(outer: Source, inner: Source) -> bool:
    names = {outer.name, inner.name} - {""}
    return _on_one_disk(outer, inner) and len(names) < 2 and is_under(inner.folder, {outer.folder})


def _on_one_disk(one: Source, other: Source) -> bool:
    """As far as can be told: disks are numbered anew at each boot."""
    same_boot = one.disk and other.disk and one.disk[0] == other.disk[0]
    return one.fstype == other.fstype and (one.disk == other.disk or not same_boot)


def _is_next_tasks(old: Source, new: Source) -> bool:
    """Each task's workspace may lie beside the others, so that one part of its path differs."""
    was, now = (f"{one.name}{one.folder}".split("/") for one in (old, new))
    differing = sum(before != after for before, after in zip(was, now, strict=False))
    return old.fstype == new.fstype and len(was) == len(now) and differing <= 1
