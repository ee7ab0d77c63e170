"""What the collectors share. Each part is read once, when first needed."""

import os
import time
from functools import cached_property

from sandproof_probe.loader.launch import Launch
from sandproof_probe.system.changes import Changes
from sandproof_probe.system.files import CannotMeasure, available_names, settings_in
from sandproof_probe.system.privilege import can_gain_privilege
from sandproof_probe.system.processes import Process, visible_processes
from sandproof_probe.system.reach import known_paths, openings
from sandproof_probe.system.survey import Survey
from sandproof_probe.system.tables import read_table
from sandproof_probe.system.walk import Walk
from sandproof_schema.documents.plan import Plan
from sandproof_schema.support.mountinfo import MountTable
from sandproof_schema.tables import credential_places, programs, usual_paths

_KERNEL_MOUNTS = "1 0 0:0 / /proc rw - proc proc rw\n2 0 0:0 / /sys rw - sysfs sysfs rw"


class Context:
    def __init__(
        self,
        plan: Plan,
        launch: Launch,
        broker_login: str | None,
        *,
        dry_run: bool = False,
        may_ask: bool = False,
    ) -> None:
        self.plan = plan
        self.launch = launch
        self.broker_login = broker_login
        self.dry_run = dry_run
        self.may_ask = may_ask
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
    def given(self) -> list[str]:
        plan = self.plan
        return list(map(os.path.realpath, (plan.workspace, *plan.granted, *plan.persistent)))

    @cached_property
    def roots(self) -> list[str]:
        """Where the walk starts, likely places first. Some lie below a closed folder."""
        mounts, home = self.mounts_or_guess, self.launch.environment.get("HOME", "/")
        named = (*credential_places.SECRET_FOLDERS, *self.plan.credential_files, home, *self.homes)
        tops = (f"/{name}" for name in available_names("/") or usual_paths.TOP_FOLDERS)
        roots = (*map(os.path.realpath, named), *self.given, *self.openings, *tops, *mounts.visible)
        return list(dict.fromkeys((*roots, "/")))

    def walk(self, *more_roots: str) -> Walk:
        return Walk((*self.roots, *more_roots), self.mounts_or_guess, self.changes)

    @cached_property
    def tree(self) -> Survey:
        on_path = filter(None, self.launch.environment.get("PATH", "").split(":"))
        usual = (*programs.PROGRAM_FOLDERS, *on_path, *programs.STOCK_PATHS)
        present = filter(os.path.exists, usual) if can_gain_privilege() else ()
        # The collectors that follow need some of the time too.
        until = self.deadline - self.plan.deadline_seconds / 3
        walk = self.walk(*map(os.path.realpath, present))
        return Survey(walk, self.mounts_or_guess, self.changes, self.given, until)

    @cached_property
    def changes(self) -> Changes:
        trial_name = None if self.dry_run else self.scratch_name("trial")
        return Changes(
            self.mounts_or_guess, self.given, trial_name, beside_a_task=self.plan.preflight
        )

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
