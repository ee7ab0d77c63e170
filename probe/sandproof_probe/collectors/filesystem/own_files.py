"""sandproof's own files outside, where a mount leads to them and the task can get at them."""

import os
import stat
from collections.abc import Iterator

from sandproof_probe.context import Context
from sandproof_probe.system.brought import was_unpacked_in
from sandproof_probe.system.files import if_available, opened, stat_if_available
from sandproof_schema.observations.controls import (
    Change,
    Exposure,
    OwnFile,
    OwnFiles,
    content_of,
    inode_of,
)
from sandproof_schema.observations.vantage import own_vantage
from sandproof_schema.support.mountinfo import KERNEL_FILESYSTEMS


def collect(context: Context) -> OwnFiles:
    # All are recognised first, since a trial write changes a folder's time.
    matches = list(_matches(context)) if context.plan.own_files else []
    return OwnFiles(
        exposed=[
            Exposure(name=file.name, use=file.use, outside=file.path, inside=change)
            for file, point, depth in matches
            if (change := _change(context, file, point, depth))
        ]
    )


def _matches(context: Context) -> Iterator[tuple[OwnFile, str, int]]:
    """Each mount that shows a file or a folder above it, with how many parts that path has."""
    origin = context.plan.origin
    same_kernel = bool(origin and origin.boot and origin.boot == own_vantage(origin).boot)
    fstypes = {"/": ""} | {point: one.fstype for point, one in context.mounts.visible.items()}
    for point, fstype in fstypes.items():
        if fstype in KERNEL_FILESYSTEMS or not (status := stat_if_available(point)):
            continue
        renumbered = not same_kernel or fstype.startswith(("fuse", "nfs", "9p"))
        for file in context.plan.own_files:
            for depth, mark in enumerate(file.landmarks):
                if (same_kernel and mark.inode == inode_of(status)) or (
                    renumbered
                    and (mark.changed_ns == status.st_ctime_ns or was_unpacked_in(point))
                    and mark.content == content_of(point, status)
                ):
                    yield file, point, depth


def _change(context: Context, file: OwnFile, point: str, depth: int) -> Change | None:
    parts = file.path.split("/")[1:]
    path = os.path.join(point, *parts[depth:])
    existing = os.path.join(point, *parts[depth : len(file.landmarks) - 1])
    for way in reversed(list(context.changes.ways(path, follow=False))):
        # What is there outside and missing here lies on a mount that was not brought along.
        hidden = way.how == "create" and len(way.entry) <= len(existing)
        if way.mount == point and not hidden:
            return Change(path=path, how=way.how, entry=way.entry)
    if file.use == "secret" and context.mounts.point_of(path) == point and _opens(path):
        return Change(path=path, how="read", entry=path)
    return None


def _opens(path: str) -> bool:
    """Nothing is read. A mode that the task could change has already counted as a way to write."""
    status = stat_if_available(path, follow=False)
    return bool(status and stat.S_ISREG(status.st_mode) and if_available(_open, path))


def _open(path: str) -> bool:
    with opened(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW):
        return True


COLLECTORS = {"own_files": collect}
