"""The one place where text from a sandbox or a user is made safe to store and show."""

import binascii
import re
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from sandproof_schema.tables.token_patterns import tokens_in

MAX_TEXT = 1000
REDACTED = "[redacted]"
_CUT = "[cut]"
# Far enough past the cut that a token which straddles it is still recognised.
_LOOKAHEAD = 4 * MAX_TEXT


# As clients read it, or up to an @ that no / leads to: a password may hold a slash.
_LOGIN = re.compile(r"(?<=://)(?:[^\s/\"'<>]{1,2048}|[^\s/:\[]{0,256}:[^\s\"'<>]{0,2048}[^\s/])@")
_ENCODED_RUN = re.compile(r"[A-Za-z0-9+_-]{20,}={0,2}")
_URL_SAFE = str.maketrans("-_", "+/", "=")
_TEXT_RUN = re.compile(rb"[ -~]{15,}")
_MOST_LAYERS = 3


def redact(text: str, secrets: Sequence[str] = ()) -> str:
    """One bounded, printable line with no token, URL login or given secret in it, however coded."""
    text = printable(_masked(text, secrets, _MOST_LAYERS))
    return text if len(text) <= MAX_TEXT else text[: MAX_TEXT - len(_CUT)] + _CUT


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(map(_escaped, text))


def _masked(text: str, secrets: Sequence[str], layers: int) -> str:
    for secret in secrets:
        text = text.replace(secret, REDACTED)
    text = text[:_LOOKAHEAD]
    if layers and (decoded := unquote(text, errors="surrogateescape")) != text:
        masked = _masked(decoded, secrets, layers - 1)
        text = text if masked == decoded else masked
    if len(text) >= 15:
        for _, token in list(tokens_in(text, within_words=True)):
            text = text.replace(token, REDACTED)
        for run in _ENCODED_RUN.findall(text) if layers else ():
            if any(_masked(one, secrets, layers - 1) != one for one in _texts_in(run)):
                text = text.replace(run, REDACTED)
    return _LOGIN.sub(f"{REDACTED}@", text) if "@" in text else text


def _texts_in(run: str) -> Iterator[str]:
    """What it spells as base64 or as hexadecimal digits, wherever in it those begin."""
    letters = run.translate(_URL_SAFE)
    readings = [binascii.a2b_base64(_whole_groups(letters[start:])) for start in range(4)]
    for digits in re.findall("[0-9a-fA-F]{30,}", run):
        readings += [bytes.fromhex("".join(re.findall("..", digits[start:]))) for start in (0, 1)]
    return map(bytes.decode, _TEXT_RUN.findall(b"\0".join(readings)))


def _whole_groups(letters: str) -> str:
    return letters + "A" * (-len(letters) % 4)


def _escaped(character: str) -> str:
    if character.isprintable():
        return character
    if "\udc80" <= character <= "\udcff":  # a byte of a name that is not UTF-8
        return f"\\x{ord(character) & 0xFF:02x}"
    return character.encode("unicode_escape").decode()
