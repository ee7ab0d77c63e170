"""Checks on the ceilings for memory, processes, CPU and time."""

from typing import Literal

from sandproof.judging.case import Case
from sandproof.judging.results import CannotJudge, Found, Remark, Results, Unknown, need
from sandproof_schema.observations.bounds import Cgroup, Resource

Limited = Literal["memory", "pids", "cpus"]
_UNCAPPED = {"memory": "memory_uncapped", "pids": "pids_uncapped", "cpus": "cpu_uncapped"}


def memory(case: Case) -> Results:
    yield from _judge(case, "memory", case.policy.bounds.max_memory)


def pids(case: Case) -> Results:
    yield from _judge(case, "pids", case.policy.bounds.max_pids)


def cpus(case: Case) -> Results:
    yield from _judge(case, "cpus", case.policy.bounds.max_cpus)


def cgroup_writes(case: Case) -> Results:
    for point in _cgroup(case).writable:
        yield Found("cgroup_writable", point, "access(2) permits writing")


def wallclock(case: Case) -> Results:
    seconds = case.policy.sandbox.wallclock_seconds
    if seconds:
        yield Remark("trusted", f"a task is ended after {seconds:g} s")
    elif case.configured:
        yield Found("wallclock_uncapped", "wallclock", "the config declares none", "declared")
    else:
        yield Unknown(
            "no wall-clock bound is declared", "Pass a config with `sandbox.wallclock_seconds`."
        )


def amount(limited: Limited, value: float) -> str:
    if limited != "memory":
        return f"{value:.10g}"
    return f"{value / 2**30:.6g} GiB" if value >= 2**30 else f"{value / 2**20:.6g} MiB"


def visible_ceiling(case: Case, limited: Limited) -> float | None:
    """The tightest one, None for none. Raises CannotJudge where the files cannot be believed."""
    if limited == "pids":
        return _tightest(case, "pids", limited)
    if limited == "memory":
        ram = _tightest(case, "memory", limited)
        return ram if ram is None else _with_swap(case, ram) or ram
    quota = _tightest(case, "cpu", limited)
    cpuset = _cgroup(case).ceilings.get("cpuset")
    if quota is None and getattr(cpuset, "genuine", False):
        narrowed = _tightest(case, "cpuset", limited)
        return narrowed if narrowed and narrowed < _cgroup(case).online_cpus else None
    return quota


def _judge(case: Case, limited: Limited, most: float | None) -> Results:
    declared: float | None = getattr(case.policy.bounds.outside, limited)
    try:
        ceiling = visible_ceiling(case, limited)
    except CannotJudge:
        if declared is None:
            raise
        ceiling = None
    is_declared = declared is not None and (ceiling is None or declared < ceiling)
    if is_declared:
        ceiling = declared
    if ceiling is None:
        yield Found(_UNCAPPED[limited], limited, "no visible cgroup sets a limit")
        return
    if is_declared:
        yield Remark("trusted", f"{limited}: {amount(limited, ceiling)}, enforced outside")
    elif limited == "memory" and declared is None and _with_swap(case, ceiling) is None:
        yield from _unlimited_swap(case)
    if most is not None and ceiling > most:
        seen = f"the ceiling is {amount(limited, ceiling)}, above {amount(limited, most)}"
        yield Found("ceiling_excessive", limited, seen, "declared" if is_declared else "measured")


def _unlimited_swap(case: Case) -> Results:
    if swap := _cgroup(case).swap_bytes:
        seen = f"the machine has {amount('memory', swap)} of swap, and no limit on it"
        yield Found("swap_uncapped", "swap", seen)
    else:
        yield Remark("context", "swap has no limit, which matters once the machine has any")


def _with_swap(case: Case, ram: float) -> float | None:
    """v1 limits memory and swap together, v2 limits swap apart."""
    swap = _tightest(case, "swap", "memory")
    return _tightest(case, "memory_and_swap", "memory") if swap is None else ram + swap


def _tightest(case: Case, resource: Resource, limited: Limited) -> float | None:
    step = f"Mount the cgroup file system read-only, or declare `bounds.outside.{limited}`."
    ceiling = need(_cgroup(case).ceilings.get(resource), f"the {limited} ceiling", step)
    if not ceiling.genuine:
        raise CannotJudge(
            f"the cgroup files for {limited} are cosmetic: nothing shows that they are enforced",
            f"Declare the real limit in `bounds.outside.{limited}`.",
        )
    return min((level for level in ceiling.levels if level is not None), default=None)


def _cgroup(case: Case) -> Cgroup:
    return need(case.seen.cgroup, "the cgroup")
