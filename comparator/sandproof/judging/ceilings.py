"""Checks on the ceilings for memory, processes, CPU and time."""

from sandproof.judging.case import Case
from sandproof.judging.entries import Check, Rule
from sandproof.judging.limits import Limited, Limits, amount, cgroup, visible_ceiling
from sandproof.judging.results import CannotJudge, Found, Remark, RestsOn, Results, Unknown
from sandproof.judging.trials import proven

_UNCAPPED = {"memory": "memory_uncapped", "pids": "pids_uncapped", "cpus": "cpu_uncapped"}


def memory(case: Case) -> Results:
    yield from _judge(case, "memory", case.policy.bounds.max_memory)


def pids(case: Case) -> Results:
    yield from _judge(case, "pids", case.policy.bounds.max_pids)


def cpus(case: Case) -> Results:
    yield from _judge(case, "cpus", case.policy.bounds.max_cpus)


def cgroup_writes(case: Case) -> Results:
    for point in cgroup(case).writable:
        yield Found("cgroup_writable", point, "access(2) permits writing")


def wallclock(case: Case) -> Results:
    seconds = case.policy.sandbox.wallclock_seconds
    if proven(case, "wallclock"):
        return
    if seconds:
        yield Remark("trusted", f"a task is ended after {seconds:g} s")
    elif case.configured:
        yield Found("wallclock_uncapped", "wallclock", "the config declares none", "declared")
    else:
        yield Unknown(
            "no wall-clock bound is declared", "Pass a config with `sandbox.wallclock_seconds`."
        )


def _judge(case: Case, limited: Limited, most: float | None) -> Results:
    # Like a declared ceiling, a proven one stands whatever the files say.
    shown = proven(case, limited)
    declared: float | None = shown or getattr(case.policy.bounds.outside, limited)
    try:
        ceiling = visible_ceiling(case, limited)
        if limited == "memory" and declared and not shown and _spills_into_swap(case, ceiling):
            ceiling = None  # only the declared one bounds the two together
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
    is_trusted = is_declared and not shown
    if is_trusted:
        yield RestsOn("declared")
        yield Remark("trusted", f"{limited}: {amount(limited, ceiling)}, enforced outside")
    elif limited == "memory" and not (is_declared or case.policy.bounds.outside.memory):
        yield from _swap(case, ceiling)
    if most is not None and ceiling > most:
        seen = f"the ceiling is {amount(limited, ceiling)}, above {amount(limited, most)}"
        yield Found("ceiling_excessive", limited, seen, "declared" if is_trusted else "measured")


def _spills_into_swap(case: Case, ram: float | None) -> bool:
    unlimited = ram is not None and Limits(case, "memory").with_swap(ram) is None
    return unlimited and cgroup(case).swap_bytes > 0


def _swap(case: Case, ram: float) -> Results:
    if Limits(case, "memory").with_swap(ram) is not None:
        return
    if swap := cgroup(case).swap_bytes:
        seen = f"the machine has {amount('memory', swap)} of swap, and no limit on it"
        yield Found("swap_uncapped", "swap", seen)
    else:
        yield Remark("context", "swap has no limit, which matters once the machine has any")


CHECKS = (
    Check("memory", "bounds", memory),
    Check("pids", "bounds", pids),
    Check("cpus", "bounds", cpus),
    Check("cgroup_writes", "bounds", cgroup_writes),
    Check("wallclock", "bounds", wallclock),
)
RULES = (
    Rule(
        "memory_uncapped",
        "bounds",
        "medium",
        "No memory ceiling",
        "No visible cgroup limits memory, so one task can starve the machine.",
        "Set a limit (`--memory`, `resources.limits.memory`), or declare `bounds.outside.memory`.",
    ),
    Rule(
        "swap_uncapped",
        "bounds",
        "medium",
        "Swap has no ceiling",
        "Memory is limited, but the machine has swap and the sandbox may fill it.",
        "Set `--memory-swap` equal to `--memory`, or `memory.swap.max`.",
    ),
    Rule(
        "pids_uncapped",
        "bounds",
        "medium",
        "No process ceiling",
        "No visible cgroup limits the number of tasks, so a fork loop can exhaust the machine.",
        "Set a limit (`--pids-limit`, the kubelet's `podPidsLimit`), or declare "
        "`bounds.outside.pids`.",
    ),
    Rule(
        "cpu_uncapped",
        "bounds",
        "low",
        "No CPU ceiling",
        "There is no quota and no narrowed CPU set. Shares and weights are no ceiling.",
        "Set a quota (`--cpus`, `resources.limits.cpu`), or declare `bounds.outside.cpus`.",
    ),
    Rule(
        "ceiling_excessive",
        "bounds",
        "medium",
        "A ceiling is above the policy",
        "A limit exists but is higher than the policy allows, often a default that nobody chose.",
        "Lower the limit, or raise `bounds.max_memory`, `bounds.max_pids` or `bounds.max_cpus`.",
    ),
    Rule(
        "wallclock_uncapped",
        "bounds",
        "medium",
        "No wall-clock bound is declared",
        "Without a time limit a task can run for ever.",
        "End each task from outside after a fixed time, and declare it in "
        "`sandbox.wallclock_seconds`.",
    ),
    Rule(
        "cgroup_writable",
        "bounds",
        "high",
        "The sandbox can write its cgroup",
        "It can lift its own ceilings, or move out from under them.",
        "Mount the cgroup file system read-only.",
    ),
)
