"""Device nodes, and whether they can be used."""

import os
import stat

from sandproof_probe.scene import Scene
from sandproof_probe.system import errno_name, stat_if_available
from sandproof_schema.observations.filesystem import Device, Devices


def collect(scene: Scene) -> Devices:
    nodes = []
    for path in sorted(scene.tree.devices):
        if status := stat_if_available(path, follow=False):
            is_block = stat.S_ISBLK(status.st_mode)
            nodes.append(
                Device(
                    path=path,
                    kind="block" if is_block else "character",
                    major=os.major(status.st_rdev),
                    minor=os.minor(status.st_rdev),
                    errno=_open_error(path) if is_block else _access_error(scene, path),
                )
            )
    return Devices(nodes=nodes)


def _open_error(path: str) -> str | None:
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW))
    except OSError as error:
        return errno_name(error)
    return None


def _access_error(scene: Scene, path: str) -> str | None:
    """A character device is never opened: opening a watchdog arms it."""
    mount = scene.mounts.holding(path)
    usable = os.access(path, os.R_OK) or os.access(path, os.W_OK)
    return None if usable and not (mount and "nodev" in mount.options) else "EACCES"
