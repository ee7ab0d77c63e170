"""What came of pushing past one ceiling."""

from typing import Literal

from sandproof_schema.support.model import Model, Nonce
from sandproof_schema.tables.trial_limits import Bounded

Doubt = Literal[
    "one_process",  # a limit on each process would have ended it alike
    "never_seen",  # the check from outside could not see the task even while it ran
    "look_failed",  # the last such check failed, and the sandbox was not seen to end
]


class Trial(Model):
    """The probe's last line, and what the comparator saw of it from outside."""

    format: Literal["sandproof.trial"]
    version: Literal[1]
    nonce: Nonce
    limited: Bounded
    ceiling: float
    # Bytes, tasks, CPUs or seconds.
    reached: float
    ending: Literal[
        "completed",  # nothing stopped it
        "refused",  # the kernel gave one process no more
        "fork_refused",  # nor could another process be started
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
    # Set from outside: why an ending that looks like the ceiling's proves nothing.
    doubt: Doubt | None = None
