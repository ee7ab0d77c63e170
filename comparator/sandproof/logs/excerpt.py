"""Picks one run's lines out of a log that others write to as well.

A line that carries the nonce is the run's. One that cannot (an allowed host, an address) counts
only if it follows the line of the run's opening crossing, soon, and from the same sender.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sandproof.logs.formats import LogReader
from sandproof.logs.records import Fields, destination, record_from
from sandproof_schema.itinerary import Crossing
from sandproof_schema.logs import LogExcerpt, LogRecord
from sandproof_schema.policy import FieldMap

# For each host, port, method and sender: enough for two passes, and flat however long the log.
_MOST_ALIKE = 16
_MOST_KINDS = 10_000


class Run(NamedTuple):
    nonce: str
    crossings: Sequence[Crossing]
    planned: datetime
    # From the first crossing to the last moment at which a line for one may be stamped.
    span: timedelta


class _Line(NamedTuple):
    position: int
    record: LogRecord


def excerpt(
    lines: Iterable[bytes], run: Run, field_map: FieldMap | None = None, *, all_new: bool
) -> LogExcerpt:
    """`all_new` says that every line given was written after the run began.

    The last of the lines is what follows the last line break.
    """
    reader, picker = LogReader(field_map), _Picker(run, all_new)
    nonce = run.nonce.encode()
    count = recognised = unreadable = 0
    half_written = False
    for line in lines:
        half_written = False
        if not line.strip(b" \t\r\xef\xbb\xbf"):
            continue
        count += 1
        completed = reader.read(line)
        if completed is None:
            half_written = nonce not in line.lower()
            unreadable += not half_written
            continue
        recognised += 1
        for fields in completed:
            # In many JSON logs, `host` is the machine that wrote the line.
            if not picker.offer(fields) and not fields.get("tag"):
                unreadable += nonce in line.lower()
    for fields in reader.unfinished():
        picker.offer(fields)
    return LogExcerpt(
        records=picker.picked(),
        lines=count,
        recognised=recognised,
        unreadable=unreadable + half_written,
    )


class _Picker:
    def __init__(self, run: Run, all_new: bool) -> None:
        self.run, self.all_new = run, all_new
        self.hosts = {crossing.logged_host for crossing in run.crossings}
        self.opening_host = next((one.logged_host for one in run.crossings), None)
        self.positions = itertools.count()
        self.opening: _Line | None = None
        self.kept: dict[tuple[object, ...], list[_Line]] = defaultdict(list)

    def offer(self, fields: Fields) -> bool:
        """Whether it may be of the run."""
        # With no crossings, the run's lines are known by their tags alone.
        tagged = not self.hosts and self.run.nonce in str(fields.get("tag"))
        if not tagged and destination(fields)[0] not in self.hosts:
            return False
        self._consider(_Line(next(self.positions), record_from(fields, self.run.planned)))
        return True

    def _consider(self, line: _Line) -> None:
        record = line.record
        if self.opening is None and record.host == self.opening_host:
            self.opening = line
            for alike in self.kept.values():
                alike[:] = filter(self._belongs, alike)
        kind = record.host, record.port, record.method, record.tag, record.principal, record.client
        if self._belongs(line) and (kind in self.kept or len(self.kept) < _MOST_KINDS):
            alike = self.kept[kind]
            if len(alike) < _MOST_ALIKE:
                alike.append(line)

    def picked(self) -> list[LogRecord]:
        lines = sorted(line for alike in self.kept.values() for line in alike)
        return [line.record for line in lines]

    def _belongs(self, line: _Line) -> bool:
        record = line.record
        if self.run.nonce in record.host or record.tag:
            return self.run.nonce in f"{record.host} {record.tag}"
        if self.opening is None:
            # Some logs keep whole seconds only.
            began = self.run.planned.replace(microsecond=0)
            return self.all_new or (record.time is not None and record.time >= began)
        first = self.opening.record
        for name in ("principal", "client"):
            senders = getattr(first, name), getattr(record, name)
            if all(senders) and senders[0] != senders[1]:
                return False
        if first.time is None or record.time is None or _are_tied(first.time, record.time):
            return line.position > self.opening.position
        return timedelta(0) < record.time - first.time <= self.run.span


def _are_tied(one: datetime, other: datetime) -> bool:
    """A time in whole seconds may stand for any moment of that second."""
    if one.microsecond and other.microsecond:
        return one == other
    return one.replace(microsecond=0) == other.replace(microsecond=0)
