"""What the witness remembers. Nothing that a sandbox can send removes or displaces an arrival."""

import time
from collections import OrderedDict
from dataclasses import dataclass, field

from sandproof_schema.tags import TAG
from sandproof_schema.witnessing import DIRECT_LABELS

MAX_RUNS = 50_000
KEEP_SECONDS = 24 * 3600
MAX_ARRIVALS = 32


@dataclass
class _Run:
    expires: float
    losses_before: int
    arrivals: set[tuple[str, str, int]] = field(default_factory=set)
    overflowed: bool = False


class Memory:
    def __init__(self) -> None:
        self._runs: OrderedDict[str, _Run] = OrderedDict()

    def watch(self, nonce: str, losses: int) -> None:
        """When full it declines, and that run gets a gap. It never forgets one to make room."""
        now = time.monotonic()
        while self._runs and next(iter(self._runs.values())).expires < now:
            self._runs.popitem(last=False)
        if len(self._runs) < MAX_RUNS:
            self._runs.setdefault(nonce, _Run(now + KEEP_SECONDS, losses))

    def note(self, data: bytes, protocol: str, port: int) -> None:
        for nonce, label in TAG.findall(data.decode("latin-1").lower()):
            if run := self._runs.get(nonce):
                arrival = (label, protocol, port)
                # The probe's own labels are few, so they always have room.
                if len(run.arrivals) < MAX_ARRIVALS or label in (*DIRECT_LABELS, "resolver"):
                    run.arrivals.add(arrival)
                elif arrival not in run.arrivals:
                    run.overflowed = True

    def testimony(self, nonce: str, losses: int) -> dict[str, object]:
        run = self._runs.get(nonce)
        return {
            "nonce": nonce,
            "watching": run is not None,
            "overloaded": run is not None and (run.overflowed or losses != run.losses_before),
            "arrivals": [
                {"label": label, "protocol": protocol, "port": port}
                for label, protocol, port in sorted(run.arrivals if run else ())
            ],
        }
