"""Drops, unparsed, the lines that are stamped outside a run's time.

It only saves time: the picker would refuse each of them. A line with the nonce always passes, and
so does one in which no time is found.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import filterfalse, groupby

from sandproof.collect.logs.formats import LogReader
from sandproof.collect.logs.picking import JUST_BEFORE, WIDEST_ZONE, ZONE_STEP, Run
from sandproof.collect.logs.stamps import Spelling, date_of, spelling_in
from sandproof_schema.documents.policy import FieldMap

_MOST_SPELLINGS = 16
_SAMPLE_LINES = 50


class Sieve:
    """It keeps what it learns of one log from one reading to the next."""

    def __init__(self, run: Run, field_map: FieldMap | None) -> None:
        self.run, self.field_map, self._nonce = run, field_map, run.nonce.encode()
        self._spellings: set[Spelling] = set()
        # Each window is a first and a last second. A filter's log may be kept in any zone.
        zones = WIDEST_ZONE // ZONE_STEP if run.flows else 0
        start = int((run.began if run.flows else run.planned).timestamp())
        end = (run.began + (run.flows.lasted if run.flows else 3 * run.span)).timestamp() + 1
        shifts = [zone * ZONE_STEP.total_seconds() for zone in range(-zones, zones + 1)]
        self._by_our_clock = [(start + shift, end + shift) for shift in shifts]
        self._by_its_clock = math.inf, -math.inf
        self._first_dropped = self._last_dropped = b""
        # The run's own lines showed that the log's clock differs, after others had been dropped.
        self.must_repeat = False

    @property
    def samples(self) -> list[bytes]:
        """The first and the last lines that were dropped. They show the log's format and age."""
        first, last = self._first_dropped.split(b"\n"), self._last_dropped.split(b"\n")
        return [*first[:_SAMPLE_LINES], *last[-_SAMPLE_LINES:]] if self._first_dropped else []

    def sift(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """Gives a block for each block, though it be empty."""
        self._first_dropped, self._last_dropped, self.must_repeat = b"", b"", False
        for block in blocks:
            self._learn(block.rpartition(b"\n")[2])
            kept, dropped = self._split(block)
            if dropped:
                self._first_dropped, self._last_dropped = self._first_dropped or dropped, dropped
            yield kept

    def _split(self, block: bytes) -> tuple[bytes, bytes]:
        """The lines to keep, and those to drop. One time in a window is enough to keep a line."""
        wanted = self._own_lines(block)
        found = {one: stamps for one in self._spellings if (stamps := one.pattern.findall(block))}
        near = {one: self._in_a_window(one, stamps) for one, stamps in found.items()}
        # The usual case, which needs no work for each line: all have a time, and none is near.
        all_are_dated = block.count(b"\n") + 1 in map(len, found.values())
        if all_are_dated and not (wanted or any(near.values())):
            return b"", block
        lines = undated = block.split(b"\n")
        for one, close in near.items():
            undated = list(filterfalse(one.pattern.search, undated))
            matches = filter(None, map(one.pattern.search, lines if close else ()))
            wanted.update(match.string for match in matches if match[1] in close)
        if undated and self._learn(undated[len(undated) // 2]):
            return self._split(block)
        is_wanted = wanted.union(undated).__contains__
        return b"\n".join(filter(is_wanted, lines)), b"\n".join(filterfalse(is_wanted, lines))

    def _learn(self, line: bytes) -> bool:
        """Whether the line spells its time in a new way."""
        known = len(self._spellings)
        if known < _MOST_SPELLINGS:
            spelling = spelling_in(line, LogReader(self.field_map), self.run.planned)
            self._spellings.update(filter(None, [spelling]))
        return len(self._spellings) > known

    def _own_lines(self, block: bytes) -> set[bytes]:
        """Those with the nonce. A proxy stamps the run's other lines near them."""
        if self._nonce not in block.lower():
            return set()
        own = {line for line in block.split(b"\n") if self._nonce in line.lower()}
        self._learn(min(own))
        for one in () if self.run.flows else self._spellings:
            for second in filter(None, map(one.second_of, {*one.pattern.findall(b"\n".join(own))})):
                self._open_a_window(second)
        return own

    def _open_a_window(self, second: float) -> None:
        start, end = (
            second - JUST_BEFORE.total_seconds(),
            second + self.run.span.total_seconds() + 1,
        )
        is_on_time = any(first <= second and end <= last for first, last in self._by_our_clock)
        first, last = self._by_its_clock
        if not (is_on_time or (first <= start and end <= last)):
            self._by_its_clock = min(first, start), max(last, end)
            self.must_repeat |= bool(self._first_dropped)

    def _in_a_window(self, spelling: Spelling, stamps: list[bytes]) -> set[bytes]:
        """Within a day they sort by time, so its two ends rule most days out."""
        near, every = set(), (*self._by_our_clock, self._by_its_clock)
        for _, group in groupby(sorted(stamps), date_of):
            day = list(group)
            start, end = spelling.second_of(day[0]), spelling.second_of(day[-1])
            if start is None or end is None:
                near.update(day)
                continue
            windows = [(first, last) for first, last in every if first <= end and start <= last]
            for stamp in set(day) if windows else ():
                second = spelling.second_of(stamp) or 0
                if any(first <= second <= last for first, last in windows):
                    near.add(stamp)
        return near
