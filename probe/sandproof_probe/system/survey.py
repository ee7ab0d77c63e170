"""The walk's first round, which reads no file: sockets, devices, checkouts, privileged programs
and writable paths. Contents come in a round of their own, so no amount of text can hide these.
"""

import os
import stat
from collections.abc import Collection
from typing import Generic, TypeVar

from sandproof_probe.system.changes import Changes
from sandproof_probe.system.files import is_too_long
from sandproof_probe.system.privilege import Privilege, can_gain_privilege, privilege_of
from sandproof_probe.system.walk import Entry, Folder, Unsettled, Visitor, Walk
from sandproof_schema.support.mountinfo import MountTable
from sandproof_schema.support.paths import is_under, lineage

T = TypeVar("T")

# What one kind of find may take of the report and of the memory: about 4,000 paths.
_ROOM = 1_000_000
_ROOM_BESIDE_A_PATH = 200


class _Finder(Visitor, Generic[T]):
    def __init__(self) -> None:
        self.found: dict[str, T] = {}
        self._taken = 0

    def _keep(self, path: str, detail: T) -> None:
        self._taken += len(path) + _ROOM_BESIDE_A_PATH
        if self._taken > _ROOM:
            raise Unsettled("room")
        self.found[path] = detail
        if is_too_long(path):  # for those who take it up later
            raise Unsettled("length")


class _Special(_Finder[int]):
    """Sockets and devices, each with its type."""

    def visit(self, folder: Folder, entry: Entry) -> None:
        # A listing tells these three apart with no further system call.
        if _is_file_or_folder(entry) or entry.is_symlink():
            return
        kind = stat.S_IFMT(entry.stat(follow_symlinks=False).st_mode)
        if kind in (stat.S_IFSOCK, stat.S_IFBLK, stat.S_IFCHR):
            self._keep(folder.prefix + entry.name, kind)


class _Checkouts(_Finder[None]):
    def visit(self, folder: Folder, entry: Entry) -> None:
        is_bare = entry.name == "HEAD" and folder.prefix.endswith(".git/")
        if entry.name == ".git" or (is_bare and not folder.prefix.endswith("/.git/")):
            self._keep(os.path.dirname(folder.prefix), None)


class _Programs(_Finder[Privilege]):
    def visit(self, folder: Folder, entry: Entry) -> None:
        if not entry.is_file(follow_symlinks=False):
            return
        if (status := entry.stat(follow_symlinks=False)).st_mode & 0o111:
            path = folder.prefix + entry.name
            way = f"/proc/self/fd/{folder.descriptor}/{entry.name}" if is_too_long(path) else path
            if privilege := privilege_of(way, status):
                self._keep(path, privilege)


class _Writable(_Finder[None]):
    """Goes no further than a writable folder."""

    def __init__(self, changes: Changes) -> None:
        super().__init__()
        self._changes, self._user = changes, os.geteuid()

    def enter(self, path: str) -> Visitor | None:
        return None if path in self.found or self._taken > _ROOM else self

    def visit(self, folder: Folder, entry: Entry) -> None:
        if not _is_file_or_folder(entry):
            return
        # Most of an image fails this cheap test, which `can_write` would fail too.
        status = entry.stat(follow_symlinks=False)
        if status.st_uid == self._user or os.access(entry.name, os.W_OK, dir_fd=folder.descriptor):
            path = os.path.normpath(folder.prefix + entry.name)
            if is_too_long(path) or self._changes.can_write(path):
                self._keep(path, None)


def _is_file_or_folder(entry: Entry) -> bool:
    return entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False)


class Survey:
    def __init__(
        self, walk: Walk, mounts: MountTable, changes: Changes, given: Collection[str], until: float
    ) -> None:
        special, checkouts = _Special(), _Checkouts()
        programs, writable = _Programs(), _Writable(changes)
        can_gain = can_gain_privilege()

        def above(path: str) -> list[str]:
            """The folders above it on its own mount."""
            point = mounts.point_of(path)
            return [one for one in lineage(path) if len(point) <= len(one) < len(path)]

        def visitors_of(root: str) -> list[Visitor]:
            mount = mounts.holding(root)
            options, fstype = (mount.options, mount.fstype) if mount else (frozenset(), "")
            visitors: list[Visitor] = [special]
            if is_under(root, given):
                visitors.append(checkouts)
            if can_gain and not options & {"nosuid", "noexec"}:
                visitors.append(programs)
            outer_roots = (one for one in above(root) if one in walk.roots)
            is_storage = "ro" not in options and fstype != "devtmpfs"
            if is_storage and not any(map(changes.can_write, outer_roots)):
                visitors.append(writable)
            return visitors

        walk.run(visitors_of, until)
        self.walk = walk
        self.sockets = [path for path, kind in special.found.items() if kind == stat.S_IFSOCK]
        self.devices = [path for path, kind in special.found.items() if kind != stat.S_IFSOCK]
        self.checkouts, self.programs = sorted(checkouts.found), programs.found
        # The topmost ones of each mount.
        found = writable.found.keys()
        self.writable = [path for path in sorted(found) if found.isdisjoint(above(path))]
