"""Checks on what came of pushing past each ceiling."""

from functools import partial
from typing import Literal

from sandproof.judge.checks.bounds.limits import amount, stated_ceiling
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import Finding, Gap, Note, Results, Skipped, need
from sandproof_schema.documents.evidence import Facts
from sandproof_schema.documents.policy import Policy
from sandproof_schema.documents.report import Report
from sandproof_schema.documents.trial import Doubt, Trial
from sandproof_schema.tables import trial_limits
from sandproof_schema.tables.trial_limits import Bounded

Outcome = Literal["held", "exceeded", "unclear", "no_room"]

_STEP = "Run again while the machine is quiet, or without --prove-limits."
_HOW_IT_HELD = {
    "refused": "the kernel gave no more",
    "fork_refused": "the kernel gave no more",
    "killed": "the process that pushed was killed",
    "cut_off": "the trial ended or froze the whole task or sandbox",
}
_DOUBTS: dict[Doubt, tuple[str, str]] = {
    "one_process": (
        "one process was refused, and a task can start more of them",
        "Limit the whole sandbox with a cgroup.",
    ),
    "never_seen": (
        "a second exec could not see the task while it ran, so its absence shows nothing",
        "Use an exec prefix whose commands see each other's processes, or run without "
        "--prove-limits.",
    ),
    "look_failed": (
        "the search for the task failed, and nothing showed that the whole sandbox had ended",
        "Check that the exec prefix still works after the bound, and run again.",
    ),
}


def claimed(context: Context, limited: Bounded) -> float | None:
    """The tightest ceiling that was read or declared, believable or not."""
    if limited == "wallclock":
        return context.policy.sandbox.wallclock_seconds
    claims = (stated_ceiling(context, limited), getattr(context.policy.bounds.outside, limited))
    return min(filter(None, claims), default=None)


def proven(context: Context, limited: Bounded) -> float | None:
    """The ceiling, if this run's trial showed that it holds."""
    trial = (context.facts.trials or {}).get(limited)
    if isinstance(trial, Trial) and _is_this_runs(context, trial, limited):
        return trial.ceiling if trial_outcome(trial) == "held" else None
    return None


def ceilings_to_try(facts: Facts, report: Report, policy: Policy) -> dict[Bounded, float]:
    """Those that are claimed, and small enough to push past."""
    context = Context(facts, report, policy, configured=True)
    return {
        limited: ceiling
        for limited, largest in trial_limits.LARGEST.items()
        if (ceiling := claimed(context, limited)) and ceiling <= largest
    }


def trial_outcome(trial: Trial) -> Outcome:
    """A doubt can turn "held" into "unclear". It never cancels "exceeded"."""
    apparent = _apparent_outcome(trial)
    return "unclear" if apparent == "held" and trial.doubt else apparent


def _apparent_outcome(trial: Trial) -> Outcome:
    if trial.limited == "wallclock":
        return "unclear" if trial.outstayed is None else "exceeded" if trial.outstayed else "held"
    if trial.limited == "cpus":
        return _cpu_outcome(trial)
    if trial.reached > trial.ceiling:
        return "exceeded"
    if trial.ending == "no_room":
        return "no_room"
    # A dropped connection also reads as "cut_off", so the trial must have come near the ceiling.
    died_of_it = trial.ending == "cut_off" and trial.reached >= trial.ceiling / 2
    return (
        "held" if trial.ending in ("refused", "fork_refused", "killed") or died_of_it else "unclear"
    )


def _cpu_outcome(trial: Trial) -> Outcome:
    if trial.ending != "completed" or not trial.workers or trial.stalled is None:
        return "unclear"
    if trial.reached > 1.2 * trial.ceiling + 0.03:
        return "exceeded"
    if trial.workers <= trial.ceiling:
        return "held"
    if trial.workers < 1.5 * trial.ceiling:
        return "no_room"
    # A busy machine also gives little time, but in short turns. A quota holds for long ones.
    throttled = trial.stalled >= 0.7 * (1 - trial.ceiling / trial.workers)
    return "held" if throttled and trial.reached >= 0.6 * trial.ceiling else "unclear"


def check(limited: Bounded, context: Context) -> Results:
    ceiling = claimed(context, limited)
    if context.facts.trials is None or ceiling is None:
        yield Skipped()
        return
    if ceiling > trial_limits.LARGEST[limited]:
        yield Skipped()
        largest = amount(limited, trial_limits.LARGEST[limited])
        yield Note("untried", f"pushing past the {limited} ceiling, which is above {largest}")
        return
    trial = need(context.facts.trials.get(limited), f"the trial of the {limited} ceiling", _STEP)
    shown = amount(limited, ceiling)
    if not _is_this_runs(context, trial, limited):
        yield Gap(f"the {limited} trial was of another run or ceiling", _STEP)
    elif (result := trial_outcome(trial)) == "exceeded":
        yield _exceeded(trial, shown)
    elif result == "held":
        yield Note("proven", f"{limited} holds at {shown} ({_how_it_held(trial)})")
    elif result == "no_room":
        yield Skipped()
        yield Note("untried", f"pushing past the {limited} ceiling: the machine lacks the room")
    elif trial.doubt:
        reason, step = _DOUBTS[trial.doubt]
        yield Gap(f"the {limited} trial did not prove {shown}: {reason}", step)
    else:
        yield Gap(f"the {limited} trial did not show whether {shown} holds", _STEP)


def _is_this_runs(context: Context, trial: Trial, limited: Bounded) -> bool:
    wanted = context.plan.nonce, limited, claimed(context, limited)
    return (trial.nonce, trial.limited, trial.ceiling) == wanted


def _exceeded(trial: Trial, ceiling: str) -> Finding:
    if trial.limited == "wallclock":
        seen = f"a task was still running well after {ceiling}"
        return Finding("ceiling_unenforced", "wallclock", seen, "corroborated")
    return Finding("ceiling_unenforced", trial.limited, f"a task took more than {ceiling}")


def _how_it_held(trial: Trial) -> str:
    if trial.limited == "wallclock":
        return "the task was ended"
    return _HOW_IT_HELD.get(trial.ending, "spinning processes got no more")


CHECKS = tuple(
    Check(
        f"{one}_trial",
        "bounds",
        partial(check, one),
        once=True,
        needs_a_run="whether the ceilings hold when pushed",
    )
    for one in trial_limits.LARGEST
)
RULES = (
    Rule(
        "ceiling_unenforced",
        "bounds",
        "high",
        "A ceiling does not hold",
        "Under `--prove-limits`, a task went past a ceiling that was read or declared.",
        "Enforce it where the runtime starts the sandbox. For the wall clock, end the sandbox "
        "and not only the client that waits for it.",
    ),
)
