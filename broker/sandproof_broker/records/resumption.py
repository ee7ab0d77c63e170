"""Finds where a log's chain goes on, however the last service ended."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import orjson

from sandproof_broker.notices import tell_operator
from sandproof_broker.records import chain, files
from sandproof_broker.records.head import Head
from sandproof_schema.support.errors import UsageError


class Ending(NamedTuple):
    link: chain.Link
    # The record that has this number, if it is still to be found.
    line: chain.Line | None
    mid_line: bool


def resume(log: Path, head: Head | None, key: bytes | None, *, head_is_damaged: bool) -> Ending:
    """The log's end or its head, whichever is later. Raises UsageError or OSError."""
    tail = _mended_tail(log)
    line = next(filter(None, map(chain.read_line, reversed(tail.splitlines()))), None)
    if line is None and head and head.debt is not None:
        line = _rotated_away(log, head.link)
    # To sign on from an unsigned end would vouch for whatever was done to it.
    for one in (line, head):
        if one and one.link != chain.Link() and not one.is_signed_with(key):
            which = "no" if not one.mac else "another" if key else "a"
            raise UsageError(
                f"{log} was written with {which} --chain-key. To begin a new chain, move the log, "
                "its rotated files and its head file to another folder"
            )
    # If the log was rotated or cut meanwhile, the head is ahead of it.
    link = max((one.link for one in (line, head) if one), default=chain.Link())
    if head_is_damaged or (line and not (head and head.is_signed_with(key) and head.covers(line))):
        tell_operator(f"no head file vouches for the end of {log}; `verify` will say so")
        # A new head must not vouch for an end that may have been cut, so the chain breaks here.
        link = chain.Link(line.link.seq if line else 1)
    mid_line = bool(tail) and not tail.endswith(b"\n")
    return Ending(link, line if line and line.link.seq == link.seq else None, mid_line)


def _mended_tail(log: Path) -> bytes:
    """Drops a record that was cut short. Nothing was done for its request."""
    with log.open("rb") as file:
        start = file.seek(max(file.seek(0, os.SEEK_END) - 2 * chain.MAX_LINE_BYTES, 0))
        tail = file.read()
    whole = tail.rfind(b"\n") + 1
    if tail.startswith(b"{", whole) and not _is_json(tail[whole:]):
        with suppress(OSError):  # The file may be append-only.
            os.truncate(log, start + whole)
            tell_operator(f"dropped half a line from the end of {log}: {len(tail) - whole} bytes")
            return tail[:whole]
    return tail


def _is_json(text: bytes) -> bool:
    try:
        orjson.loads(text)
    except ValueError:
        return False
    return True


def _rotated_away(log: Path, head: chain.Link) -> chain.Line | None:
    """The last record of a service that was killed, which its head may not have heard of."""
    wanted, found = head.hash.encode(), None
    for text in files.texts_from(log, head.seq):
        if wanted in text:  # as its own hash, or as the one before
            found = chain.read_line(text) or found
    return found
