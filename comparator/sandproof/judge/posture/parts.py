"""How a part of the posture says that it could not be measured."""

from collections.abc import Callable
from typing import TypeVar

from sandproof.judge.context import Context
from sandproof.judge.results import CannotJudge
from sandproof_schema.observations.unmeasured import Unmeasured

T = TypeVar("T")
# Not validated, since the first validation costs a quick command such as `rules` 15 ms.
NOT_RECORDED = Unmeasured.model_construct(unmeasured="it was not recorded")


def measured(read: Callable[[Context], T], context: Context) -> T | Unmeasured:
    try:
        return read(context)
    except CannotJudge as error:
        return Unmeasured(unmeasured=error.gap.reason)
