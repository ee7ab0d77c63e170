"""Finds which of the host's listeners lead into the sandbox, by what arrives there.

Other traffic can only add to the sandbox's count. So ports whose connections add too few are
cleared for certain, and one is confirmed only against the count's rise while nothing is sent.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from sandproof.collect.counting import CannotCount
from sandproof_probe.watcher.connections import MOST_AT_ONCE, Outcome, Place
from sandproof_schema.documents.count import Count

Sign = Literal["arrived", "busy", "unanswered", "late"]
# Connects so many times to each place, and waits for what is on its way.
Connect = Callable[[Sequence[Place], int], Sequence[Outcome]]

# With these, a service of the host gets twelve connections at one go at the most.
_MOST_NOISE, _MARGIN = 4, 3
_QUIET_TRIES = 3


class ArrivalSearch:
    def __init__(self, count: Callable[[], Count], connect: Connect, until: float) -> None:
        self._count, self._connect, self._until = count, connect, until
        self._last: Count | None = None
        self._accepted: set[Place] = set()
        # The most that the count has risen by itself. Most runs never need to measure it.
        self._noise = 0

    def signs(self, places: Sequence[Place]) -> Iterator[tuple[Place, Sign]]:
        """Each place that may lead into the sandbox, with the reason. Raises CannotCount."""
        for start in range(0, len(places), MOST_AT_ONCE):
            yield from self._search(places[start : start + MOST_AT_ONCE], is_whole=True)

    def _search(self, places: Sequence[Place], *, is_whole: bool) -> Iterator[tuple[Place, Sign]]:
        if time.monotonic() > self._until:
            yield from ((place, "late") for place in places)
            return
        times = 2 * self._noise + 1
        rise, untested = self._rise(places, times)
        if rise < times:
            yield from ((place, "unanswered") for place in untested)
        elif is_whole and not self._measure_the_noise():
            yield from ((place, "busy") for place in places)
        elif len(places) > 1:
            yield from self._search(places[: len(places) // 2], is_whole=False)
            yield from self._search(places[len(places) // 2 :], is_whole=False)
        else:
            yield from self._confirm(places[0])

    def _confirm(self, place: Place) -> Iterator[tuple[Place, Sign]]:
        """It must stand out twice in a row, with no more noise after than before."""
        in_a_row = 0
        while in_a_row < 2:
            noise = self._noise
            times = 2 * noise + _MARGIN + in_a_row
            rise, untested = self._rise([place], times)
            if rise < times:
                yield from ((one, "unanswered") for one in untested)
                return
            if not self._measure_the_noise():
                yield place, "busy"
                return
            in_a_row = in_a_row + 1 if self._noise == noise else 0
        yield place, "arrived"

    def _measure_the_noise(self) -> bool:
        """False if it would take too many connections to stand out from it."""
        for _ in range(_QUIET_TRIES):
            if (rise := self._rise([], 1)[0]) <= _MOST_NOISE:
                self._noise = max(self._noise, rise)
                return True
        return False

    def _rise(self, places: Sequence[Place], times: int) -> tuple[int, list[Place]]:
        """How far the count rose, and the places that took no connection and so went untested."""
        earlier = self._last or self._counted()
        outcomes = dict(zip(places, self._connect(places, times), strict=True))
        if (rise := self._counted().before - earlier.after) < 0:
            raise CannotCount("each count came from another sandbox")
        # A relay that serves one connection has ended by the second try.
        untested = [
            place
            for place, outcome in outcomes.items()
            if outcome == "unanswered" or (outcome == "refused" and place in self._accepted)
        ]
        self._accepted.update(place for place in places if outcomes[place] == "accepted")
        return rise, untested

    def _counted(self) -> Count:
        self._last = self._count()
        return self._last
