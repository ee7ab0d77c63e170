"""What the witness remembers. Nothing that a sandbox can send removes or displaces an arrival."""

import time
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field

from sandproof_schema.protocols.witness import FIXED_LABELS
from sandproof_schema.support.tags import TAG

MAX_RUNS = 50_000
KEEP_SECONDS = 24 * 3600
MAX_ARRIVALS = 512
MAX_ARRIVALS_OF_ALL_RUNS = 500_000

# A run's nonce, and a label.
Tag = tuple[str, str]


def tags_in(data: bytes, *, whole: bool = True) -> set[Tag]:
    """Unless the data is `whole`, a tag at its very end is left for later: it may be cut."""
    found = TAG.finditer(data.decode("latin-1").lower())
    return {(match[1], match[2]) for match in found if whole or match.end() < len(data)}


@dataclass
class _Run:
    expires: float
    losses_before: int
    # By label, protocol and port: whether a login came with it.
    arrivals: dict[tuple[str, str, int], bool] = field(default_factory=dict)
    overflowed: bool = False


class Memory:
    def __init__(self) -> None:
        self._runs: OrderedDict[str, _Run] = OrderedDict()
        self._held = 0

    def watch(self, nonce: str, losses: int) -> None:
        """When full it declines, and that run gets a gap. It never forgets one to make room."""
        now = time.monotonic()
        while self._runs and next(iter(self._runs.values())).expires < now:
            self._held -= len(self._runs.popitem(last=False)[1].arrivals)
        if len(self._runs) < MAX_RUNS:
            self._runs.setdefault(nonce, _Run(now + KEEP_SECONDS, losses))

    def note(self, tags: Iterable[Tag], protocol: str, port: int, *, login: bool = False) -> None:
        for nonce, label in tags:
            if not (run := self._runs.get(nonce)):
                continue
            arrival = (label, protocol, port)
            has_room = len(run.arrivals) < MAX_ARRIVALS and self._held < MAX_ARRIVALS_OF_ALL_RUNS
            if arrival in run.arrivals:
                run.arrivals[arrival] |= login
            elif has_room or label in FIXED_LABELS:  # These are few, so they always fit.
                run.arrivals[arrival] = login
                self._held += 1
            else:
                run.overflowed = True

    def record_of(self, nonce: str, losses: int) -> dict[str, object]:
        """What arrived for a run, and whether any of it could have been missed."""
        run = self._runs.get(nonce)
        return {
            "nonce": nonce,
            "watching": run is not None,
            "overloaded": run is not None and (run.overflowed or losses != run.losses_before),
            "arrivals": [
                # `login` is sent only if true, since an older comparator refuses the field.
                {"label": label, "protocol": protocol, "port": port}
                | ({"login": True} if login else {})
                for (label, protocol, port), login in sorted(run.arrivals.items() if run else ())
            ],
        }
