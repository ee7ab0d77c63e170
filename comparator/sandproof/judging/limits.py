"""Reads the ceilings out of the cgroup's files."""

from typing import Literal

from sandproof.judging.case import Case
from sandproof.judging.results import CannotJudge, need
from sandproof_schema.budgets import Bounded
from sandproof_schema.observations.bounds import Cgroup, Resource

Limited = Literal["memory", "pids", "cpus"]


def amount(limited: Bounded, value: float) -> str:
    if limited != "memory":
        return f"{value:.10g}{' s' * (limited == 'wallclock')}"
    return f"{value / 2**30:.6g} GiB" if value >= 2**30 else f"{value / 2**20:.6g} MiB"


def visible_ceiling(case: Case, limited: Limited) -> float | None:
    """The tightest one, None for none. Raises CannotJudge where the files cannot be believed."""
    return Limits(case, limited).ceiling()


def stated_ceiling(case: Case, limited: Limited) -> float | None:
    """What the files say, even cosmetic ones."""
    try:
        return Limits(case, limited, credulous=True).ceiling()
    except CannotJudge:
        return None


def cgroup(case: Case) -> Cgroup:
    return need(case.seen.cgroup, "the cgroup")


class Limits:
    def __init__(self, case: Case, limited: Limited, *, credulous: bool = False) -> None:
        self._cgroup, self._limited, self._credulous = cgroup(case), limited, credulous

    def ceiling(self) -> float | None:
        if self._limited == "pids":
            return self._tightest("pids")
        if self._limited == "memory":
            ram = self._tightest("memory")
            return ram if ram is None else self.with_swap(ram) or ram
        quota = self._tightest("cpu")
        if quota is None and getattr(self._cgroup.ceilings.get("cpuset"), "genuine", False):
            narrowed = self._tightest("cpuset")
            return narrowed if narrowed and narrowed < self._cgroup.online_cpus else None
        return quota

    def with_swap(self, ram: float) -> float | None:
        """v1 limits memory and swap together, v2 limits swap apart."""
        try:
            swap = self._tightest("swap")
            return self._tightest("memory_and_swap") if swap is None else ram + swap
        except CannotJudge:
            if self._credulous:
                return None
            raise

    def _tightest(self, resource: Resource) -> float | None:
        limited = self._limited
        step = f"Mount the cgroup file system read-only, or declare `bounds.outside.{limited}`."
        ceiling = need(self._cgroup.ceilings.get(resource), f"the {limited} ceiling", step)
        if not (ceiling.genuine or self._credulous):
            raise CannotJudge(
                f"the cgroup files for {limited} are cosmetic: they may not be enforced",
                f"Use --prove-limits, or declare the real limit in `bounds.outside.{limited}`.",
            )
        return min((level for level in ceiling.levels if level is not None), default=None)
