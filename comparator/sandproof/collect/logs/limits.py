"""Where a reading stops. What it has not seen could hide a finding, so it then gives no lines."""

import time

from sandproof_schema.support.errors import SandproofError


class Unfinished(SandproofError):
    """The message becomes a gap's reason, and says what to do."""


class Crowded(Unfinished):
    def __init__(self) -> None:
        super().__init__(
            "it has too many lines that may be from the time of the run. Name a log, or a "
            "command that ends, with this sandbox's lines alone"
        )


class Overdue(Unfinished):
    def __init__(self, seconds: float) -> None:
        super().__init__(
            f"it was not read to its end in {seconds:g} s. Name a command that prints the recent "
            "lines and then ends (no `--follow`), or raise `sandbox.timeout_seconds`"
        )


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._end = seconds, time.monotonic() + seconds

    @property
    def has_passed(self) -> bool:
        return time.monotonic() >= self._end

    def check(self) -> None:
        if self.has_passed:
            raise Overdue(self._seconds)
