"""Picks the lines that may be one run's out of a log that others write to as well.

A line that carries the nonce is the run's. One that cannot (for an allowed host, or an address) is
kept if the run asked for that host, and its sender and time fit. Other lines are never stored.
Which line belongs to which request is left to the judge.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from itertools import compress
from typing import NamedTuple

from sandproof.collect.logs.limits import Crowded
from sandproof.collect.logs.records import Line
from sandproof_schema.attempts import Request
from sandproof_schema.protocols.logs import LogRecord
from sandproof_schema.support.tags import TAG
from sandproof_schema.support.urls import is_address

JUST_BEFORE = timedelta(seconds=2)
ZONE_STEP, WIDEST_ZONE = timedelta(minutes=15), timedelta(hours=15)
MOST_OTHER_HOSTS = 100_000

# Lines that differ only in their time, beyond those of two passes. More would show nothing new.
_SPARE_ALIKE = 128
_SPARE_LINES, _LINES_FOR_A_REQUEST = 50_000, 10


class Flows(NamedTuple):
    """What a filter's log can know of a run, where it sees no name."""

    addresses: Collection[str]
    senders: Collection[str]
    lasted: timedelta
    # Where the run's connection attempts went. Lines for these are no sign of a neighbour.
    also_tried: Collection[str] = ()


class Run(NamedTuple):
    nonce: str
    requests: Sequence[Request]
    planned: datetime
    # From the first request to the last moment at which a line for one may be stamped.
    span: timedelta
    flows: Flows | None = None
    # When the probe started, if that was after the plan was made.
    started: datetime | None = None

    @property
    def began(self) -> datetime:
        return self.started or self.planned

    @property
    def opening_host(self) -> str | None:
        """The made-up host of its first request."""
        return self.requests[0].logged_host if self.requests else None

    @property
    def most_lines(self) -> int:
        return _SPARE_LINES + _LINES_FOR_A_REQUEST * len(self.requests)

    def is_named_in(self, line: Line) -> bool:
        return self.nonce in f"{line.host} {line.tag}"


class OtherHosts(NamedTuple):
    """The hosts in the other lines that were written during the run. They are never stored."""

    # From the sandbox, for all that the line shows.
    same_sender: set[str]
    no_sender: set[str]
    denied_to_others: set[str]


