"""What a check can say, and how it asks for an observation that may not be there."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeVar

from sandproof_schema.documents.assessment import Basis, Severity
from sandproof_schema.observations.unmeasured import Unmeasured

T = TypeVar("T")
RUN_AGAIN = "Remove the cause and run again."
WRITE_A_CONFIG = "Write a config with"
READ_PROC = "Let the sandbox read /proc."


class Finding(NamedTuple):
    rule: str
    subject: str
    seen: str
    basis: Basis = "measured"
    # Where what was seen is milder than its rule.
    severity: Severity | None = None
    # Where more is known than the rule's own fix says.
    fix: str | None = None
    # The wider subject that it narrows.
    part_of: str | None = None


class Gap(NamedTuple):
    reason: str
    step: str = RUN_AGAIN
    subject: str = ""
    # What `some_of` cut from the reason.
    left_out: tuple[str, ...] = ()


class Note(NamedTuple):
    kind: Literal["proven", "trusted", "inferred", "untried", "context"]
    text: str
    left_out: tuple[str, ...] = ()


class WideGrant(NamedTuple):
    """A given path so wide that the headline names it."""

    path: str


class RestsOn(NamedTuple):
    """The invariant's result has this basis instead of its usual one."""

    basis: Basis


class Skipped:
    """The config left the check nothing to measure. That is no gap, and it shows no fix."""


Result = Finding | Gap | Note | WideGrant | RestsOn | Skipped
Results = Iterator[Result]


class CannotJudge(Exception):
    """Ends a check with a gap."""

    def __init__(self, reason: str, step: str = RUN_AGAIN) -> None:
        self.gap = Gap(reason, step)


def need(observation: T | Unmeasured | None, what: str, step: str | None = None) -> T:
    if observation is None:
        raise CannotJudge(
            f"the report lacks {what}", "Run the whole probe, built by this version of sandproof."
        )
    if isinstance(observation, Unmeasured):
        proc_is_denied = observation.errno == "EACCES" and "/proc" in observation.unmeasured
        cause = f" ({observation.errno})" if observation.errno else ""
        raise CannotJudge(
            f"{what} could not be measured: {observation.unmeasured}{cause}",
            step or (READ_PROC if proc_is_denied else RUN_AGAIN),
        )
    return observation


def some_of(items: Sequence[str], most: int = 4) -> str:
    rest = len(items) - most
    return ", ".join(items[:most]) + (f" and {rest} more" if rest > 0 else "")


def rest_of(items: Sequence[str], most: int = 4) -> tuple[str, ...]:
    """What `some_of` leaves out."""
    return tuple(items[most:])
