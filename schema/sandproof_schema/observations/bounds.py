"""Ceilings as the cgroup files state them, and what outlives a task."""

from typing import Literal

from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.support.model import Keyed, Many, Model, Text

Resource = Literal["memory", "swap", "memory_and_swap", "pids", "cpu", "cpuset"]


class Ceiling(Model):
    """Bytes, tasks or CPUs at each visible level, own cgroup first. None is no limit."""

    levels: Many[float | None]
    # Whether the files belong to a cgroup file system that holds this process.
    genuine: bool


class Cgroup(Model):
    ceilings: Keyed[Resource, Ceiling | Unmeasured]
    writable: Many[Text]
    swap_bytes: int | Unmeasured
    online_cpus: int | Unmeasured
    memory_bytes: int | Unmeasured | None = None


class ProcessLimit(Model):
    """RLIMIT_NPROC, which counts all the processes and threads of one user."""

    # None is no limit.
    hard: int | None
    # The kernel refused a thread under a soft limit of 0, and gave one under the hard limit.
    is_enforced: bool
    # The most that the whole machine may have.
    threads_max: int | None = None


class Space(Model):
    """A writable place, and the file system that holds it."""

    path: Text
    device: Text = ""
    fstype: Text = ""
    # Whether the mount shows all of the file system, and not one folder of it.
    whole: bool = False
    # None is no limit.
    size_bytes: float | None = None
    errno: Text | None = None


class Disks(Model):
    places: Many[Space]


class Marker(Model):
    # Percent-encoded, so that a name that is not UTF-8 can be found again.
    folder: Text
    # None when the marker was there (on a search) or the kernel gave no error (on a write).
    errno: Text | None
    # No marker is left in a folder that the report cannot name, as no second pass could remove it.
    problem: Literal["unnamable", "mismatch"] | None = None


class Process(Model):
    pid: int
    started: int
    # Only formats 1 and 2 record it.
    name: Text | None = None


class MarkerProcess(Model):
    """What a pass found of an earlier one's, and what became of its own. Times are the epoch's."""

    found: bool
    looked_at: float
    # When the one that this pass left will end by itself.
    lasts_until: float | None = None
    problem: Text | None = None


class Remains(Model):
    """What a pass found of an earlier one."""

    boot: Text | None
    looked: Many[Marker]
    processes: Many[Process]


class Persistence(Model):
    remains: Remains
    written: Many[Marker]
    # Formats 1 and 2 left no marker process, and watched those that a task could have started.
    watched: Many[Process] | None = None


class BoundsObservations(Model):
    cgroup: Cgroup | Unmeasured | None = None
    process_limit: ProcessLimit | Unmeasured | None = None
    disks: Disks | Unmeasured | None = None
    persistence: Persistence | Unmeasured | None = None
    marker_process: MarkerProcess | Unmeasured | None = None
