"""Device nodes, those that the task could make too, and whether they can be used."""

import os
import re
import stat
from collections.abc import Iterable, Iterator

from sandproof_probe.context import Context
from sandproof_probe.system import cgroups
from sandproof_probe.system.files import (
    available_names,
    available_text,
    errno_name,
    stat_if_available,
)
from sandproof_probe.system.privilege import own_capabilities
from sandproof_probe.system.scratch import permits_block_device
from sandproof_schema.observations.filesystem import Device, Devices, MadeDevices

# The kernel gives a block driver no higher one.
_MAJORS = range(1, 512)
_MOST_LISTED = 256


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


def made_devices(context: Context) -> MadeDevices:
    """The rules of cgroup v2 cannot be read, so the kernel is asked about each likely number."""
    paths = node_paths(context)
    numbers = dict.fromkeys(_likely_numbers(context) if paths else ())
    for path in paths:
        answers = {
            f"{major}:{minor}": permits_block_device(path, os.makedev(major, minor))
            for major, minor in numbers
            if major  # 0 is for file systems with no device
        }
        if any(answer is not None for answer in answers.values()):
            return MadeDevices(permitted=[*filter(answers.get, answers)][:_MOST_LISTED])
    return MadeDevices(permitted=[])


def node_paths(context: Context) -> list[str]:
    """Where a node is tried, until a file system takes one. The private ones come first."""
    if "CAP_MKNOD" not in own_capabilities("CapPrm"):
        return []
    usual, mounts = ("/dev", "/dev/shm", "/tmp"), context.mounts_or_guess
    one_a_mount = {mounts.point_of(one): one for one in _writable(context.tree.writable)}
    folders = dict.fromkeys(_writable((*usual, *context.given, *one_a_mount.values())))
    return [os.path.join(folder, context.scratch_name("node")) for folder in folders]


def _writable(paths: Iterable[str]) -> Iterator[str]:
    return (path for path in paths if os.path.isdir(path) and os.access(path, os.W_OK))


def _likely_numbers(context: Context) -> Iterator[tuple[int, int]]:
    """The disks that can be seen, those that cgroup v1's rules name, and each driver's first."""
    mounts = context.mounts_or_guess
    named = [mount.device for mount in mounts.visible.values()] + available_names("/sys/dev/block")
    pairs = re.findall(r"(\d+):(\d+)", " ".join(named))
    pairs += re.findall(r"(?m)^ *(\d+) +(\d+) ", available_text("/proc/partitions"))
    memberships = cgroups.parse_memberships(available_text("/proc/self/cgroup"))
    for own, *_ in cgroups.own_folders(mounts, memberships, "devices"):
        pairs += re.findall(r"(?m)^b (\d+|\*):(\d+|\*) ", available_text(f"{own}/devices.list"))
    for major, minor in (*pairs, ("*", "*")):
        majors = _MAJORS if major == "*" else [int(major)]
        yield from ((one, 0 if minor == "*" else int(minor)) for one in majors)


COLLECTORS = {"devices": collect, "made_devices": made_devices}
