"""Reads a log's time in its usual spellings. One with no zone is read as UTC."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from functools import lru_cache

# A time within a line of text.
STAMP = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
    r"|[A-Z][a-z]{2} +\d\d? \d\d:\d\d:\d\d(?:\.\d+)?(?: \d{4}\b)?"
    r"|(?<![\d.])\d{10}\.\d+"
)
_EPOCH = re.compile(r"(\d{10})\.?(\d*)", re.ASCII)
_CLOCK = re.compile(r"\d:\d\d|\dT\d{6}")
_FRACTION = re.compile(r"(?<=:\d\d:\d\d)[.,](\d{1,6})\d*", re.ASCII)
# 25/Dec/2026:19:29:34, as web servers write it.
_COLON_AFTER_YEAR = re.compile(r"(?<=/\d{4}):")
# Go writes both the offset and the zone's name.
_NAME_AFTER_OFFSET = re.compile(r"(?<=[+-]\d{4}) \w+( m=\S+)?$")


def read_time(value: object, around: datetime) -> datetime | None:
    """`around` supplies a missing year, and settles whether day or month comes first."""
    text = str(value).strip()
    if match := _EPOCH.fullmatch(text):
        return datetime.fromtimestamp(float(f"{match[1]}.{match[2]}"), timezone.utc)
    if len(text) > 80 or not _CLOCK.search(text):
        return None
    with suppress(ValueError, ArithmeticError):
        with suppress(ValueError):
            return _in_utc(datetime.fromisoformat(text.replace("Z", "+00:00")))
        text = _NAME_AFTER_OFFSET.sub("", _COLON_AFTER_YEAR.sub(" ", text))
        fraction = _FRACTION.search(text)
        microseconds = int(fraction[1].ljust(6, "0")) if fraction else 0
        second = _nearest(_FRACTION.sub("", text, 1), around)
        return second and second + timedelta(microseconds=microseconds)
    return None


@lru_cache(maxsize=1024)
def _nearest(text: str, around: datetime) -> datetime | None:
    """dateutil is slow, and a busy log has thousands of lines for each second."""
    with suppress(ValueError, ArithmeticError):
        return min(_readings(text, around.year), key=lambda moment: abs(moment - around))
    return None


def _readings(text: str, year: int) -> list[datetime]:
    """The moments that the text could mean: month first, then day first."""
    from dateutil.parser import parse

    def reading(default: datetime, day_first: bool = False) -> datetime:
        moment = parse(text, default=default, dayfirst=day_first, tzinfos=_offset)
        return _in_utc(moment)

    new_year = datetime(year, 1, 1)
    first = reading(new_year)
    if first != reading(datetime(year, 3, 3)):
        raise ValueError("a clock with no date")
    return [first, reading(new_year, day_first=True)]


def _offset(_name: str | None, seconds: int | None) -> int:
    return seconds or 0


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(timezone.utc) if moment.tzinfo else moment.replace(tzinfo=timezone.utc)
