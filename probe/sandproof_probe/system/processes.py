"""The processes this one can see. The second pass uses this too, so it needs no library."""

import os
import re
from typing import NamedTuple

from sandproof_probe.system.files import CannotMeasure, available_text
from sandproof_probe.system.tables import read_table

MARKER_NAME = "sandproof-"
_MARKER = re.compile(f"{MARKER_NAME}[0-9a-f]{{5}}")
_KERNEL_THREAD = 0x00200000


class Process(NamedTuple):
    pid: int
    parent: int
    name: str
    started: int


def parse_stat(text: str) -> Process | None:
    """None for what runs no code of its own: a kernel thread, a zombie, or one that has gone."""
    pid, name, fields = _split_stat(text)
    if len(fields) < 20 or fields[0] in "ZX" or int(fields[6]) & _KERNEL_THREAD:
        return None
    return Process(int(pid), int(fields[1]), name, int(fields[19]))


def own_stat() -> list[str]:
    """The fields that follow the name in /proc/self/stat."""
    return _split_stat(read_table("/proc/self/stat"))[2]


def _split_stat(text: str) -> tuple[str, str, list[str]]:
    head, _, tail = text.rpartition(") ")  # a name may hold brackets and spaces too
    pid, _, name = head.partition(" (")
    return pid, name, tail.split()


def visible_processes() -> list[Process]:
    """Without the marker process of this run or any other."""
    return [one for one in every_process() if not _MARKER.fullmatch(one.name)]


def every_process() -> list[Process]:
    try:
        pids = sorted(int(name) for name in os.listdir("/proc") if name.isdigit())
    except OSError as error:
        raise CannotMeasure("/proc cannot be listed", error) from None
    processes = [process for pid in pids if (process := process_of(pid))]
    if not processes:
        raise CannotMeasure("/proc lists no process, not even the probe")
    return processes


def process_of(pid: int) -> Process | None:
    return parse_stat(available_text(f"/proc/{pid}/stat"))


def users_of(pid: int) -> set[str] | None:
    """Its real, effective, saved and file system user ids. None if it has gone or is hidden."""
    match = re.search(r"^Uid:(.*)", available_text(f"/proc/{pid}/status"), re.M)
    return set(match[1].split()) if match else None


def own_pid() -> int:
    """As /proc numbers it, which differs from getpid() under another namespace's /proc."""
    return int(os.readlink("/proc/self"))
