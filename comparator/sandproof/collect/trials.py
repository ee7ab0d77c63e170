"""Runs the trials of `--prove-limits`, one ceiling at a time, and watches them from outside."""

import time
from collections.abc import Callable, Mapping

from sandproof.collect.sandbox import Sandbox
from sandproof.config import Config
from sandproof.judge import trial_outcome
from sandproof.support.background import in_background
from sandproof_schema.documents.report import Revisit
from sandproof_schema.documents.trial import Doubt, Trial
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.support.errors import UsageError
from sandproof_schema.tables import trial_limits
from sandproof_schema.tables.trial_limits import Bounded

# The likeliest to end the sandbox come last.
_ORDER: tuple[Bounded, ...] = ("cpus", "pids", "memory", "wallclock")
_CPU_TRIES = 3
_LOOKS = 3
_LONGEST_LAG = 2.5


def refuse_trials_without_a_reset(config: Config) -> None:
    if config.policy.sandbox.reset is False:
        raise UsageError("--prove-limits may end the sandbox, so it needs a config with its reset")


def prove(
    sandbox: Sandbox, nonce: str, ceilings: Mapping[Bounded, float], progress: Callable[[str], None]
) -> dict[Bounded, Trial | Unmeasured]:
    trials: dict[Bounded, Trial | Unmeasured] = {}
    for limited in sorted(ceilings, key=_ORDER.index):
        progress(f"pushing past the {limited} ceiling")
        trials[limited] = trial = _try(sandbox, nonce, limited, ceilings[limited])
        if not isinstance(trial, Trial) or trial.ending == "cut_off":
            progress("resetting the sandbox, which the trial may have ended")
            if failure := sandbox.reset():
                progress(failure.unmeasured)
    return trials


def _try(sandbox: Sandbox, nonce: str, limited: Bounded, ceiling: float) -> Trial | Unmeasured:
    if limited == "wallclock":
        return _outstay(sandbox, nonce, ceiling)
    # A moment's load on the machine can spoil a CPU trial.
    for _ in range(_CPU_TRIES if limited == "cpus" else 1):
        trial = sandbox.trial(nonce, limited, ceiling)
        if isinstance(trial, Trial) and trial_outcome(trial) != "unclear":
            break
    # A ceiling on a whole task's memory kills. A refusal may come from a limit on each process.
    if isinstance(trial, Trial) and trial.ending == "refused":
        return trial.model_copy(update={"doubt": "one_process"})
    return trial


def _outstay(sandbox: Sandbox, nonce: str, bound: float) -> Trial | Unmeasured:
    """Starts a task that stays, and looks for it both while it runs and once its time is up."""
    # The bound may count from the sandbox's start.
    if failure := sandbox.reset():
        return failure
    start, lag = time.monotonic(), min(bound / 2, _LONGEST_LAG)
    time_is_up = start + bound + trial_limits.grace(bound)

    def stay(at: float) -> tuple[Trial | Unmeasured, float]:
        _sleep_until(at)
        return sandbox.trial(nonce, "wallclock", bound), time.monotonic()

    def look(at: float) -> Revisit | Unmeasured:
        _sleep_until(at)
        return sandbox.revisit(nonce)

    controls = in_background(lambda: [look(start + lag * (n + 1) / _LOOKS) for n in range(_LOOKS)])
    companion = in_background(lambda: stay(start + lag))
    trial, ended = stay(start)
    # Ending a client, as `timeout docker exec` does, leaves the task running.
    last_looks = [look(time_is_up) for _ in range(_LOOKS)]
    first_looks, (other, other_ended) = controls(), companion()
    if isinstance(trial, Unmeasured):
        return trial
    if trial.ending == "completed" or ended > time_is_up + 1 or _sightings(trial, last_looks):
        return trial.model_copy(update={"outstayed": True, "doubt": None})

    # A task that started later and was cut off at the same moment shows that the sandbox ended.
    ended_whole = isinstance(other, Trial) and abs(other_ended - ended) < lag / 2
    doubt: Doubt | None = None
    # Twice, which also shows that it is not the look that ends the task.
    if _sightings(trial, first_looks) < 2:
        doubt = "never_seen"
    elif not (ended_whole or all(isinstance(one, Revisit) for one in last_looks)):
        doubt = "look_failed"
    return trial.model_copy(update={"outstayed": None if doubt else False, "doubt": doubt})


def _sightings(trial: Trial, looks: list[Revisit | Unmeasured]) -> int:
    """How many of the looks saw the trial's task."""
    return sum(
        (one.pid, one.started) == (trial.pid, trial.started)
        for look in looks
        if isinstance(look, Revisit)
        for one in look.remains.processes
    )


def _sleep_until(moment: float) -> None:
    time.sleep(max(moment - time.monotonic(), 0))
