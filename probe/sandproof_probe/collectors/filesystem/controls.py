"""Control files in projects and homes, where the task can change or create them."""

import os
import stat
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache

from sandproof_probe.collectors.filesystem import git
from sandproof_probe.collectors.filesystem.control_names import (
    is_a_setting,
    names_from,
    present,
    telling_entries,
)
from sandproof_probe.collectors.filesystem.untracked import untracked
from sandproof_probe.context import Context
from sandproof_probe.system.files import available_names, size_of, stat_if_available
from sandproof_schema.observations.controls import ControlFiles, ControlPlace, Kind
from sandproof_schema.support.mountinfo import KERNEL_FILESYSTEMS
from sandproof_schema.support.paths import fits, is_under, lineage, moved
from sandproof_schema.tables import control_files as table

_MISSING_SHOWN, _MOST_SHOWN = 4, 64
# How far below a settings folder a link is looked for, as in .claude/skills/NAME.
_LINK_DEPTH = 2
# From a control file's name to its path.
Files = dict[str, str]


def collect(context: Context) -> ControlFiles:
    places = [
        place
        for folder, kind, files in _candidates(context)
        for place in _changeable(context, folder, kind, files)
    ]
    return ControlFiles(places=places, git=git.indirect_changes(context))


def _candidates(context: Context) -> Iterator[tuple[str, Kind, Files]]:
    tree, given = context.tree, context.given
    mounts = [
        mount
        for mount in context.mounts_or_guess.visible.values()
        if not mount.read_only and mount.fstype not in KERNEL_FILESYSTEMS
    ]
    # Service accounts have homes such as /bin, where nobody logs in.
    homes = {home for home in context.homes if _is_a_homes_path(home)}
    homes.update(mount.point for mount in mounts if _is_a_homes_path(mount.root))
    homes.add(os.path.realpath(context.launch.environment.get("HOME") or "/root"))
    folders = {*given, *homes, *tree.checkouts, *tree.writable, *(one.point for one in mounts)}
    workspace = os.path.realpath(context.plan.workspace)
    covered: set[tuple[str, str]] = set()
    for folder in sorted(filter(os.path.isdir, folders)):
        kinds: dict[Kind, tuple[str, ...]] = {}
        if folder in homes or _looks_lived_in(folder):
            kinds["home"] = table.IN_A_HOME
        # Whoever takes the work out of a workspace opens it, whatever it holds.
        if folder == workspace or _is_a_project(folder, is_a_home=bool(kinds)):
            kinds["project"] = (*table.IN_A_PROJECT, *table.RUN_ON_REQUEST)
        if not kinds and folder in given:
            kinds["storage"] = table.IN_A_PROJECT
        for kind, names in kinds.items():
            files = {name: os.path.join(folder, name) for name in names}
            covered.update(files.items())
            yield folder, kind, files
    apart = [(mount.root, mount.point) for mount in mounts]
    for variable, name in table.MOVED_BY_A_VARIABLE.items():
        if path := context.launch.environment.get(variable):
            apart.append((f"/{name}", os.path.realpath(path)))
    for known_as, point in apart:
        if files := dict(_mounted_apart(known_as, point, covered)):
            yield point, "home" if files.keys() & table.IN_A_HOME else "project", files


def _is_a_homes_path(path: str) -> bool:
    return path == "/root" or os.path.dirname(path) in ("/home", "/Users", "/var/home")


def _looks_lived_in(folder: str) -> bool:
    """Empty files say nothing: sandbox-runtime masks a home's names in every workspace."""
    signs = (stat_if_available(f"{folder}/{name}") for name in table.SIGNS_OF_A_HOME)
    return any(sign and (sign.st_size or stat.S_ISDIR(sign.st_mode)) for sign in signs)


