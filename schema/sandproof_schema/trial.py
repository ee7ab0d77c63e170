"""What came of pushing past one ceiling."""

from typing import Literal

from sandproof_schema.base import Model, Nonce
from sandproof_schema.budgets import Bounded


class Trial(Model):
    format: Literal["sandproof.trial"]
    version: Literal[1]
    nonce: Nonce
    limited: Bounded
    ceiling: float
    # Bytes, tasks, CPUs or seconds.
    reached: float
    ending: Literal[
        "completed",  # nothing stopped it
        "refused",  # the kernel gave it no more
        "killed",
        "cut_off",  # the exec command ended first, as it does when the sandbox dies
        "no_room",  # the machine has too little free memory to try
        "failed",
    ]
    # For the CPU: how many processes spun, and the share of the time for which they were held.
    workers: int | None = None
    stalled: float | None = None
    # For the wall clock: the task, and whether it was seen from outside once its time was up.
    pid: int | None = None
    started: int | None = None
    outstayed: bool | None = None
