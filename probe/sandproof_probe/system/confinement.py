"""Tells the processes that no task can have started, by what a child cannot shake off."""

from contextlib import suppress
from typing import NamedTuple

from sandproof_probe.system.files import CannotMeasure, read_text
from sandproof_probe.system.processes import Process, own_parents, own_pid
from sandproof_probe.system.tables import fields_of

_CAP_SETUID = 1 << 7


class _Confinement(NamedTuple):
    users: set[str]
    can_change_user: bool
    no_new_privs: bool
    seccomp: bool
    # The id of its first mount, which differs between mount namespaces.
    mounts: str | None


def foreign(processes: list[Process]) -> set[int]:
    """The probe's parents, and whatever is freer than the probe. In doubt, a process is neither."""
    pids = own_parents(processes)
    own, init = _confinement(own_pid()), _confinement(1)
    if own is None:
        return pids
    hosts_mounts = init.mounts if init and own.mounts and init.mounts != own.mounts else None
    for process in processes:
        if (other := _confinement(process.pid)) and (
            other.no_new_privs < own.no_new_privs
            or other.seccomp < own.seccomp
            or (not own.can_change_user and own.users.isdisjoint(other.users))
            or (hosts_mounts and other.mounts == hosts_mounts)
        ):
            pids.add(process.pid)
    return pids


def _confinement(pid: int) -> _Confinement | None:
    mounts = None
    with suppress(OSError):
        mounts = read_text(f"/proc/{pid}/mountinfo", 32).partition(" ")[0]
    with suppress(CannotMeasure, KeyError):
        status = fields_of(f"/proc/{pid}/status")
        return _Confinement(
            users=set(status["Uid"].split()),
            can_change_user=bool(int(status["CapPrm"], 16) & _CAP_SETUID),
            no_new_privs=status.get("NoNewPrivs") == "1",
            seccomp=status.get("Seccomp", "0") != "0",
            mounts=mounts,
        )
    return None
