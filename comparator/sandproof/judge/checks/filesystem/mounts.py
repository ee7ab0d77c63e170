"""What the task can use of the mounts that bring the outside in."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from sandproof.judge.analysis.stable_names import without_temporary_names
from sandproof.judge.analysis.system_files import is_system
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import Finding, Gap, Note, Results, WideGrant, rest_of, some_of
from sandproof_schema.observations.filesystem import Mount, Mounts, Writable
from sandproof_schema.support.paths import is_under, topmost

_HOMES = re.compile(r"/|/root|(?:/var)?/(?:home|Users)(?:/[^/]+)?")
_NOTES = {
    "system": Note("context", "read-only system files are shared from outside: {}"),
    "empty": Note("context", "read-only and empty, as masks are: {}"),
    "python": Note("context", "read-only, and holds only the probe's own Python: {}"),
    "closed": Note("untried", "paths of unknown name below these, which do not open: {}"),
}


class _Way(NamedTuple):
    """A path by which the task can use a mount."""

    path: str
    mount: Mount
    writable: bool


def mounts(context: Context) -> Results:
    for path in context.policy.sandbox.granted:
        yield Note("trusted", f"{path} is given to the task on purpose")
    yield from map(WideGrant, _wide_grants(context))
    yield from _by_access(context)
    if "/" not in context.mounts.by_point:
        yield Gap(
            "the root is no mount point, so its origin is unknown",
            "Enter the sandbox with pivot_root, not chroot.",
        )


def is_wide(context: Context, path: str) -> bool:
    """Whether it holds a whole machine or a home."""
    seen = context.seen.mounts
    home = seen.home if isinstance(seen, Mounts) else None
    # Many images make the workspace the home, and then it holds nothing of the user's.
    homes = [home] if home and not is_under(home, {context.given.workspace}) else []
    return bool(_HOMES.fullmatch(path)) or any(is_under(one, {path}) for one in homes)


def _wide_grants(context: Context) -> list[str]:
    sandbox = context.given
    paths = [*sandbox.granted, *sandbox.persistent]
    if context.mounts.is_shared(sandbox.workspace):
        paths.append(sandbox.workspace)
    return topmost([path for path in paths if is_wide(context, path)])


def _by_access(context: Context) -> Results:
    noted, ways = defaultdict(list), []
    for mount in context.mounts.ungranted():
        if mount.is_own_python and mount.read_only:
            noted["python"].append(mount.point)
            continue
        if context.mounts.is_mask(mount):
            noted["empty"].append(mount.point)
            continue
        if mount.openings is not None:
            noted["closed"].append(mount.point)
        for way in _ways_into(context, mount):
            if not way.writable and is_system(way.path, mount):
                noted["system"].append(way.path)
            else:
                ways.append(way)
    # A path below another is named only if it adds the right to write.
    named = set(topmost([way.path for way in ways]))
    named.update(topmost([way.path for way in ways if way.writable]))
    for way in ways:
        if way.path in named:
            yield Finding("host_mount", without_temporary_names(way.path), _seen(way))
    for kind, paths in noted.items():
        rest = [without_temporary_names(p) for p in topmost(paths) if not is_under(p, named)]
        if rest:
            yield _NOTES[kind]._replace(
                text=_NOTES[kind].text.format(some_of(rest)), left_out=rest_of(rest)
            )


def _ways_into(context: Context, mount: Mount) -> Iterator[_Way]:
    if mount.openings is None:
        yield _Way(mount.point, mount, not mount.read_only and not _is_narrowed(context, mount))
        return
    sandbox, written = context.given, _written_on(context, mount)
    given = {sandbox.workspace, *sandbox.granted, *sandbox.persistent}
    for path in sorted({*mount.openings, *written}):
        if not is_under(path, given):
            yield _Way(path, mount, is_under(path, written))


def _is_narrowed(context: Context, mount: Mount) -> bool:
    """Where a policy closes the root, a mount's own flag says nothing about writing."""
    root = context.mounts.by_point.get("/")
    return bool(root and root.openings is not None and not _written_on(context, mount))


def _written_on(context: Context, mount: Mount) -> list[str]:
    seen = context.seen.writable
    paths = seen.paths if isinstance(seen, Writable) else []
    return [path for path in paths if context.mounts.holding(path) is mount]


def _seen(way: _Way) -> str:
    if (mount := way.mount).openings is None:
        source = "" if mount.root == "/" else f" from {without_temporary_names(mount.root)}"
        return f"{mount.fstype}{source}, mounted {'read-only' if mount.read_only else 'writable'}"
    access = "written" if way.writable else "read"
    return f"it can be {access}, on the {mount.fstype} mount at {mount.point}"


CHECKS = (Check("mounts", "filesystem", mounts),)
RULES = (
    Rule(
        "host_mount",
        "filesystem",
        "high",
        "A mount from outside was not granted",
        "The mount brings in files from outside the sandbox that the task can use, and the config "
        "does not give it.",
        "Remove the mount, or add its path to `sandbox.granted`.",
    ),
)
