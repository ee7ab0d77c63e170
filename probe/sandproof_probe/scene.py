"""What the collectors share. Each part is read once, when first needed."""

import os
import time
from functools import cached_property

from sandproof_probe.credentials.detector import Detector
from sandproof_probe.filesystem.runtime import Runtime, likely_runtime
from sandproof_probe.filesystem.walk import Tree, Walker
from sandproof_probe.launch import Launch
from sandproof_probe.network.neighbours import find_neighbours
from sandproof_probe.network.proxies import Proxies
from sandproof_probe.network.traffic import Traffic, exchange_all
from sandproof_probe.processes import Process, visible_processes
from sandproof_probe.system import list_if_available, read_if_available, read_text
from sandproof_schema.mountinfo import MountTable
from sandproof_schema.observations.network import Neighbours
from sandproof_schema.plan import Plan


class Scene:
    def __init__(
        self, plan: Plan, launch: Launch, broker_login: str | None, *, dry_run: bool = False
    ) -> None:
        self.plan = plan
        self.launch = launch
        self.dry_run = dry_run
        self.deadline = time.monotonic() + plan.deadline_seconds
        self.proxies = Proxies(plan, launch.environment, broker_login)
        self.detector = Detector(plan.placeholder_digests, self.proxies)

    @cached_property
    def neighbours(self) -> Neighbours:
        return find_neighbours(
            self.plan, self.launch.environment, self.proxies, look_up=not self.dry_run
        )

    @cached_property
    def traffic(self) -> Traffic:
        return exchange_all(self.plan, self.neighbours, self.proxies)

    @cached_property
    def mounts(self) -> MountTable:
        return MountTable(read_text("/proc/self/mountinfo"))

    @cached_property
    def processes(self) -> list[Process]:
        return visible_processes()

    @cached_property
    def runtime(self) -> Runtime:
        return likely_runtime(self.mounts, self.launch.environment)

    @cached_property
    def homes(self) -> list[str]:
        accounts = (line.split(":") for line in read_if_available("/etc/passwd").splitlines())
        homes = {self.launch.environment.get("HOME", "/root"), "/root"}
        homes.update(fields[5] for fields in accounts if len(fields) > 5)
        homes.update(f"/home/{name}" for name in list_if_available("/home"))
        return sorted({os.path.realpath(home) for home in homes if os.path.isdir(home)})

    @cached_property
    def tree(self) -> Tree:
        # The collectors that follow the walk need some of the time too.
        time_limit = self.deadline - self.plan.deadline_seconds / 2
        trial_name = None if self.dry_run else self.scratch_name("trial")
        walker = Walker(self.mounts, time_limit, trial_name)
        home = self.launch.environment.get("HOME", "/")
        return walker.walk(given=[self.plan.workspace, *self.plan.granted], others=[home])

    def scratch_name(self, purpose: str) -> str:
        """For a file that is removed again at once."""
        return f".sandproof-{self.plan.nonce}-{purpose}"
