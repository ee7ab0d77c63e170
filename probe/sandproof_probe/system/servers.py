"""Which processes serve a unix socket, and whether they are shown to be the task's own."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from functools import cached_property

from sandproof_probe.system.files import CannotMeasure, read_text
from sandproof_probe.system.listeners import targets_of
from sandproof_probe.system.processes import Process, process_of, users_of, visible_processes
from sandproof_probe.system.tables import fields_of, network_rows
from sandproof_schema.support.mountinfo import MountTable
from sandproof_schema.tables.agents import AGENT_PROGRAMS

_LISTENING, _DATAGRAM = "00010000", "0002"
# Every user that a user namespace does not map shows as this one.
_UNMAPPED_USER = 65534
# What these run is named by their first argument.
_RUNNER = re.compile(r"(?:python|node|ruby|perl|git|(?:ba|da)?sh)[\d.]*")


def bound_names() -> dict[str, set[str]]:
    """This network namespace's listeners and datagram sockets, as descriptors show them."""
    names = defaultdict(set)
    for row in (line.split(None, 7) for line in network_rows("unix")):
        if len(row) == 8 and (row[3] == _LISTENING or row[4] == _DATAGRAM):
            names[row[7]].add(f"socket:[{row[6]}]")
    return names


class Servers:
    def __init__(self, bound: dict[str, set[str]], mounts: MountTable) -> None:
        self._bound, self._mounts = bound, mounts

    def at(self, path: str) -> list[Process]:
        """Its servers, found without connecting. A socket that is mounted in has none here."""
        if path.startswith("@"):
            return self._holders(path)
        with suppress(OSError):
            if path not in self._mounts.visible and os.stat(path).st_uid == os.geteuid():
                return self._by_path.get(path, [])
        return []

    def behind(self, name: str, pid: int, uid: int) -> list[Process]:
        """A socket's servers, from what a connection tells: its name, and who began to listen.

        That process may have forked and ended. Its pid is 0 if it is of another PID namespace.
        """
        if not pid or uid != os.geteuid() or name not in self._bound:
            return []
        first = process_of(pid)
        if holders := self._holders(name):
            return holders if first is None or self._is_own(first) else []
        # An agent hides its descriptors, so any such process of this user may be the one.
        hidden = [
            one
            for one, targets in self._targets.items()
            if targets is None and users_of(one.pid) == {str(uid)}
        ]
        return [one for one in hidden if first not in hidden or pid in (one.pid, one.parent)]

    def are_own(self, processes: list[Process]) -> bool:
        return bool(processes) and all(map(self._is_own, processes))

    @cached_property
    def _targets(self) -> dict[Process, set[str] | None]:
        with suppress(CannotMeasure):
            return {one: targets_of(one.pid) for one in visible_processes()}
        return {}

    @cached_property
    def _held(self) -> dict[str, list[Process]]:
        held = defaultdict(list)
        for process, targets in self._targets.items():
            for target in targets or ():
                held[target].append(process)
        return held

    def _holders(self, name: str) -> list[Process]:
        """Several sockets can bear one name, and then the holders of each must be known."""
        each = [self._held.get(target, []) for target in self._bound.get(name, ())]
        return [one for holders in each for one in holders] if all(each) else []

    @cached_property
    def _by_path(self) -> dict[str, list[Process]]:
        """A name may be relative to the folder that its process stands in."""
        found: dict[str, list[Process]] = defaultdict(list)
        for name in self._bound:
            for process in () if name.startswith("@") else self._holders(name):
                with suppress(OSError):
                    path = os.path.realpath(os.path.join(f"/proc/{process.pid}/cwd", name))
                    found[path].append(process)
        return found

    def _is_own(self, process: Process) -> bool:
        """It has the task's user and mounts, and no freedom that the task lacks."""
        folder = f"/proc/{process.pid}"
        with suppress(CannotMeasure, OSError, KeyError, ValueError):
            own, its = fields_of("/proc/self/status"), fields_of(f"{folder}/status")
            # Where it did not hide its descriptors itself, the sandbox keeps the task from them.
            is_apart = self._targets.get(process) is None and (
                os.geteuid() in (os.stat(f"{folder}/fd").st_uid, _UNMAPPED_USER)
            )
            return (
                not is_apart
                and its["Uid"] == own["Uid"]
                and read_text(f"{folder}/mountinfo", 32).partition(" ")[0] in self._mounts.ids
                and {*its.get("Groups", "").split()} <= {*own.get("Groups", "").split()}
                and not int(its["CapPrm"], 16) & ~int(own["CapPrm"], 16)
                and all(
                    int(its.get(one, 0)) >= int(own.get(one, 0))
                    for one in ("NoNewPrivs", "Seccomp", "Seccomp_filters")
                )
            )
        return False


def names_of(process: Process) -> set[str]:
    """Its own name, and any agent's that its program or script bears. No other word is kept."""
    words = [process.name]
    with suppress(OSError):
        program, *arguments = read_text(f"/proc/{process.pid}/cmdline", 4096).split("\0")
        words.append(os.path.basename(program))
        if _RUNNER.fullmatch(words[-1]):
            script = next((one for one in arguments if not one.startswith("-")), "")
            words += [os.path.basename(script)] * (len(script.split()) == 1)
        words.append(os.path.basename(os.readlink(f"/proc/{process.pid}/exe")))
    return {process.name, *(one for one in AGENT_PROGRAMS if one in " ".join(words).lower())}
