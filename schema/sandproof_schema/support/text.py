"""Turns a file's bytes into text."""

import json

from sandproof_schema.support.errors import SandproofError


class NotUtf8(SandproofError):
    """The message completes "the file ..."."""


def decode(content: bytes, *, wide: bool = False, strict: bool = False, mark: bool = False) -> str:
    """Reads UTF-8, and with `wide` also UTF-16 and UTF-32. Raises NotUtf8.

    A byte that is no text becomes U+FFFD, unless `strict`. A byte order mark goes, unless `mark`.
    """
    encoding = json.detect_encoding(content)
    if not (wide or encoding.startswith("utf-8")):
        raise NotUtf8(f"is {encoding.upper()}, not UTF-8")
    try:
        return content.decode("utf-8" if mark else encoding, "strict" if strict else "replace")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise NotUtf8(f"is not UTF-8 in line {line}") from None
