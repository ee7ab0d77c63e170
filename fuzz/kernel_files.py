"""mountinfo and cgroup files. A parser may refuse its input only with a ValueError."""

from contextlib import suppress

from sandproof_probe.collectors.bounds import cgroup
from sandproof_probe.system import cgroups
from sandproof_schema.observations.bounds import Ceiling
from sandproof_schema.support.mountinfo import MountTable
from sandproof_schema.support.paths import is_under

MOUNT_SEEDS = [
    b"1 0 8:1 / / rw - ext4 /dev/a rw\n"
    b"2 1 0:2 /x\\040y /a/b ro shared:1 - tmpfs t rw\n"
    b"3 1 0:3 / /a rw - cgroup2 c rw\n"
    b"4 3 0:4 / /a rw - proc p rw\n"
]
CGROUP_SEEDS = [
    b"max\n",
    b"9223372036854771712",
    b"50000 100000\n",
    b"0-3,8\n",
    b"3:cpu,pids:/a\n0::/",
]


def check_mountinfo(data: bytes) -> None:
    try:
        table = MountTable(data.decode(errors="surrogateescape"))
    except ValueError:
        return
    assert set(table.visible.values()) <= set(table.entries)
    for entry in table.entries:
        holder = table.holding(entry.point)
        assert holder is None or is_under(entry.point, {holder.point})


def check_cgroup(data: bytes) -> None:
    text = data.decode(errors="surrogateescape")
    assert all(path in text for path in cgroups.parse_memberships(text).values())
    levels = []
    for parse in (cgroups.parse_amount, cgroup.parse_quota, cgroup.parse_cpu_list):
        with suppress(ValueError):
            levels.append(parse(text))
    ceiling = Ceiling(levels=levels, genuine=True)
    assert all(level is None or level >= 0 for level in ceiling.levels)