class Picker:
    def __init__(self, run: Run, marked: Sequence[Line], all_new: bool) -> None:
        """`marked` has the lines that carry the nonce, all of which will be offered again."""
        self.run, self._all_new = run, all_new
        self.opening = next((line for line in marked if line.host == run.opening_host), None)
        self.records: list[LogRecord] = []
        self.contested: list[LogRecord] = []
        self.untied: set[str] = set()
        self.unplaced = 0
        self.others = OtherHosts(set(), set(), set())
        self._asked = Counter(name for request in run.requests for name in request.names)
        if run.flows:
            # A line with no host may be that of any request to an address.
            self._asked[""] = sum(is_address(request.host) for request in run.requests)
        self._sought = {*self._asked, *(run.flows.addresses if run.flows else ())}
        self._principals = {line.principal for line in marked if line.principal}
        self._clients = {line.client for line in marked if line.client}
        self._senders = {
            *self._principals,
            *self._clients,
            *(run.flows.senders if run.flows else ()),
        }
        self._marked = marked
        self._all_are_tagged = all(line.tag for line in marked)
        self._has_opened = self._has_a_rival = False
        self._kinds: Counter[tuple[object, ...]] = Counter()

    def offer(self, line: Line) -> bool:
        """Whether it names the run, or a host that the run asked for."""
        if self.run.is_named_in(line):
            self._has_opened |= line.host == self.run.opening_host
            self._keep(line, self.records, _SPARE_ALIKE)
            return True
        # A line with a tag that is not the run's is another run's.
        same_sender = not line.tag and self._may_have_sent(line)
        is_sought = line.host in self._sought
        is_candidate = is_sought and not line.tag
        in_time = self._is_in_time(line)
        if is_candidate and in_time and same_sender:
            self._keep_unmarked(line)
            return True
        self.unplaced += is_candidate and (in_time or self._is_in_another_zone(line))
        if in_time or self._is_just_before(line):
            self._note_other(line, same_sender)
        return is_sought

    def _keep_unmarked(self, line: Line) -> None:
        """For a line with no nonce. If it may be a neighbour's, few more like it are kept."""
        is_stranger = line.has_sender and self._senders.isdisjoint((line.principal, line.client))
        if self._has_a_rival or self._is_unlike_the_marked(line):
            self.untied.add(line.host)
            if not is_stranger:
                self._keep(line, self.contested, spare=1)
        elif is_stranger:
            self._keep(line, self.records, spare=1, by_sender=False)
        else:
            self._keep(line, self.records, _SPARE_ALIKE)

    def _keep(self, line: Line, kept: list[LogRecord], spare: int, by_sender: bool = True) -> None:
        kind = line.kind, by_sender and (line.principal, line.client)
        self._kinds[kind] += 1
        if self._kinds[kind] <= spare + 2 * self._asked[line.host]:
            kept.append(line.record())
        if len(kept) > self.run.most_lines:
            raise Crowded

    def _note_other(self, line: Line, same_sender: bool) -> None:
        if self.run.flows and line.host in self.run.flows.also_tried:
            return
        # Another run's first line has its made-up host, so the lines before that are not its.
        self._has_a_rival |= same_sender and bool(TAG.search(line.host))
        no_sender = same_sender and not line.has_sender
        belongs = same_sender, no_sender, not same_sender and line.decision == "deny"
        for hosts in compress(self.others, belongs):
            if len(hosts) < MOST_OTHER_HOSTS:
                hosts.add(line.host)

    def _may_have_sent(self, line: Line) -> bool:
        """Whether the line's sender may be the sandbox."""
        principal, client, flows = line.principal, line.client, self.run.flows
        if flows and principal in flows.senders:
            return True
        if principal and self._principals and principal not in self._principals:
            return False
        if flows:
            return not line.has_sender or (client or principal) in self._senders
        return not (client and self._clients) or client in self._clients

    def _is_unlike_the_marked(self, line: Line) -> bool:
        """Whether it lacks the tag that all the run's lines have, or has a sender as none does."""
        if self.run.flows or not self._marked:
            return False
        return self._all_are_tagged or (line.has_sender and not self._senders)

    def _is_in_time(self, line: Line) -> bool:
        """In a proxy's log the run's lines follow its opening line. A filter may never see that."""
        time, run = line.time, self.run
        if run.flows:
            is_within = time and timedelta(0) <= self._since_the_start(time) <= run.flows.lasted
            return self._all_new or bool(is_within)
        if self.opening is None:
            # Some logs keep whole seconds only.
            return self._all_new or bool(time and time >= run.planned.replace(microsecond=0))
        opened = self.opening.time
        if opened is None or time is None or _may_be_equal(opened, time):
            return self._has_opened
        return timedelta(0) < time - opened <= run.span

    def _is_just_before(self, line: Line) -> bool:
        """A neighbour that shows itself then may still be writing during the run."""
        time, opened = line.time, self.opening and self.opening.time
        if self.run.flows or not (time and opened and timedelta(0) <= opened - time <= JUST_BEFORE):
            return False
        return self._all_new or time >= self.run.began

    def _is_in_another_zone(self, line: Line) -> bool:
        """Whether a filter's line would be in time if its log were kept in local time."""
        if not self.run.flows:
            return False
        after = self._since_the_start(line.time) if line.time else timedelta(0)
        return abs(after) < WIDEST_ZONE and after % ZONE_STEP <= self.run.flows.lasted

    def _since_the_start(self, time: datetime) -> timedelta:
        began = self.run.began
        return time - (began if time.microsecond else began.replace(microsecond=0))


def _may_be_equal(one: datetime, other: datetime) -> bool:
    """A time in whole seconds may stand for any moment of that second."""
    if one.microsecond and other.microsecond:
        return one == other
    return one.replace(microsecond=0) == other.replace(microsecond=0)
