"""A forwarded call: no server reads another path than the one decided, and no echo gets through."""

import base64
import json
import posixpath
import random
import re
from collections.abc import Callable
from urllib.parse import parse_qsl, quote, unquote, urljoin

from yarl import URL

from sandproof_broker.secrets.calls.echoes import BLOCK, PREFIX, Screen
from sandproof_broker.secrets.calls.targets import parse_target
from sandproof_schema.protocols.capabilities import allows

TARGET_SEEDS = [b"/v1/a/../messages?key=1&b=2", b"/v1/files/%2e%2e/a", b"/v1/m/a%3Astream", b"?a"]
TARGET_WORDS = [
    *(b"/v1", b"/files", b"/messages", b"/m", b":stream", b"/", b"/.", b"/..", b"%2e", b"%2f"),
    *(b"%25", b"%5c", b"\\", b";", b"#", b"?", b"&", b"key=", b"%6bey=", b"%00", b"%c0%ae", b"a"),
]
ECHO_SEEDS = [b"", b'\x01\x02{"error": "', b"\x07\x03aaaa%5c\\u00", b"\xff\x00data: x\n\n"]

# Each rule, and what it means.
_RULES = {
    "/v1/messages": "/v1/messages",
    "/v1/m/*:stream": "/v1/m/[^/]+:stream",
    "/v1/files/**": "/v1/files/.*",
}
# What one server or another does to a path.
_READINGS: tuple[Callable[[str], str], ...] = (
    unquote,
    lambda path: path.replace("\\", "/"),
    lambda path: re.sub(r"[;?#\0\s].*", "", path),
    lambda path: posixpath.normpath(path).rstrip("/") + "/" * path.endswith("/"),
    lambda path: urljoin("http://a/", path).removeprefix("http://a"),
)
_SPELLINGS: tuple[Callable[[bytes], bytes], ...] = (
    bytes,
    bytes.upper,
    lambda text: text.hex().encode(),
    lambda text: text.decode().encode("utf-16-le"),
    lambda text: json.dumps(text.decode()).replace("/", "\\/").encode()[1:-1],
    lambda text: quote(text, safe="").encode(),
    lambda text: quote(quote(text, safe="")).encode(),
    lambda text: b"".join(b"%%%02X" % one for one in text),
    lambda text: b"".join(b"\\u%04x" % one for one in text),
    lambda text: b"".join(b"&#%d;" % one for one in text),
    base64.b64encode,
    lambda text: base64.urlsafe_b64encode(b":" + text),
    lambda text: quote(base64.b64encode(b"a:" + text), safe="").encode(),
)
_ALPHABET = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_/+=.~:"


def check_target(data: bytes) -> None:
    if not re.fullmatch(rb"[!-~]*", data) or not (target := parse_target(data.decode(), "x-a")):
        return
    assert all(read(target.path) == target.path for read in _READINGS)
    sent = URL(f"https://a:443{target.path}{target.query}", encoded=True)
    assert (sent.raw_host, sent.raw_path) == ("a", target.path)
    assert not {"key", "x-a"} & dict(parse_qsl(sent.raw_query_string.replace(";", "&"))).keys()
    for rule, meaning in _RULES.items():
        assert allows(rule, target.path) == bool(re.fullmatch(meaning, target.path))


def check_echo(data: bytes) -> None:
    """The input is the text around the echo, and the seed of all else."""
    chance = random.Random(data)
    value = bytes(chance.choices(_ALPHABET, k=chance.choice((16, 20, 32, 51, 164, 400))))
    assert _screened(value, data, chance) == (data, False)
    start = chance.choice((0, chance.randrange(max(len(value) - 2 * BLOCK, 1))))
    quoted = chance.choice(
        (value, value[start : start + 2 * BLOCK - 1 if start else PREFIX + BLOCK])
    )
    echo, at = chance.choice(_SPELLINGS)(quoted), chance.randint(0, len(data))
    # A space, or the text before could turn the echo's first characters into an escape.
    text = data[:at] + b" " + echo + data[at:]
    screened, has_masked = _screened(value, text, chance)
    assert has_masked and len(screened) == len(text)
    got = screened[at + 1 :][: len(echo)]
    if echo == value:
        assert got == b"*" * len(echo)
    # Cut at a bad place, its start may have gone out. That is never a whole block.
    passed = got.partition(b"*")[0]
    assert len(passed) < len(echo) and Screen(value).whole(passed) == passed
    assert not got[len(passed) :].strip(b"*\\bfnrt")


def _screened(value: bytes, text: bytes, chance: random.Random) -> tuple[bytes, bool]:
    screen, out, at = Screen(value), [], 0
    most = chance.choice((1, 7, 100, 70_000)) + len(text) // 200
    while piece := text[at : (at := at + chance.randint(1, most))]:
        out.append(screen.feed(piece))
        assert not (piece.endswith(b"\n") and screen.finish())
    return b"".join(out) + screen.finish(), screen.has_masked
