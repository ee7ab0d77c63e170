"""The hash chain. Each line ends with the SHA-256 of its own text, which names the hash before.

With a key, the hash is followed by its HMAC, which only a holder of the key can make.
"""

import hashlib
import hmac
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import orjson

from sandproof_schema.support.errors import UsageError

MAX_LINE_BYTES = 64 * 1024
_KEY_BYTES = range(16, 4096)
_ENDING = re.compile(
    rb'"seq":(?P<seq>\d{1,18}),(?P<opens>"opens_file":true,)?"prev":"(?P<prev>[0-9a-f]{64})"'
    rb'(?P<own>,"hash":"(?P<hash>[0-9a-f]{64})"(?:,"mac":"(?P<mac>[0-9a-f]{64})")?\})$'
)
_MAX_ENDING_BYTES = 320


class Link(NamedTuple):
    seq: int = 0
    hash: str = "0" * 64

    @property
    def is_break(self) -> bool:
        """A number with no hash: a service went on from an end that no head file vouched for."""
        return self.seq > 0 and self == Link(self.seq)


class Line(NamedTuple):
    previous: Link
    link: Link
    # It was written to an empty file, so nothing is missing above it.
    opens_file: bool
    mac: bytes | None
    text: bytes

    def is_signed_with(self, key: bytes | None) -> bool:
        return is_mac_of(self.link.hash.encode(), self.mac, key)


def read_key(path: Path | None) -> bytes | None:
    if path is None:
        return None
    try:
        with path.open("rb") as file:
            key = file.read(_KEY_BYTES.stop + 2).strip()
    except OSError as error:
        # The path is left out, in case the key itself was given in its place.
        raise UsageError(f"cannot read the file of --chain-key: {error.strerror}") from None
    if len(key) not in _KEY_BYTES:
        raise UsageError("a chain key has 16 to 4,095 bytes; `openssl rand -hex 32` makes one")
    return key


def mac_of(text: bytes, key: bytes) -> bytes:
    return hmac.digest(key, text, "sha256").hex().encode()


def is_mac_of(text: bytes, mac: bytes | None, key: bytes | None) -> bool:
    """With no key, only a missing MAC is right."""
    return hmac.compare_digest(mac or b"", mac_of(text, key) if key else b"")


def chained(
    record: Mapping[str, object], last: Link, *, opens_file: bool, key: bytes | None = None
) -> tuple[bytes, Link]:
    opening = {"opens_file": True} if opens_file else {}
    text = orjson.dumps({**record, "seq": last.seq + 1, **opening, "prev": last.hash})[:-1]
    link = Link(last.seq + 1, hashlib.sha256(text).hexdigest())
    own = link.hash.encode()
    mac = b',"mac":"%s"' % mac_of(own, key) if key else b""
    return b'%s,"hash":"%s"%s}\n' % (text, own, mac), link


def read_line(line: bytes) -> Line | None:
    """None unless the line is a record that matches its own hash. A prefix is skipped."""
    text = line[max(line.find(b"{"), 0) :].rstrip()
    match = _ENDING.search(text, max(len(text) - _MAX_ENDING_BYTES, 0))
    if not match:
        return None
    link = Link(int(match["seq"]), match["hash"].decode())
    if hashlib.sha256(text[: match.start("own")]).hexdigest() != link.hash:
        return None
    previous = Link(link.seq - 1, match["prev"].decode())
    return Line(previous, link, bool(match["opens"]), match["mac"], text)
