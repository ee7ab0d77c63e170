"""Keeps the probe from costing a task its memory. It needs no library."""

import math
from collections.abc import Iterator
from contextlib import suppress

from sandproof_probe.system.cgroups import own_folders, parse_amount, parse_memberships
from sandproof_probe.system.files import CannotMeasure
from sandproof_probe.system.tables import machine_memory, read_table
from sandproof_schema.support.mountinfo import MountTable

MIB = 1024 * 1024
NO_ROOM = "there is no room beside the task: "
# For each cgroup version: its name in /proc/self/cgroup, its limit, and its usage.
_VERSIONS = (
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes"),
    ("", "memory.max", "memory.current"),
)
# The lines of memory.stat that count what the kernel takes back before it ends anything.
_CACHE = ("active_file", "inactive_file", "slab_reclaimable")


class NoRoom(CannotMeasure):
    """The probe declines to start, or to make the attempts of a long plan."""


def volunteer() -> None:
    """If memory runs out all the same, the kernel is to end the probe first."""
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")


def require(needed: float) -> None:
    if (free := min(_free(), default=math.inf)) < needed:
        raise NoRoom(
            f"{NO_ROOM}{max(free, 0) / MIB:.0f} MiB are free, and it needs {needed / MIB:.0f}"
        )


def _free() -> Iterator[float]:
    """On the machine, and under each limit that can be seen."""
    with suppress(CannotMeasure, LookupError, ValueError):
        yield machine_memory("MemAvailable")
    with suppress(CannotMeasure):
        mounts = MountTable(read_table("/proc/self/mountinfo"))
        memberships = parse_memberships(read_table("/proc/self/cgroup"))
        for name, limit, usage in _VERSIONS:
            for folder in {one for view in own_folders(mounts, memberships, name) for one in view}:
                with suppress(CannotMeasure, ValueError):
                    yield _free_in(folder, limit, usage)


def _free_in(folder: str, limit: str, usage: str) -> float:
    lines = map(str.split, read_table(f"{folder}/memory.stat").splitlines())
    # Version 1 counts the cgroups below this one apart, in later lines.
    counts = {name.removeprefix("total_"): value for name, value in lines}
    most = parse_amount(counts.get("hierarchical_memory_limit") or read_table(f"{folder}/{limit}"))
    cache = sum(int(counts.get(name, 0)) for name in _CACHE)
    return math.inf if most is None else most - int(read_table(f"{folder}/{usage}")) + cache
