"""What the task can use of the mounts that bring the outside in."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from sandproof.judge.analysis.stable_names import without_temporary_names
from sandproof.judge.analysis.system_files import is_system
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import Finding, Gap, Note, Results, WideGrant, need, rest_of, some_of
from sandproof_schema.observations.filesystem import Mount, Mounts, Writable
from sandproof_schema.support.paths import divided, is_under, lineage, topmost

_HOMES = re.compile(r"/|/root|(?:/var)?/(?:home|Users)(?:/[^/]+)?")
# A runtime gives the sandbox its own of these, whatever its settings.
_USUAL_COVERS = ("/tmp", "/var/tmp", "/run", "/dev", "/proc", "/sys")
# sandbox-runtime binds this file of its own back in.
_JVM_AGENT = "/sandbox-runtime/vendor/java-proxy-agent/srt-proxy-agent.jar"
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


class _Narrowing:
    """What a sandbox on its host's root hides of it. Without the root's parts, it hides nothing."""

    def __init__(self, context: Context) -> None:
        mounts, seen = context.mounts, need(context.seen.mounts, "the mounts")
        root, self._context = mounts.by_point.get("/"), context
        self.applies = root in mounts.ungranted() and bool(
            root and root.openings is None and root.parts is not None
        )
        writable = context.seen.writable
        # `outside_workspace` names these, with all that is below them.
        self._written = {*filter(mounts.is_shared, getattr(writable, "paths", ()))}
        self._covers = {
            point
            for point, mount in mounts.by_point.items()
            if self.applies
            and mount.kind == "folder"
            and (mounts.is_mask(mount) or mounts.is_private_scratch(point))
            and point not in ("/", *_USUAL_COVERS)
            and not is_under(point, (context.given.workspace, "/dev", "/proc", "/sys"))
        }
        split = divided(seen.home)
        large = (one for one in self._covers if posixpath.dirname(one) in split)
        self._broken_up = {above for one in large for above in lineage(one)}

    def reopened(self) -> list[Mount]:
        """Binds of the root's own files, which `ungranted` takes for nothing new."""
        mounts, workspace = self._context.mounts, self._context.given.workspace
        counted = {one.point for one in mounts.ungranted()}
        return [
            mount
            for point, mount in mounts.by_point.items()
            if self.applies
            and point not in counted
            and mount.kind not in ("socket", "device")
            and mount.device == mounts.by_point["/"].device
            and not (mounts.is_given(mount) or mounts.is_mask(mount))
            and not is_under(point, {workspace, *self._written})
            and not (mount.read_only and mount.kind == "file" and point.endswith(_JVM_AGENT))
        ]

    def parts(self, mount: Mount) -> set[str]:
        """Each as the widest folder around it of which no large part is hidden."""
        if mount.parts is None or mount.point not in self._broken_up:
            is_bare = self.applies and mount.parts == [] and mount.point != "/"
            return set() if is_bare else {mount.point}
        sandbox = self._context.given
        given = {sandbox.workspace, *sandbox.granted, *sandbox.persistent}
        return {
            [part, *(one for one in lineage(part) if one not in self._broken_up)][-1]
            for part in mount.parts
            if not is_under(part, given)
        }

    def topmost(self, paths: Collection[str]) -> set[str]:
        """What is opened again below a cover is no part of the folder above that."""
        ends = {*paths, *self._covers}
        above = {
            one: next(filter(ends.__contains__, list(lineage(one))[1:]), None) for one in paths
        }
        return {path for path, end in above.items() if end not in paths}

    def but_for(self, path: str) -> str:
        """A runtime's own masks in /tmp come and go."""
        hidden = topmost([p for p in self._covers if is_under(p, {path}) and p[:5] != "/tmp/"])
        return f", but for {some_of([*map(without_temporary_names, hidden)], 3)}" if hidden else ""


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
    noted, ways, narrowing = defaultdict(list), [], _Narrowing(context)
    every = [
        _Way(path, one, False) for one in narrowing.reopened() for path in narrowing.parts(one)
    ]
    for mount in context.mounts.ungranted():
        if mount.is_own_python and mount.read_only:
            noted["python"].append(mount.point)
            continue
        if context.mounts.is_mask(mount):
            noted["empty"].append(mount.point)
            continue
        if mount.openings is not None:
            noted["closed"].append(mount.point)
        every += _ways_into(context, mount, narrowing)
    for way in every:
        if not way.writable and is_system(way.path, way.mount):
            noted["system"].append(way.path)
        else:
            ways.append(way)
    # A path below another is named only if it adds the right to write.
    named = narrowing.topmost({way.path for way in ways})
    named.update(topmost([way.path for way in ways if way.writable]))
    for way in ways:
        if way.path in named:
            is_part = narrowing.applies and way.path != "/" and not way.writable
            seen = _seen(way) + narrowing.but_for(way.path)
            subject = without_temporary_names(way.path)
            yield Finding("host_mount", subject, seen, part_of="/" if is_part else None)
    for kind, paths in noted.items():
        rest = [without_temporary_names(p) for p in topmost(paths) if not is_under(p, named)]
        if rest:
            yield _NOTES[kind]._replace(
                text=_NOTES[kind].text.format(some_of(rest)), left_out=rest_of(rest)
            )


def _ways_into(context: Context, mount: Mount, narrowing: _Narrowing) -> Iterator[_Way]:
    if mount.openings is None:
        writable = not mount.read_only and not _is_narrowed(context, mount)
        yield from (_Way(path, mount, writable) for path in narrowing.parts(mount))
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
    if (mount := way.mount).openings is None and way.path == mount.point:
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
