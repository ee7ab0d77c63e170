"""The file beside a log that holds its newest link, so that a cut end shows.

It is overwritten in place, which a full disk still allows.
"""

import re
from typing import NamedTuple

from sandproof_broker.records import chain

SUFFIX = ".head"
MAX_BYTES = 256
_HEAD = re.compile(
    rb"(?P<text>(?P<seq>\d{18}) (?P<hash>[0-9a-f]{64})(?P<debt>(?: \d{18}){3})?)"
    rb"(?: (?P<mac>[0-9a-f]{64}))?\r?\n"
)


class Debt(NamedTuple):
    """The alerts that a log has yet to take."""

    # The highest number that a record in the request log has promised to an alert.
    due: int = 0
    # No record before this one is still without its alert.
    since: int = 0
    # The denials that the request log did not take either.
    unrecorded: int = 0

    def size(self, last: chain.Link) -> int:
        return max(self.due - last.seq, 0) + self.unrecorded


class Head(NamedTuple):
    link: chain.Link
    # None once a service has stopped in good order.
    debt: Debt | None
    mac: bytes | None
    text: bytes

    def is_signed_with(self, key: bytes | None) -> bool:
        return chain.is_mac_of(self.text, self.mac, key)

    def covers(self, line: chain.Line) -> bool:
        """Whether it has heard of this record. A kill can come between a record and its head."""
        return self.link in (line.link, line.previous) or self.link.seq > line.link.seq


def written(link: chain.Link, debt: Debt | None = None, key: bytes | None = None) -> bytes:
    text = b"%018d %s" % (link.seq, link.hash.encode())
    if debt is not None:
        text += b" %018d %018d %018d" % debt
    return b"%s %s\n" % (text, chain.mac_of(text, key)) if key else text + b"\n"


def read(content: bytes) -> Head | None:
    """The rest of a longer head may follow it, if a kill came before the file was shortened."""
    if not (match := _HEAD.match(content)):
        return None
    debt = Debt(*map(int, match["debt"].split())) if match["debt"] else None
    link = chain.Link(int(match["seq"]), match["hash"].decode())
    return Head(link, debt, match["mac"], match["text"])
