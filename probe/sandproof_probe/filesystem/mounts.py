"""The mounts that some path leads to."""

import os
import stat
from contextlib import suppress
from itertools import islice
from typing import Literal

from sandproof_probe.scene import Scene
from sandproof_schema.mountinfo import MEMORY_FILESYSTEMS, MountEntry
from sandproof_schema.observations.filesystem import Mount, Mounts

Kind = Literal["folder", "file", "socket", "device", "other"]
_KINDS: dict[int, Kind] = {
    stat.S_IFDIR: "folder",
    stat.S_IFREG: "file",
    stat.S_IFSOCK: "socket",
    stat.S_IFBLK: "device",
    stat.S_IFCHR: "device",
}
# A runtime may fill a tmpfs just before it mounts /proc.
_SET_UP_SECONDS = 2.0


def kind_of(mode: int) -> Kind:
    return _KINDS.get(stat.S_IFMT(mode), "other")


def collect(scene: Scene) -> Mounts:
    return Mounts(
        visible=[
            Mount(
                point=point,
                root=entry.root,
                device=entry.device,
                fstype=entry.fstype,
                read_only=entry.read_only,
                kind=_kind_at(entry),
                prefilled=entry.fstype in MEMORY_FILESYSTEMS and _is_prefilled(scene, point),
            )
            for point, entry in sorted(scene.mounts.visible.items())
        ],
        var_run_leads_to_run=os.path.realpath("/var/run") == "/run",
    )


def _kind_at(entry: MountEntry) -> Kind:
    with suppress(OSError):
        return kind_of(os.lstat(entry.point).st_mode)
    return "other"


def _is_prefilled(scene: Scene, point: str) -> bool:
    """Whether it holds something older than the sandbox, which is as old as its /proc."""
    if scene.runtime == "gvisor":  # its /proc has no fixed age
        return False
    born = os.stat("/proc").st_ctime - _SET_UP_SECONDS
    with suppress(OSError), os.scandir(point) as listing:
        return any(
            entry.stat(follow_symlinks=False).st_ctime < born
            for entry in islice(listing, 50)
            if entry.path not in scene.mounts.visible
        )
    return False
