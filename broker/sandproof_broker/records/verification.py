"""Follows a hash chain through a log and its rotated files, in flat memory."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from sandproof_broker.records import chain, files, head
from sandproof_schema.support.errors import SandproofError

_LOSS = re.compile(rb'"lost":(\d{1,18}),"seq":')
_BREAK = "no head file vouched for the log when a broker started here, so records may be missing"


class BrokenChain(SandproofError):
    pass


class Verified(NamedTuple):
    # 0 for a log that has had no record yet.
    first: int
    last: chain.Link
    # The alerts that the log itself says are lost.
    lost: int


def verify(
    paths: Sequence[Path], expected: str | None = None, key: bytes | None = None
) -> Verified:
    """The files may come in any order.

    `expected` is a hash that must be in the chain. If it is the last, no head file is needed.
    """
    logs = [path for path in paths if path.suffix != head.SUFFIX]
    # Read first: a broker that is running only adds to the log meanwhile.
    end = _newest_head(paths, key)
    if end and end.link.is_break:
        raise BrokenChain(f"its end: {_BREAK}")
    starts = sorted((first.link.seq, path) for path in logs if (first := _first_line(path)))
    if not (starts or (logs and end and end.link == chain.Link() and not expected)):
        raise BrokenChain("there is no record")
    last_line, expected_at, lost = _follow([path for _, path in starts], end, expected, key)
    last = last_line.link if last_line else chain.Link()
    if expected and not expected_at:
        raise BrokenChain("the expected hash is not in it")
    if end and end.link.seq > last.seq:
        raise BrokenChain(f"it ends at record {last.seq}, and the broker wrote {end.link.seq}")
    if end and end.debt and (owed := end.debt.size(last)):
        raise BrokenChain(
            f"the broker could not write {owed} of its alerts, and refuses traffic until it has"
        )
    if last_line and expected_at != last.seq:
        # Read again, since it has kept up with whatever was added meanwhile.
        _check_end(end and _newest_head(paths, key), last_line, expected_at)
    return Verified(starts[0][0] if starts else 0, last, lost)


def _follow(
    logs: Sequence[Path], end: head.Head | None, expected: str | None, key: bytes | None
) -> tuple[chain.Line | None, int | None, int]:
    """The last record, the number of the expected one, and how many alerts are said to be lost."""
    last, expected_at, lost = None, None, 0
    for path in logs:
        for place, line in _lines(path):
            if line.previous.is_break:
                raise BrokenChain(f"{place}: {_BREAK}")
            if last is None and not (line.opens_file or line.previous == chain.Link()):
                raise BrokenChain(f"{place}: the records before it in this file are missing")
            if last is not None and line.previous != last.link:
                raise BrokenChain(f"{place}: {_mismatch(last.link, line)}")
            if end and end.link.seq == line.link.seq and end.link != line.link:
                raise BrokenChain(f"{place}: it is not the record that the head file names")
            _check_key(place, line, key)
            last = line
            lost += sum(map(int, _LOSS.findall(line.text)))
            expected_at = line.link.seq if line.link.hash == expected else expected_at
    return last, expected_at, lost


def _mismatch(last: chain.Link, line: chain.Line) -> str:
    if line.previous.seq == last.seq:
        return "it does not follow from the record before it"
    return f"record {line.link.seq} follows record {last.seq}"


def _check_key(place: str, signed: chain.Line | head.Head, key: bytes | None) -> None:
    if signed.is_signed_with(key):
        return
    if key is None:
        raise BrokenChain(f"{place}: it was written with a key, and only --chain-key can check it")
    if signed.mac is None:
        raise BrokenChain(f"{place}: it was rewritten, or written with no key")
    raise BrokenChain(f"{place}: it was rewritten, or written with another key")


def _check_end(end: head.Head | None, last: chain.Line, expected_at: int | None) -> None:
    """Whoever cuts the end may also remove the head, or put an older one back."""
    if end and end.covers(last):
        return
    why = "there is no head file"
    if end:
        why = f"the head file is an old one, or another log's: it stops at record {end.link.seq}"
    if expected_at:
        why += f", and --expect names record {expected_at}"
    # The last hash is not shown: passed to --expect, it would vouch for any cut.
    raise BrokenChain(
        f"{why}, so records may be missing after record {last.link.seq}. Name the log's own "
        f"{head.SUFFIX} file too, or give --expect the last hash from a copy kept elsewhere"
    )


def _newest_head(paths: Sequence[Path], key: bytes | None) -> head.Head | None:
    return max(_heads(paths, key), key=lambda one: one.link, default=None)


def _heads(paths: Sequence[Path], key: bytes | None) -> Iterator[head.Head]:
    """A head that is named counts even when its log is gone."""
    for path in paths:
        name = str(path).removesuffix(head.SUFFIX) + head.SUFFIX
        try:
            with open(name, "rb") as file:
                found = head.read(file.read(head.MAX_BYTES))
        except OSError as error:
            if isinstance(error, FileNotFoundError) and name != str(path):
                continue
            raise BrokenChain(f"cannot read {name}: {error.strerror}") from None
        if found is None:
            raise BrokenChain(f"{name} is damaged")
        _check_key(Path(name).name, found, key)
        yield found


def _first_line(path: Path) -> chain.Line | None:
    return next((line for _, line in _lines(path)), None)


def _lines(path: Path) -> Iterator[tuple[str, chain.Line]]:
    """Skips what cannot pass for a record: a notice, or a line that a crash cut short."""
    try:
        for number, text in enumerate(files.texts(path), 1):
            place = f"{path.name}, line {number}"
            if line := chain.read_line(text):
                yield place, line
            elif len(text) == chain.MAX_LINE_BYTES or any(map(_holds_json, text.splitlines())):
                raise BrokenChain(f"{place}: it was edited, or no broker wrote it")
    except files.UNREADABLE as error:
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
