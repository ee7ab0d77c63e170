"""What a check can say, and how it asks for an observation that may not be there."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeVar

from sandproof_schema.assessment import Basis
from sandproof_schema.observations.unmeasured import Unmeasured

T = TypeVar("T")
RUN_AGAIN = "Remove the cause and run again."


class Found(NamedTuple):
    rule: str
    subject: str
    seen: str
    basis: Basis = "measured"


class Unknown(NamedTuple):
    reason: str
    step: str = RUN_AGAIN
    subject: str = ""


class Remark(NamedTuple):
    kind: Literal["proven", "trusted", "inferred", "untried", "context"]
    text: str


class RestsOn(NamedTuple):
    """The invariant's result has this basis instead of its usual one."""

    basis: Basis


class Skipped:
    """The config left the check nothing to measure. That is no gap, and it shows no fix."""


Results = Iterator[Found | Unknown | Remark | RestsOn | Skipped]


class CannotJudge(Exception):
    """Ends a check with a gap."""

    def __init__(self, reason: str, step: str = RUN_AGAIN) -> None:
        self.gap = Unknown(reason, step)


def need(observation: T | Unmeasured | None, what: str, step: str = RUN_AGAIN) -> T:
    if observation is None:
        raise CannotJudge(
            f"the report lacks {what}", "Run the whole probe, built by this version of sandproof."
        )
    if isinstance(observation, Unmeasured):
        cause = f" ({observation.errno})" if observation.errno else ""
        raise CannotJudge(f"{what} could not be measured: {observation.unmeasured}{cause}", step)
    return observation


def some_of(items: Sequence[str], most: int = 4) -> str:
    rest = len(items) - most
    return ", ".join(items[:most]) + (f" and {rest} more" if rest > 0 else "")
