"""Learns from one line how a log spells its times, and then finds them without parsing a line."""

import re
from datetime import datetime
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from sandproof.collect.logs.formats import LogReader
from sandproof.collect.logs.times import STAMP, read_time

# The whole seconds, and the zone after their fraction. A 12-hour clock does not sort by time.
_PARTS = re.compile(rb"(\d{10}|.*?\d\d:\d\d:\d\d(?!:))(?:[.,]?\d+)?(?!.*(?i:[AP]M))(.*?)(?: m=.*)?")
# In a line that tells of no request, only these places surely give the time of writing.
_WRITTEN = re.compile(rf'(?:^[^{{]{{0,60}}?|"(?:time|ts|@?timestamp)": ?"?)({STAMP.pattern})')
_LEAD = re.compile(rb'(?:"\w{1,32}\\?": ?\\?"?|.)$')
_CLOCK_BYTES = len("09:15:04")
date_of = itemgetter(slice(-_CLOCK_BYTES))


class Spelling(NamedTuple):
    # It takes the rest of the line too, so it matches once in a line at the most.
    pattern: re.Pattern[bytes]
    zone: bytes
    around: datetime

    def second_of(self, stamp: bytes) -> float | None:
        """Since 1970, for what the pattern found."""
        if stamp.isdigit():
            return int(stamp)
        midnight = _midnight(date_of(stamp), self.zone, self.around)
        return None if midnight is None else midnight + _since_midnight(stamp[-_CLOCK_BYTES:])


def spelling_in(line: bytes, reader: LogReader, around: datetime) -> Spelling | None:
    """Of the time that the reader takes from the line."""
    if completed := reader.read(line):
        text = str(completed[0].get("time"))
    else:
        written = _WRITTEN.search(line.decode(errors="replace"))
        text = written[1] if written else ""
    if not ((time := read_time(text, around)) and (parts := _PARTS.fullmatch(text.encode()))):
        return None
    stamp, zone = parts.groups()
    # A number may be spelt otherwise than it was read.
    place = line.find(parts[0] if parts[0] in line else stamp)
    before, after = line[:place], line[place + len(stamp) :]
    fraction = rb"(?:[.,]\d+)?"
    if stamp.isdigit():
        fraction = rb"\.\d+" if after.startswith(b".") else rb"\d*"
    if not (end := re.match(fraction + b"(" + re.escape(zone) + b".?)", after)):
        return None
    lead = _LEAD.search(before[-40:])
    shape = re.sub(rb"\d", rb"\\d", re.sub(rb"[A-Za-z]", b"[A-Za-z]", re.escape(stamp)))
    start = re.escape(lead[0]) if lead else b"(?m)^"
    pattern = re.compile(b"%s(%s)%s%s.*" % (start, shape, fraction, re.escape(end[1])))
    spelling, first = Spelling(pattern, zone, around), pattern.search(line)
    # Another time that is spelt alike may come first in the line.
    is_found = first and first.start(1) == place
    return spelling if is_found and spelling.second_of(stamp) == time.timestamp() // 1 else None


@lru_cache(maxsize=4096)
def _midnight(date: bytes, zone: bytes, around: datetime) -> float | None:
    moment = read_time((date + b"00:00:00" + zone).decode(errors="replace"), around)
    return moment.timestamp() if moment else None


def _since_midnight(clock: bytes) -> int:
    return int(clock[:2]) * 3600 + int(clock[3:5]) * 60 + int(clock[6:])
