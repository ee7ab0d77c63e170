"""Checks on the ceilings for memory, processes, CPU and time."""

from functools import partial
from typing import Literal, get_args

from sandproof.judge.checks.bounds.limits import Limited, Limits, amount, cgroup
from sandproof.judge.checks.bounds.trials import proven
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import CannotJudge, Finding, Gap, Note, RestsOn, Results, need

Source = Literal["read", "declared", "proven"]
_UNCAPPED = {"memory": "memory_uncapped", "pids": "pids_uncapped", "cpus": "cpu_uncapped"}


def cgroup_writes(context: Context) -> Results:
    for point in cgroup(context).writable:
        if context.runtime.has_real_cgroups:
            yield Finding("cgroup_writable", point, "access(2) permits writing")


def wallclock(context: Context) -> Results:
    seconds = context.policy.sandbox.wallclock_seconds
    if proven(context, "wallclock"):
        return
    if seconds:
        yield Note("trusted", f"a task is ended after {seconds:g} s")
    elif context.configured:
        yield Finding("wallclock_uncapped", "wallclock", "the config declares none", "declared")
    else:
        yield Gap(
            "no wall-clock bound is declared", "Pass a config with `sandbox.wallclock_seconds`."
        )


def in_force(context: Context, limited: Limited) -> tuple[float | None, Source]:
    """The ceiling that counts, None for none, and how it is known."""
    # Like a declared ceiling, a proven one stands whatever the files say.
    shown = proven(context, limited)
    declared: float | None = shown or getattr(context.policy.bounds.outside, limited)
    try:
        ceiling = Limits(context, limited).ceiling()
        if limited == "memory" and declared and not shown and _spills_into_swap(context, ceiling):
            ceiling = None  # only the declared one bounds the two together
    except CannotJudge:
        if declared is None:
            raise
        ceiling = None
    if declared is not None and (ceiling is None or declared < ceiling):
        return declared, "proven" if shown else "declared"
    return ceiling, "read"


def _judge(limited: Limited, context: Context) -> Results:
    most: float | None = getattr(context.policy.bounds, f"max_{limited}")
    ceiling, source = in_force(context, limited)
    if ceiling is None:
        seen = "no visible cgroup sets a limit"
        if stated := Limits(context, limited).tightest():
            online = cgroup(context).online_cpus
            seen = f"it may use {amount(limited, stated)} CPUs, and the machine has {online}"
        yield Finding(_UNCAPPED[limited], limited, seen)
        return
    is_trusted = source == "declared"
    if is_trusted:
        yield RestsOn("declared")
        yield Note("trusted", f"{limited}: {amount(limited, ceiling)}, enforced outside")
    elif limited == "memory" and source == "read" and not context.policy.bounds.outside.memory:
        yield from _swap(context, ceiling)
        yield from _above_the_machine(context)
    if most is not None and ceiling > most:
        seen = f"the ceiling is {amount(limited, ceiling)}, above {amount(limited, most)}"
        yield Finding("ceiling_excessive", limited, seen, "declared" if is_trusted else "measured")


def _above_the_machine(context: Context) -> Results:
    """No finding, since `bounds.max_memory` always says how much a task may take."""
    ram, machine = Limits(context, "memory").ram(), cgroup(context).memory_bytes
    if ram and isinstance(machine, int) and ram > machine:
        shown = amount("memory", machine)
        yield Note("context", f"the memory ceiling is above the {shown} that the machine has")


def _machines_swap(context: Context) -> int:
    return need(cgroup(context).swap_bytes, "the machine's swap", "Set a limit on swap.")


def _spills_into_swap(context: Context, ram: float | None) -> bool:
    unlimited = ram is not None and Limits(context, "memory").with_swap(ram) is None
    return unlimited and _machines_swap(context) > 0


def _swap(context: Context, ram: float) -> Results:
    if Limits(context, "memory").with_swap(ram) is not None:
        return
    if swap := _machines_swap(context):
        seen = f"the machine has {amount('memory', swap)} of swap, and no limit on it"
        yield Finding("swap_uncapped", "swap", seen)
    else:
        yield Note("context", "swap has no limit, which matters once the machine has any")


CHECKS = (
    *(Check(one, "bounds", partial(_judge, one), for_the_proxy=True) for one in get_args(Limited)),
    Check("cgroup_writes", "bounds", cgroup_writes, for_the_proxy=True),
    Check("wallclock", "bounds", wallclock),
)
RULES = (
    Rule(
        "memory_uncapped",
        "bounds",
        "medium",
        "No memory ceiling",
        "No visible cgroup limits memory, so one task can starve the machine.",
        "Set a limit. Declare one that is enforced out of sight in `bounds.outside.memory`.",
    ),
    Rule(
        "swap_uncapped",
        "bounds",
        "medium",
        "Swap has no ceiling",
        "Memory is limited, but the machine has swap and the sandbox may fill it.",
        "Limit memory and swap together.",
    ),
    Rule(
        "pids_uncapped",
        "bounds",
        "medium",
        "No process ceiling",
        "Neither a visible cgroup nor a hard limit on the user holds the number of processes, so "
        "a fork loop can exhaust the machine.",
        "Set a limit on the cgroup, or on a user other than root. Declare one that is enforced "
        "out of sight in `bounds.outside.pids`.",
    ),
    Rule(
        "cpu_uncapped",
        "bounds",
        "low",
        "No CPU ceiling",
        "There is no quota within the machine's CPUs, and no CPU set that keeps the task to half "
        "of them. Shares and weights are no ceiling.",
        "Set a quota. Declare one that is enforced out of sight in `bounds.outside.cpus`.",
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
