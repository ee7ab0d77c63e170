"""Ceilings as the cgroup files state them, and what outlives a task."""

from typing import Literal

from sandproof_schema.base import Many, Model, Text
from sandproof_schema.observations.unmeasured import Unmeasured

Resource = Literal["memory", "swap", "memory_and_swap", "pids", "cpu", "cpuset"]


class Ceiling(Model):
    """Bytes, tasks or CPUs at each visible level, own cgroup first. None is no limit."""

    levels: Many[float | None]
    # Whether the files belong to a cgroup file system that holds this process.
    genuine: bool


class Cgroup(Model):
    ceilings: dict[Resource, Ceiling | Unmeasured]
    writable: Many[Text]
    swap_bytes: int
    online_cpus: int


class Marker(Model):
    # Percent-encoded, so that a name that is not UTF-8 can be found again.
    folder: Text
    # None when the marker was there (on a look) or was read back (on a write).
    errno: Text | None


class Process(Model):
    pid: int
    started: int
    # A revisit leaves it out: it has not learnt the secrets that a name might hold.
    name: Text | None = None
    # Init, or a parent of the probe, that runs as another user: the task did not start it.
    infrastructure: bool


class Remains(Model):
    """What a pass found of an earlier one."""

    boot: Text | None
    looked: Many[Marker]
    processes: Many[Process]


class Persistence(Model):
    remains: Remains
    written: Many[Marker]