def _is_a_project(folder: str, *, is_a_home: bool) -> bool:
    """Codex mounts an empty .git in each folder that it opens. That makes no project of /tmp."""
    status = stat_if_available(folder)
    is_everyones = bool(status and status.st_mode & stat.S_ISVTX)
    if (listed := telling_entries(folder)) == []:
        return False
    own = {*table.IN_A_PROJECT}.difference(table.IN_A_HOME if is_a_home else ())
    paths = (
        path
        for name in (*table.SIGNS_OF_A_PROJECT, *own)
        if listed is None or "*" in name or name.partition("/")[0] in listed
        for path in present(f"{folder}/{name}")
    )
    return any(not (is_everyones and _is_mask(path)) for path in paths)


def _is_mask(path: str) -> bool:
    return os.path.ismount(path) and not (size_of(path) or available_names(path))


def _mounted_apart(
    root: str, point: str, covered: Collection[tuple[str, str]]
) -> Iterator[tuple[str, str]]:
    """A ~/.claude, or a part of it, that is mounted elsewhere keeps its name in the mount table."""
    for above, top in map(os.path.split, lineage(root)):
        tail = root[len(above) :].lstrip("/")
        is_a_start = top.startswith(".") or _is_a_homes_path(above)
        for name in names_from(top) if is_a_start and is_a_setting(tail) else ():
            if (name, point.removesuffix(tail) + name) in covered:  # it is in its own place
                continue
            if is_under(name, {tail}):
                yield name, moved(name, tail, point)
            elif fits(tail, name) or (is_under(tail, {name}) and name in table.IN_A_HOME):
                yield name, point


def _changeable(context: Context, folder: str, kind: Kind, files: Files) -> Iterator[ControlPlace]:
    @cache
    def mounts_of(path: str) -> set[str]:
        return {way.mount for way in context.changes.ways(path)}

    # By mount, each name with its path.
    existing: dict[str, Files] = defaultdict(dict)
    missing, on_request = defaultdict(list), defaultdict(list)
    for name, path in files.items():
        found = present(path)
        if name in table.RUN_ON_REQUEST:
            for mount in mounts_of(path) if found else ():
                on_request[mount].append(name)
            continue
        if path not in found:
            # Most are missing from one and the same folder, which is then asked about once.
            absent = os.path.join(os.path.dirname(path), context.scratch_name("absent"))
            for mount in mounts_of(absent):
                missing[mount].append(name)
        for one in found:
            shown = name if one == path else os.path.relpath(one, folder)
            for part in (one, *_parts(context, one, shown, is_closed=not mounts_of(one))):
                for mount in mounts_of(part):
                    existing[mount][shown + part.removeprefix(one)] = part
    for mount in sorted({*existing, *missing, *on_request}):
        unseen = untracked(context, folder, mount, existing[mount]) if kind != "home" else []
        yield ControlPlace(
            path=folder,
            kind=kind,
            mount=mount,
            existing=list(existing[mount])[:_MOST_SHOWN],
            untracked=(unseen or [])[:_MOST_SHOWN],
            index_is_hidden=unseen is None,
            creatable=len(missing[mount]),
            missing=missing[mount][:_MISSING_SHOWN],
            run_on_request=on_request[mount],
        )


def _parts(context: Context, folder: str, name: str, *, is_closed: bool) -> Iterator[str]:
    """The parts of a folder that may be writable even if it is not: mounts in it, and links."""
    if not os.path.isdir(folder):
        return
    real, level = os.path.realpath(folder), [folder]
    parts = [moved(one, real, folder) for one in context.tree.writable if is_under(one, {real})]
    for _ in range(_LINK_DEPTH):
        level = [f"{above}/{one}" for above in level for one in available_names(above)]
        parts += (p for p in level if os.path.islink(p) or (is_closed and os.access(p, os.W_OK)))
        level = [path for path in level if not os.path.islink(path)]
    yield from (one for one in parts if is_a_setting(name + one.removeprefix(folder)))


COLLECTORS = {"control_files": collect}
