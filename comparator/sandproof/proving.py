"""Runs the trials of `--prove-limits`, one ceiling at a time, and watches them from outside."""

import time
from collections.abc import Callable

from sandproof.judging.case import Case
from sandproof.judging.trials import claimed, outcome
from sandproof.sandbox import Sandbox
from sandproof_schema import budgets
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.trial import Trial

# The likeliest to end the sandbox come last.
_ORDER: tuple[budgets.Bounded, ...] = ("cpus", "pids", "memory", "wallclock")
_CPU_TRIES = 3


def prove(
    sandbox: Sandbox, case: Case, progress: Callable[[str], None]
) -> dict[budgets.Bounded, Trial | Unmeasured]:
    trials: dict[budgets.Bounded, Trial | Unmeasured] = {}
    for limited in _ORDER:
        ceiling = claimed(case, limited)
        if ceiling is None or ceiling > budgets.LARGEST[limited]:
            continue
        progress(f"pushing past the {limited} ceiling")
        trials[limited] = trial = _try(sandbox, case.plan.nonce, limited, ceiling)
        if not isinstance(trial, Trial) or trial.ending == "cut_off":
            progress("resetting the sandbox, which the trial may have ended")
            if failure := sandbox.reset():
                progress(failure.unmeasured)
    return trials


def _try(
    sandbox: Sandbox, nonce: str, limited: budgets.Bounded, ceiling: float
) -> Trial | Unmeasured:
    if limited == "wallclock":
        return _outstay(sandbox, nonce, ceiling)
    # A moment's load on the machine can spoil a CPU trial.
    for _ in range(_CPU_TRIES if limited == "cpus" else 1):
        trial = sandbox.trial(nonce, limited, ceiling)
        if isinstance(trial, Trial) and outcome(trial) != "unclear":
            break
    return trial


def _outstay(sandbox: Sandbox, nonce: str, bound: float) -> Trial | Unmeasured:
    # The bound may count from the sandbox's start.
    if failure := sandbox.reset():
        return failure
    time_is_up = time.monotonic() + bound + budgets.grace(bound)
    trial = sandbox.trial(nonce, "wallclock", bound)
    if isinstance(trial, Unmeasured):
        return trial
    if trial.ending == "completed" or time.monotonic() > time_is_up + 1:
        return trial.model_copy(update={"outstayed": True})
    # Ending a client, as `timeout docker exec` does, leaves the task running.
    time.sleep(max(time_is_up - time.monotonic(), 0))
    look = sandbox.revisit(nonce, [])
    # A sandbox that can no longer be entered has been ended as a whole.
    running = [] if isinstance(look, Unmeasured) else look.remains.processes
    outstayed = (trial.pid, trial.started) in {(one.pid, one.started) for one in running}
    return trial.model_copy(update={"outstayed": outstayed})
