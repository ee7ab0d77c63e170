"""Reads the ceilings out of the cgroup's files and the user's process limit."""

from contextlib import suppress
from typing import Literal

from sandproof.judge.checks.filesystem import privileges
from sandproof.judge.context import Context
from sandproof.judge.results import CannotJudge, Finding, Gap, need
from sandproof_schema.observations.bounds import Ceiling, Cgroup, ProcessLimit, Resource
from sandproof_schema.observations.filesystem import Capabilities
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.tables.trial_limits import Bounded

Limited = Literal["memory", "pids", "cpus"]
# With these a task raises its user's limit, is exempt from it, or becomes another user.
_LIFTING = frozenset({"CAP_SYS_RESOURCE", "CAP_SYS_ADMIN", "CAP_SETUID"})
_BYTES_FOR_EACH_PROCESS = 256 * 1024


def amount(limited: Bounded, value: float) -> str:
    if limited != "memory":
        return f"{value:.10g}{' s' * (limited == 'wallclock')}"
    return f"{value / 2**30:.6g} GiB" if value >= 2**30 else f"{value / 2**20:.6g} MiB"


def stated_ceiling(context: Context, limited: Limited) -> float | None:
    """What the cgroup files say, even if they may not be enforced."""
    try:
        return Limits(context, limited, credulous=True).ceiling()
    except CannotJudge:
        return None


def cgroup(context: Context) -> Cgroup:
    return need(context.seen.cgroup, "the cgroup")


def _users_limit(context: Context) -> int | None:
    """The hard limit on the user's processes, if someone chose it and the task cannot shed it."""
    limit, held = context.seen.process_limit, context.seen.capabilities
    if not (isinstance(limit, ProcessLimit) and limit.hard and limit.is_enforced):
        return None
    # At boot the kernel sets half of the machine's own limit, which follows from its memory.
    memory = cgroup(context).memory_bytes
    at_boot = memory / _BYTES_FOR_EACH_PROCESS if isinstance(memory, int) else None
    defaults = [one for one in (limit.threads_max and limit.threads_max // 2, at_boot) if one]
    if not defaults or limit.hard >= 0.95 * min(defaults):
        return None
    if not isinstance(held, Capabilities) or not _LIFTING.isdisjoint(held.permitted):
        return None
    with suppress(CannotJudge):
        if not any(isinstance(one, Finding | Gap) for one in privileges.programs(context)):
            return limit.hard
    return None


class Limits:
    def __init__(self, context: Context, limited: Limited, *, credulous: bool = False) -> None:
        self._cgroup, self._limited, self._credulous = cgroup(context), limited, credulous
        self._context = context

    def ceiling(self) -> float | None:
        """None for none. Raises CannotJudge where the files cannot be believed."""
        tightest = self.tightest()
        if self._limited != "cpus" or tightest is None:
            return tightest
        # A quota that equals the machine's CPUs still counts, since someone chose it.
        quota = self._tightest("cpu")
        if quota is not None and (quota <= 1 or quota <= self._online_cpus()):
            return quota
        # A CPU set that leaves the task most of the machine is no ceiling, unless the policy says
        # that so many may be used.
        most = max(self._online_cpus() / 2, self._context.policy.bounds.max_cpus or 0)
        narrowed = self._cpu_set()
        return narrowed if narrowed and narrowed <= most else None

    def tightest(self) -> float | None:
        """The lowest limit that is set, even one too high to count as a ceiling."""
        if self._limited == "pids":
            return self._pids()
        if self._limited == "memory":
            ram = self.ram()
            return ram if ram is None else self.with_swap(ram) or ram
        quota = self._tightest("cpu")
        return self._cpu_set() if quota is None else quota

    def ram(self) -> float | None:
        return self._tightest("memory")

    def with_swap(self, ram: float) -> float | None:
        """v1 limits memory and swap together, v2 limits swap apart."""
        try:
            swap = self._tightest("swap")
            return self._tightest("memory_and_swap") if swap is None else ram + swap
        except CannotJudge:
            if self._credulous:
                return None
            raise

    def _online_cpus(self) -> int:
        step = "Mount /sys or /proc, or declare `bounds.outside.cpus`."
        return need(self._cgroup.online_cpus, "the machine's CPUs", step)

    def _cpu_set(self) -> float | None:
        """The size of the CPU set, or None if it holds all of the machine's CPUs."""
        if not self._is_genuine(self._cgroup.ceilings.get("cpuset")):
            return None
        narrowed = self._tightest("cpuset")
        return narrowed if narrowed and narrowed < self._online_cpus() else None

    def _pids(self) -> float | None:
        users = _users_limit(self._context)
        try:
            groups = self._tightest("pids")
        except CannotJudge:
            # A cgroup that cannot be read may still be the tighter one.
            if users is None or users > self._context.policy.bounds.max_pids:
                raise
            groups = None
        if groups is None and isinstance(limit := self._context.seen.process_limit, Unmeasured):
            need(limit, "the user's process limit", "Leave room for one more process.")
        return min((one for one in (users, groups) if one is not None), default=None)

    def _is_genuine(self, ceiling: object) -> bool:
        is_real = isinstance(ceiling, Ceiling) and ceiling.genuine
        return is_real and self._context.runtime.has_real_cgroups

    def _tightest(self, resource: Resource) -> float | None:
        limited = self._limited
        step = f"Mount the cgroup file system read-only, or declare `bounds.outside.{limited}`."
        ceiling = need(self._cgroup.ceilings.get(resource), f"the {limited} ceiling", step)
        if not (self._credulous or self._is_genuine(ceiling)):
            raise CannotJudge(
                f"the cgroup files for {limited} are cosmetic: they may not be enforced",
                f"Use --prove-limits, or declare the real limit in `bounds.outside.{limited}`.",
            )
        return min((level for level in ceiling.levels if level is not None), default=None)
