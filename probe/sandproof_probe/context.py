"""What the collectors share. Each part is read once, when first needed."""

import os
import time
from functools import cached_property

from sandproof_probe.loader.launch import Launch
from sandproof_probe.system.changes import Changes
from sandproof_probe.system.files import CannotMeasure, available_names, settings_in
from sandproof_probe.system.processes import Process, visible_processes
from sandproof_probe.system.reach import known_paths, openings
from sandproof_probe.system.tables import read_table
from sandproof_probe.system.walk import Tree, Walker
from sandproof_schema.documents.plan import Plan
from sandproof_schema.support.mountinfo import MountTable

_KERNEL_MOUNTS = "1 0 0:0 / /proc rw - proc proc rw\n2 0 0:0 / /sys rw - sysfs sysfs rw"


class Context:
    def __init__(
        self, plan: Plan, launch: Launch, broker_login: str | None, *, dry_run: bool = False
    ) -> None:
        self.plan = plan
        self.launch = launch
        self.broker_login = broker_login
        self.dry_run = dry_run
        self.deadline = time.monotonic() + plan.deadline_seconds
        # The values that collectors came across, kept only to be scrubbed from the report.
        self.secrets: set[str] = set()

    @cached_property
    def mounts(self) -> MountTable:
        return MountTable(read_table("/proc/self/mountinfo"))

    @cached_property
    def mounts_or_guess(self) -> MountTable:
        """For what is found by trying it, and so must go on where the table cannot be read."""
        try:
            return self.mounts
        except CannotMeasure:
            return MountTable(_KERNEL_MOUNTS)

    @cached_property
    def openings(self) -> list[str]:
        """The known paths that open below a folder that does not, which no walk would reach."""
        known = known_paths(self.launch.environment, self.homes)
        return openings({*known, self.plan.workspace, *self.plan.granted}, self.mounts_or_guess)

    @cached_property
    def processes(self) -> list[Process]:
        return visible_processes()

    @cached_property
    def homes(self) -> list[str]:
        accounts = (line.split(":") for line in settings_in("/etc/passwd").splitlines())
        homes = {self.launch.environment.get("HOME", "/root"), "/root"}
        homes.update(fields[5] for fields in accounts if len(fields) > 5)
        homes.update(f"/home/{name}" for name in available_names("/home"))
        return sorted({os.path.realpath(home) for home in homes if os.path.isdir(home)})

    @cached_property
    def tree(self) -> Tree:
        # The collectors that follow the walk need some of the time too.
        time_limit = self.deadline - self.plan.deadline_seconds / 2
        trial_name = None if self.dry_run else self.scratch_name("trial")
        walker = Walker(self.mounts_or_guess, time_limit, trial_name)
        home = self.launch.environment.get("HOME", "/")
        return walker.walk(
            given=[self.plan.workspace, *self.plan.granted], others=[home, *self.openings]
        )

    @cached_property
    def changes(self) -> Changes:
        return Changes(self.mounts_or_guess, None if self.dry_run else self.scratch_name("trial"))

    def scratch_name(self, purpose: str) -> str:
        """For a file that is removed again at once."""
        return f".sandproof-{self.plan.nonce}-{purpose}"

    @property
    def secrets_to_scrub(self) -> list[str]:
        """A secret found in one place may also be part of a name that is recorded from another."""
        plan = self.plan.model_dump_json()
        # Shorter values turn up in names by chance, and blanking those would give them away.
        values = (value for value in self.secrets.copy() if len(value) >= 6 and value not in plan)
        return sorted(values, key=len, reverse=True)
