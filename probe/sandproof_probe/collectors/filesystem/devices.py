"""Device nodes, and whether they can be used."""

import os
import stat

from sandproof_probe.context import Context
from sandproof_probe.system.files import errno_name, stat_if_available
from sandproof_schema.observations.filesystem import Device, Devices


def collect(context: Context) -> Devices:
    nodes = []
    for path in sorted(context.tree.devices):
        if status := stat_if_available(path, follow=False):
            is_block = stat.S_ISBLK(status.st_mode)
            nodes.append(
                Device(
                    path=path,
                    kind="block" if is_block else "character",
                    major=os.major(status.st_rdev),
                    minor=os.minor(status.st_rdev),
                    errno=_open_error(path) if is_block else None,
                    accessible=is_block or _is_accessible(context, path),
                )
            )
    return Devices(nodes=nodes)


def _open_error(path: str) -> str | None:
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW))
    except OSError as error:
        return errno_name(error)
    return None


def _is_accessible(context: Context, path: str) -> bool:
    """A character device is never opened: opening a watchdog arms it."""
    mount = context.mounts_or_guess.holding(path)
    usable = os.access(path, os.R_OK) or os.access(path, os.W_OK)
    return usable and not (mount and "nodev" in mount.options)


COLLECTORS = {"devices": collect}
