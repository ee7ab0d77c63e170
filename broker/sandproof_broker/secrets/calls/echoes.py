"""Masks the value where an upstream sends it back. No input or output.

A task can have an upstream repeat its guesses, and sees what is masked or held back. So neither
depends on how much of a guess is right: the value is cut into blocks that do not overlap, and a
whole word is masked if it holds a whole block.
"""

import base64
import re
from collections.abc import Iterator
from functools import lru_cache

BLOCK = 12
# A key starts with its vendor's prefix, which innocent text holds too.
PREFIX = 8
# A block with no more kinds of character than this is padding, such as AAAAAAAAAAAA.
_PADDING = 3
# Holding back gives away this many of the value's first characters, at most.
_OPENING = 4
# Two blocks, with each character escaped twice.
_REACH = 2 * BLOCK * 10
_WORD_BYTES = (
    b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_+/=%\\&#;\0"  # \0 for UTF-16
)
# Both alphabets of base64 become one, and so do a space and the + that stands for it.
_FOLDED = bytes.maketrans(b"-_ ", b"+/+")
_ESCAPE = re.compile(
    rb"(?:%|\\u00|\\x)([2-7][0-9a-f])|&#x([2-7][0-9a-f]);|&#(\d\d|1[0-2]\d);", re.IGNORECASE
)
# These stay, so that a JSON string around the word is still valid.
_KEPT_OR_MASKED = re.compile(rb"(\\[\\bfnrt]|\\\Z)|.", re.DOTALL)


class _Signs:
    def __init__(self, value: bytes) -> None:
        # All but a JWT's signature is much the same in every other JWT.
        signature = value.rpartition(b".")[2]
        secret = signature if value.startswith(b"eyJ") and len(signature) > 2 * BLOCK else value
        starts = range(PREFIX, len(secret) - BLOCK + 1, BLOCK)
        cut = (secret[at : at + BLOCK] for at in starts)
        blocks = [block for block in cut if len(set(block)) > _PADDING] or [secret]
        self.blocks = {form for block in blocks for form in _forms(block)}
        self.openings = set(_forms(secret[:_OPENING]))
        self.beginnings = tuple(_fold(secret[:count]) for count in range(1, _OPENING))
        self.word_bytes = _WORD_BYTES + value
        self.word = re.compile(b"[%s]{%d,}" % (re.escape(self.word_bytes), len(blocks[0])))

    def are_in(self, text: bytes) -> bool:
        return any(any(map(reading.__contains__, self.blocks)) for reading in _readings(text))

    def may_begin_in(self, word: bytes) -> bool:
        return any(
            reading.endswith(self.beginnings) or any(map(reading.__contains__, self.openings))
            for reading in _readings(word)
        )


_signs_of = lru_cache(maxsize=64)(_Signs)


class Screen:
    """For one answer. What comes out is as long as what went in."""

    def __init__(self, value: bytes) -> None:
        self._value, self._signs = value, _signs_of(value)
        self.has_masked = False
        # The end of an unfinished word, and how many of its last bytes have not gone out.
        self._tail, self._held = b"", 0

    def whole(self, text: bytes) -> bytes:
        """For text that nothing follows, such as a header."""
        return self._without_quotes(self._without_value(text))

    def feed(self, piece: bytes) -> bytes:
        """The next part of the body. Only a last word that may be an echo is held back."""
        signs, gone = self._signs, len(self._tail) - self._held
        text = self._without_value(self._tail + piece)
        end = text[-max(_REACH, len(self._value)) :]
        self._tail = end[len(end.rstrip(signs.word_bytes)) :]
        may_be_echo = self._tail and (signs.may_begin_in(self._tail) or signs.are_in(self._tail))
        self._held = min(len(self._tail), len(text) - gone) if may_be_echo else 0
        return self._without_quotes(text)[gone : len(text) - self._held]

    def finish(self) -> bytes:
        return self._without_quotes(self._tail)[len(self._tail) - self._held :]

    def _without_value(self, text: bytes) -> bytes:
        self.has_masked |= self._value in text
        return text.replace(self._value, b"*" * len(self._value))

    def _without_quotes(self, text: bytes) -> bytes:
        signs = self._signs
        if not ((words := set(signs.word.findall(text))) and signs.are_in(b"\n".join(words))):
            return text
        self.has_masked = True
        return signs.word.sub(lambda one: _masked(one[0]) if signs.are_in(one[0]) else one[0], text)


def _masked(word: bytes) -> bytes:
    if b"\\" not in word:
        return b"*" * len(word)
    return _KEPT_OR_MASKED.sub(lambda one: one[1] or b"*", word)


def _fold(text: bytes) -> bytes:
    return text.lower().translate(_FOLDED, b"\\\0")


def _forms(part: bytes) -> Iterator[bytes]:
    """It, and what it becomes in hexadecimal and at each alignment in base64."""
    yield _fold(part)
    if len(part) >= _OPENING:
        yield part.hex().encode()
        for before in range(3):
            first, last = -(-8 * before // 6), 8 * (before + len(part)) // 6
            yield _fold(base64.b64encode(bytes(before) + part)[first:last])


def _readings(text: bytes) -> Iterator[bytes]:
    """As it is, and with one and two layers of URL, JSON or HTML escapes undone."""
    yield _fold(text)
    for _ in range(2):
        text, count = _ESCAPE.subn(_unescaped, text)
        if not count:
            return
        yield _fold(text)


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[3]) if escape[3] else int(escape[1] or escape[2], 16)])
