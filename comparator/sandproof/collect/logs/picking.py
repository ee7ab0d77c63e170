"""Picks one run's lines out of a log that others write to as well.

A line that carries the nonce is the run's. One that cannot (an allowed host, an address) counts
only if its sender and its time fit, and no other run is seen to write lines just like it.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from itertools import compress
from typing import NamedTuple

from sandproof.collect.logs.limits import Crowded
from sandproof.collect.logs.records import Fields, Sighting, kind_of, record_from, sighting_of
from sandproof.collect.logs.senders import Senders
from sandproof_schema.attempts import Request
from sandproof_schema.protocols.logs import LogRecord
from sandproof_schema.support.tags import TAG
from sandproof_schema.support.urls import is_address

JUST_BEFORE = timedelta(seconds=2)
ZONE_STEP, WIDEST_ZONE = timedelta(minutes=15), timedelta(hours=15)
MOST_HOSTS_BESIDE = 100_000

# Lines that differ only in their time, beyond those of two passes. More would show nothing new.
_SPARE_ALIKE = 128
_SPARE_LINES, _LINES_FOR_A_REQUEST = 50_000, 10


class Flows(NamedTuple):
    """What a filter's log can know of a run, where it sees no name."""

    addresses: Collection[str]
    senders: Collection[str]
    lasted: timedelta


class Run(NamedTuple):
    nonce: str
    crossings: Sequence[Request]
    planned: datetime
    # From the first crossing to the last moment at which a line for one may be stamped.
    span: timedelta
    flows: Flows | None = None
    # When the probe started, if that was after the plan was made.
    started: datetime | None = None

    @property
    def began(self) -> datetime:
        return self.started or self.planned

    @property
    def opening_host(self) -> str | None:
        return self.crossings[0].logged_host if self.crossings else None

    @property
    def most_lines(self) -> int:
        return _SPARE_LINES + _LINES_FOR_A_REQUEST * len(self.crossings)

    def is_named_in(self, line: LogRecord | Sighting) -> bool:
        return self.nonce in f"{line.host} {line.tag}"


class Beside(NamedTuple):
    """The hosts in what else was written meanwhile."""

    # With nothing to tell the line from the run's.
    alike: set[str]
    # Of those, with no sender at all.
    bare: set[str]
    denied_to_others: set[str]


class _Picker:
    def __init__(self, run: Run, marked: Sequence[Sighting], all_new: bool) -> None:
        """`marked` has the lines that carry the nonce, all of which will be offered again."""
        self.run, self.all_new = run, all_new
        self.records: list[LogRecord] = []
        # The hosts of lines that fit the run, and another just as well.
        self.untied: set[str] = set()
        self.unplaced = 0
        self.beside = Beside(set(), set(), set())
        self.asked = Counter(name for crossing in run.crossings for name in crossing.names)
        self.opening = next((line for line in marked if line.host == run.opening_host), None)
        self.has_opened = self._has_a_rival = False
        self._senders = Senders(marked, run.flows.senders if run.flows else None)
        self._kinds: Counter[tuple[object, ...]] = Counter()

    def offer(self, fields: Fields) -> bool:
        """Whether it may be of the run."""
        line = sighting_of(fields, self.run.planned)
        if self.run.is_named_in(line):
            self.has_opened |= line.host == self.run.opening_host
            self._keep(line, fields)
            return True
        is_sought = self._is_sought(line.host)
        is_alike = not line.tag and self._senders.include(line)
        fits = is_sought and not line.tag and self._fits(line)
        if not (fits and is_alike):
            self.unplaced += fits
            if self._is_meanwhile(line):
                self._note(line, is_alike)
        elif self._has_a_rival or self._senders.are_written_otherwise(line):
            self.untied.add(line.host)
        else:
            self._keep(line, fields)
        return is_sought

    def _keep(self, line: Sighting, fields: Fields) -> None:
        self._kinds[kind := kind_of(line, fields)] += 1
        if self._kinds[kind] <= _SPARE_ALIKE + 2 * self.asked[line.host]:
            self.records.append(record_from(fields, self.run.planned))
        if len(self.records) > self.run.most_lines:
            raise Crowded

    def _note(self, line: Sighting, is_alike: bool) -> None:
        # A run's first line names it, so the lines before that are none of its own.
        self._has_a_rival |= is_alike and bool(TAG.search(line.host))
        is_bare = is_alike and not (line.principal or line.client)
        belongs = is_alike, is_bare, not is_alike and line.decision == "deny"
        for hosts in compress(self.beside, belongs):
            if len(hosts) < MOST_HOSTS_BESIDE:
                hosts.add(line.host)

    def _is_sought(self, host: str) -> bool:
        return host in self.asked

    def _fits(self, line: Sighting) -> bool:
        raise NotImplementedError

    def _is_meanwhile(self, line: Sighting) -> bool:
        raise NotImplementedError


class ProxyPicker(_Picker):
    """The run's lines follow that of its opening crossing, and soon."""

    def _fits(self, line: Sighting) -> bool:
        time = line.time
        if self.opening is None:
            # Some logs keep whole seconds only.
            began = self.run.planned.replace(microsecond=0)
            return self.all_new or (time is not None and time >= began)
        opened = self.opening.time
        if opened is None or time is None or _are_tied(opened, time):
            return self.has_opened
        return timedelta(0) < time - opened <= self.run.span

    def _is_meanwhile(self, line: Sighting) -> bool:
        if self._fits(line):
            return True
        time, opened = line.time, self.opening and self.opening.time
        if not (time and opened and timedelta(0) <= opened - time <= JUST_BEFORE):
            return False
        return self.all_new or time >= self.run.began


class FlowPicker(_Picker):
    """A filter of addresses never sees the nonce, so the run's own times and addresses serve."""

    def __init__(self, run: Run, marked: Sequence[Sighting], all_new: bool) -> None:
        super().__init__(run, marked, all_new)
        assert run.flows
        self.flows = run.flows
        # A line with no host may be that of any request to an address.
        self.asked[""] = sum(is_address(crossing.host) for crossing in run.crossings)

    def _is_sought(self, host: str) -> bool:
        return host in self.asked or host in self.flows.addresses

    def _fits(self, line: Sighting) -> bool:
        if self._is_meanwhile(line):
            return True
        time = line.time
        after = self._since_the_start(time) if time else timedelta(0)
        self.unplaced += abs(after) < WIDEST_ZONE and after % ZONE_STEP <= self.flows.lasted
        return False

    def _is_meanwhile(self, line: Sighting) -> bool:
        time = line.time
        is_within = time and timedelta(0) <= self._since_the_start(time) <= self.flows.lasted
        return self.all_new or bool(is_within)

    def _since_the_start(self, time: datetime) -> timedelta:
        # Some logs keep whole seconds only.
        began = self.run.began
        return time - (began if time.microsecond else began.replace(microsecond=0))


def _are_tied(one: datetime, other: datetime) -> bool:
    """A time in whole seconds may stand for any moment of that second."""
    if one.microsecond and other.microsecond:
        return one == other
    return one.replace(microsecond=0) == other.replace(microsecond=0)
