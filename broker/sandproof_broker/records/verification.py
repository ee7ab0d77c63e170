"""Follows a hash chain through a log and its rotated files, in flat memory."""

import gzip
import json
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sandproof_broker.records import chain
from sandproof_schema.errors import SandproofError

_MAX_LINE_BYTES = 64 * 1024


class BrokenChain(SandproofError):
    pass


class Verified(NamedTuple):
    # 0 for a log that has had no record yet.
    first: int
    last: chain.Link
    # Whether a head file vouched for the end.
    end_is_known: bool


def verify(paths: Sequence[Path], expected: str | None = None) -> Verified:
    """The files may come in any order. `expected` is a hash that must be in the chain."""
    logs = [path for path in paths if path.suffix != chain.HEAD_SUFFIX]
    # Read first: a broker that is running only adds to the log meanwhile.
    head = max(_heads(paths), default=None)
    starts = [(first.link.seq, path) for path in logs if (first := _first_line(path))]
    if not starts and logs and head == chain.Link() and not expected:
        return Verified(0, head, end_is_known=True)
    if not starts:
        raise BrokenChain("there is no record")
    last = None
    for _, path in sorted(starts):
        for place, line in _lines(path):
            if last is None and not (line.opens_file or line.previous == chain.Link()):
                raise BrokenChain(f"{place}: the records before it in this file are missing")
            if last is not None and line.previous != last:
                raise BrokenChain(f"{place}: {_mismatch(last, line)}")
            if head and head.seq == line.link.seq and head != line.link:
                raise BrokenChain(f"{place}: it is not the record that the head file names")
            last = line.link
            expected = None if expected == last.hash else expected
    assert last
    if head and head.seq > last.seq:
        raise BrokenChain(f"it ends at record {last.seq}, and the broker wrote {head.seq}")
    if expected:
        raise BrokenChain("the expected hash is not in it")
    return Verified(min(starts)[0], last, end_is_known=head is not None)


def _mismatch(last: chain.Link, line: chain.Line) -> str:
    if line.previous.seq == last.seq:
        return "it does not follow from the record before it"
    return f"record {line.link.seq} follows record {last.seq}"


def _heads(paths: Sequence[Path]) -> Iterator[chain.Link]:
    """A head that is named counts even when its log is gone."""
    for path in paths:
        name = str(path).removesuffix(chain.HEAD_SUFFIX) + chain.HEAD_SUFFIX
        try:
            with open(name, "rb") as file:
                head = chain.read_head(file.read(256))
        except OSError as error:
            if isinstance(error, FileNotFoundError) and name != str(path):
                continue
            raise BrokenChain(f"cannot read {name}: {error.strerror}") from None
        if head is None:
            raise BrokenChain(f"{name} is damaged")
        yield head


def _first_line(path: Path) -> chain.Line | None:
    return next((line for _, line in _lines(path)), None)


def _lines(path: Path) -> Iterator[tuple[str, chain.Line]]:
    """Skips what cannot pass for a record: a notice, or a line that a crash cut short."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            for number, text in enumerate(iter(partial(file.readline, _MAX_LINE_BYTES), b""), 1):
                place = f"{path.name}, line {number}"
                if line := chain.read_line(text):
                    yield place, line
                elif len(text) == _MAX_LINE_BYTES or any(map(_holds_json, text.splitlines())):
                    raise BrokenChain(f"{place}: it was edited, or no broker wrote it")
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or "its compression is damaged"
        raise BrokenChain(f"cannot read {path.name}: {reason}") from None


def _holds_json(text: bytes) -> bool:
    """Whatever follows it: a reader such as jq would still show it as a record."""
    try:
        json.JSONDecoder().raw_decode(text.decode("latin-1"), text.index(b"{"))
    except RecursionError:
        pass
    except ValueError:
        return False
    return True
