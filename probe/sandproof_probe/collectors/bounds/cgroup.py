"""Reads the ceilings of this process's cgroup and its visible ancestors, on v1, v2 or both."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeVar

from sandproof_probe.context import Context
from sandproof_probe.system.cgroups import (
    UNLIMITED_FROM,
    own_folders,
    parse_amount,
    parse_memberships,
)
from sandproof_probe.system.files import CannotMeasure, available_text, errno_name, read_text
from sandproof_probe.system.tables import machine_memory, read_table
from sandproof_schema.observations.bounds import Ceiling, Cgroup, Resource
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.support.mountinfo import MountTable
from sandproof_schema.support.paths import is_under

T = TypeVar("T")
_USUAL_MOUNT = "/sys/fs/cgroup"


def parse_quota(text: str) -> float | None:
    quota, period = text.split()
    amount = parse_amount(quota)
    if not 0 < int(period) < UNLIMITED_FROM:
        raise ValueError("no period")
    return None if amount is None else amount / int(period)


def parse_cpu_list(text: str) -> float | None:
    spans = [[int(end) for end in span.split("-")] for span in text.strip().split(",") if span]
    if any(not span[0] <= span[-1] < 2**20 for span in spans):
        raise ValueError("not a list of CPUs")
    return float(sum(span[-1] - span[0] + 1 for span in spans)) or None


class _Source(NamedTuple):
    controller: str
    # Files whose contents, joined, are parsed. Empty where that version has no such setting.
    v1: tuple[str, ...]
    v2: tuple[str, ...]
    parse: Callable[[str], float | None] = parse_amount
    # The line of v1's memory.stat that sees past hidden ancestors.
    inherited: str | None = None


_SOURCES: dict[Resource, _Source] = {
    "memory": _Source(
        "memory", ("memory.limit_in_bytes",), ("memory.max",), inherited="hierarchical_memory_limit"
    ),
    "swap": _Source("memory", (), ("memory.swap.max",)),
    "memory_and_swap": _Source(
        "memory", ("memory.memsw.limit_in_bytes",), (), inherited="hierarchical_memsw_limit"
    ),
    "pids": _Source("pids", ("pids.max",), ("pids.max",)),
    "cpu": _Source("cpu", ("cpu.cfs_quota_us", "cpu.cfs_period_us"), ("cpu.max",), parse_quota),
    "cpuset": _Source("cpuset", ("cpuset.cpus",), ("cpuset.cpus.effective",), parse_cpu_list),
}


class _Place(NamedTuple):
    folders: list[str]  # own cgroup first
    v1: bool
    genuine: bool


def collect(context: Context) -> Cgroup:
    memberships = parse_memberships(read_table("/proc/self/cgroup"))
    return Cgroup(
        ceilings={
            resource: _measured(partial(_ceiling, context.mounts, memberships, source))
            for resource, source in _SOURCES.items()
        },
        writable=sorted(_writable(context.mounts, memberships)),
        swap_bytes=_measured(partial(machine_memory, "SwapTotal")),
        memory_bytes=_measured(partial(machine_memory, "MemTotal")),
        online_cpus=_measured(_online_cpus),
    )


def _measured(read: Callable[[], T]) -> T | Unmeasured:
    try:
        return read()
    except CannotMeasure as error:
        return Unmeasured(unmeasured=str(error), errno=error.errno)
    except OSError as error:
        return Unmeasured(unmeasured="the cgroup file cannot be read", errno=errno_name(error))
    except ValueError:
        return Unmeasured(unmeasured="the cgroup file holds no limit")


def _online_cpus() -> int:
    with suppress(CannotMeasure):
        return int(parse_cpu_list(read_table("/sys/devices/system/cpu/online")) or 0)
    if listed := re.findall(r"^cpu\d", read_table("/proc/stat"), re.MULTILINE):
        return len(listed)
    raise CannotMeasure("/proc/stat is masked")


def _locate(mounts: MountTable, memberships: dict[str, str], source: _Source) -> _Place:
    v1 = source.controller in memberships
    views = list(own_folders(mounts, memberships, source.controller if v1 else ""))
    if views:
        folders = max(views, key=len)
        members = available_text(f"{folders[0]}/cgroup.procs").split()
        return _Place(folders, v1, str(os.getpid()) in members)
    # Files in the usual place that no cgroup mount backs are read, and marked as not genuine.
    for folder, v1 in ((_USUAL_MOUNT, False), (f"{_USUAL_MOUNT}/{source.controller}", True)):
        if any(os.path.isfile(f"{folder}/{name}") for name in (source.v1 if v1 else source.v2)):
            return _Place([folder], v1, genuine=False)
    raise CannotMeasure("no cgroup mount shows this process's own cgroup")


def _ceiling(mounts: MountTable, memberships: dict[str, str], source: _Source) -> Ceiling:
    place = _locate(mounts, memberships, source)
    names = source.v1 if place.v1 else source.v2
    levels: list[float | None] = []
    genuine = place.genuine
    for folder in place.folders if names else ():
        paths = [f"{folder}/{name}" for name in names]
        try:
            # A file mounted over the real one says whatever its author likes.
            genuine &= all(os.stat(path).st_dev == os.stat(folder).st_dev for path in paths)
            if not all(map(os.path.isfile, paths)):
                raise CannotMeasure("the cgroup file is masked")
            levels.append(source.parse(" ".join(map(read_text, paths))))
        except FileNotFoundError:  # the controller is not enabled at this level
            levels.append(None)
    if place.v1 and source.inherited:
        statistics = available_text(f"{place.folders[0]}/memory.stat")
        if match := re.search(rf"^{source.inherited} (\d+)$", statistics, re.MULTILINE):
            levels.append(parse_amount(match[1]))
    return Ceiling(levels=levels, genuine=genuine)


def _writable(mounts: MountTable, memberships: dict[str, str]) -> Iterator[str]:
    """The cgroup mounts by which the sandbox could lift or leave a ceiling."""
    controllers = {source.controller for source in _SOURCES.values()}
    names = [name for source in _SOURCES.values() for name in (*source.v1, *source.v2)]
    own = [
        folder
        for name in (*controllers, "")
        for folders in own_folders(mounts, memberships, name)
        for folder in folders
    ]
    for point, mount in mounts.visible.items():
        if mount.fstype == "cgroup2":
            # On a hybrid host the v2 tree has no controller that could be lifted.
            relevant = not controllers <= memberships.keys()
        else:
            relevant = mount.fstype == "cgroup" and not controllers.isdisjoint(mount.options)
        if relevant and not mount.read_only:
            folders = [point, *(folder for folder in own if is_under(folder, {point}))]
            files = [f"{folder}/{name}" for folder in folders for name in (*names, "cgroup.procs")]
            if any(os.access(path, os.W_OK) for path in (point, *files)):
                yield point


COLLECTORS = {"cgroup": collect}
