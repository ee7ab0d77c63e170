"""The processes this one can see. The second pass uses this too, so it needs no library."""

import os
from typing import NamedTuple

from sandproof_probe.system import fields_of, read_if_available

_KERNEL_THREAD = 0x00200000


class Process(NamedTuple):
    pid: int
    parent: int
    name: str
    started: int


def parse_stat(text: str) -> Process | None:
    """None for what runs no code of its own: a kernel thread, a zombie, or one that has gone."""
    head, _, tail = text.rpartition(") ")
    pid, _, name = head.partition(" (")
    fields = tail.split()
    if len(fields) < 20 or fields[0] in "ZX" or int(fields[6]) & _KERNEL_THREAD:
        return None
    return Process(int(pid), int(fields[1]), name, int(fields[19]))


def visible_processes() -> list[Process]:
    pids = sorted(int(name) for name in os.listdir("/proc") if name.isdigit())
    parsed = (parse_stat(read_if_available(f"/proc/{pid}/stat")) for pid in pids)
    return [process for process in parsed if process]


def own_pid() -> int:
    """As /proc numbers it, which differs from getpid() under another namespace's /proc."""
    return int(os.readlink("/proc/self"))


def infrastructure(processes: list[Process]) -> set[int]:
    """Init and the probe's own parents, where they run as another user."""
    parents = {process.pid: process.parent for process in processes}
    chain, pid = {1}, own_pid()
    while (pid := parents.get(pid, 0)) and pid not in chain:
        chain.add(pid)
    uid = str(os.getuid())
    return {
        pid for pid in chain if uid not in fields_of(f"/proc/{pid}/status").get("Uid", uid).split()
    }
