"""The hash chain. Each line ends with the SHA-256 of its own text, which names the hash before."""

import hashlib
import re
from collections.abc import Mapping
from typing import NamedTuple

import orjson

# Beside a log, this file holds its newest link, so that a cut end shows.
HEAD_SUFFIX = ".head"
_ENDING = re.compile(
    rb'"seq":(\d{1,18}),(?P<opens>"opens_file":true,)?"prev":"([0-9a-f]{64})"'
    rb'(?P<own>,"hash":"([0-9a-f]{64})"\})$'
)
_HEAD = re.compile(rb"(\d{18}) ([0-9a-f]{64})\n")


class Link(NamedTuple):
    seq: int = 0
    hash: str = "0" * 64

    def as_head(self) -> bytes:
        return b"%018d %s\n" % (self.seq, self.hash.encode())


class Line(NamedTuple):
    previous: Link
    link: Link
    # It was written to an empty file, so nothing is missing above it.
    opens_file: bool


def chained(record: Mapping[str, object], last: Link, *, opens_file: bool) -> tuple[bytes, Link]:
    opening = {"opens_file": True} if opens_file else {}
    text = orjson.dumps({**record, "seq": last.seq + 1, **opening, "prev": last.hash})[:-1]
    link = Link(last.seq + 1, hashlib.sha256(text).hexdigest())
    return b'%s,"hash":"%s"}\n' % (text, link.hash.encode()), link


def read_line(line: bytes) -> Line | None:
    """None unless the line is a record that matches its own hash. A prefix is skipped."""
    text = line[max(line.find(b"{"), 0) :].rstrip()
    match = _ENDING.search(text, max(len(text) - 256, 0))
    if not match:
        return None
    seq, own = int(match[1]), match[5].decode()
    if hashlib.sha256(text[: match.start("own")]).hexdigest() != own:
        return None
    return Line(Link(seq - 1, match[3].decode()), Link(seq, own), bool(match["opens"]))


def read_head(content: bytes) -> Link | None:
    match = _HEAD.fullmatch(content.replace(b"\r", b""))
    return match and Link(int(match[1]), match[2].decode())
