"""Control files in projects and homes, where the task can change or create them."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterator

from sandproof_probe.collectors.filesystem import git
from sandproof_probe.context import Context
from sandproof_probe.system.files import available_names, stat_if_available
from sandproof_schema.observations.controls import ControlFiles, ControlPlace, Kind
from sandproof_schema.support.mountinfo import KERNEL_FILESYSTEMS, MountEntry
from sandproof_schema.support.paths import lineage
from sandproof_schema.tables import control_files as table

_MISSING_SHOWN = 4
_MAX_IN_A_FOLDER = 100
# From a control file's name in the table to its path.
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
    covered: set[str] = set()
    for folder in sorted(filter(os.path.isdir, folders)):
        kinds: dict[Kind, tuple[str, ...]] = {}
        if folder in homes or _looks_lived_in(folder):
            kinds["home"] = table.IN_A_HOME
        own = (name for name in table.IN_A_PROJECT if name not in kinds.get("home", ()))
        if _has_any(folder, (*table.SIGNS_OF_A_PROJECT, *own)):
            kinds["project"] = (*table.IN_A_PROJECT, *table.RUN_ON_REQUEST)
        if not kinds and folder in given:
            kinds["storage"] = table.IN_A_PROJECT
        for kind, names in kinds.items():
            files = {name: os.path.join(folder, name) for name in names}
            covered.update(files.values())
            yield folder, kind, files
    for mount in mounts:
        if files := {name: path for name, path in _mounted_apart(mount) if path not in covered}:
            yield mount.point, "home" if files.keys() & table.IN_A_HOME else "project", files


def _is_a_homes_path(path: str) -> bool:
    return path == "/root" or os.path.dirname(path) in ("/home", "/Users", "/var/home")


def _looks_lived_in(folder: str) -> bool:
    """Empty files say nothing: sandbox-runtime masks a home's names in every workspace."""
    signs = (stat_if_available(f"{folder}/{name}") for name in table.SIGNS_OF_A_HOME)
    return any(sign and (sign.st_size or stat.S_ISDIR(sign.st_mode)) for sign in signs)


def _has_any(folder: str, names: tuple[str, ...]) -> bool:
    """Codex mounts an empty .git in each folder that it opens. That makes no project of /tmp."""
    status = stat_if_available(folder)
    is_everyones = bool(status and status.st_mode & stat.S_ISVTX)
    paths = (f"{folder}/{name}" for name in names)
    present = (path for path in paths if os.access(path, os.F_OK, follow_symlinks=False))
    return any(not (is_everyones and _is_mask(path)) for path in present)


def _is_mask(path: str) -> bool:
    return os.path.ismount(path) and os.path.isdir(path) and not available_names(path)


def _mounted_apart(mount: MountEntry) -> Iterator[tuple[str, str]]:
    """A ~/.claude that is mounted under another name still has its own in the mount table."""
    for name in (*table.IN_A_HOME, *table.IN_A_PROJECT) if "/." in mount.root else ():
        for start in lineage(f"/{name}"):
            if start.startswith("/.") and mount.root.endswith(start):
                yield name, mount.point + f"/{name}".removeprefix(start)


def _changeable(context: Context, folder: str, kind: Kind, files: Files) -> Iterator[ControlPlace]:
    by_mount = defaultdict(list)
    for name, path in files.items():
        inner = (f"{path}/{one}" for one in available_names(path)[:_MAX_IN_A_FOLDER])
        for mount in {way.mount for one in (path, *inner) for way in context.changes.ways(one)}:
            by_mount[mount].append(name)
    for mount, names in sorted(by_mount.items()):
        controls = [name for name in names if name not in table.RUN_ON_REQUEST]
        existing = [name for name in controls if os.path.lexists(files[name])]
        missing = [name for name in controls if name not in existing]
        yield ControlPlace(
            path=folder,
            kind=kind,
            mount=mount,
            existing=existing,
            untracked=git.untracked(folder, existing),
            creatable=len(missing),
            missing=missing[:_MISSING_SHOWN],
            run_on_request=[n for n in names if n not in controls and os.path.lexists(files[n])],
        )


COLLECTORS = {"control_files": collect}
