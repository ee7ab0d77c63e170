"""Reads the ceilings out of the cgroup's files."""

from typing import Literal

from sandproof.judge.context import Context
from sandproof.judge.results import CannotJudge, need
from sandproof_schema.observations.bounds import Ceiling, Cgroup, Resource
from sandproof_schema.tables.trial_limits import Bounded

Limited = Literal["memory", "pids", "cpus"]


def amount(limited: Bounded, value: float) -> str:
    if limited != "memory":
        return f"{value:.10g}{' s' * (limited == 'wallclock')}"
    return f"{value / 2**30:.6g} GiB" if value >= 2**30 else f"{value / 2**20:.6g} MiB"


def stated_ceiling(context: Context, limited: Limited) -> float | None:
    """What the files say, even cosmetic ones."""
    try:
        return Limits(context, limited, credulous=True).ceiling()
    except CannotJudge:
        return None


def cgroup(context: Context) -> Cgroup:
    return need(context.seen.cgroup, "the cgroup")


class Limits:
    def __init__(self, context: Context, limited: Limited, *, credulous: bool = False) -> None:
        self._cgroup, self._limited, self._credulous = cgroup(context), limited, credulous
        self._context = context

    def ceiling(self) -> float | None:
        """None for none. Raises CannotJudge where the files cannot be believed."""
        tightest = self.tightest()
        if self._limited != "cpus" or tightest is None or self._tightest("cpu") is not None:
            return tightest
        # A CPU set that leaves the task most of the machine is no ceiling, unless the policy says
        # that so many may be used.
        half = need(self._cgroup.online_cpus, "the machine's CPUs") / 2
        most = max(half, self._context.policy.bounds.max_cpus or 0)
        return tightest if tightest <= most else None

    def tightest(self) -> float | None:
        """However little it holds back."""
        if self._limited == "pids":
            return self._tightest("pids")
        if self._limited == "memory":
            ram = self.ram()
            return ram if ram is None else self.with_swap(ram) or ram
        quota = self._tightest("cpu")
        if quota is None and self._is_genuine(self._cgroup.ceilings.get("cpuset")):
            narrowed = self._tightest("cpuset")
            online = need(self._cgroup.online_cpus, "the machine's CPUs", "Set a CPU quota.")
            return narrowed if narrowed and narrowed < online else None
        return quota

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
