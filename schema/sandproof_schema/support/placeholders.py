"""Patterns in `credentials.placeholders`. A plan holds them as written, so none may be a secret."""

import re

from sandproof_schema.support.redaction import redact
from sandproof_schema.tables.token_patterns import OPENINGS, without_opening

_FEWEST_OWN = 4


def is_pattern(entry: str) -> bool:
    """An entry that would match real tokens, or may be part of one, is taken literally."""
    return "*" in entry and not _looks_generated(entry) and any(map(_sets_apart, entry.split("*")))


def matches(pattern: str, value: str) -> bool:
    """A star stands for any part of one word, and nothing else is special."""
    from fnmatch import fnmatchcase

    is_word = len(value.split()) == 1
    return is_word and fnmatchcase(value, re.sub(r"[?\[]", r"[\g<0>]", pattern))


def _looks_generated(entry: str) -> bool:
    text = entry.replace("*", "")
    runs = re.findall("[A-Za-z0-9]+", text)
    is_jumbled = any(len(re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", run)) > 5 for run in runs)
    return is_jumbled or redact(text) != text or redact(entry) != entry


def _sets_apart(piece: str) -> bool:
    """Whether real tokens lack this text. Every JSON web token has one of a few headers."""
    if "eyJ" in piece or any(piece in opening for opening in OPENINGS):
        return False
    # After a star, it may begin in the middle of a prefix.
    tails = (one[cut:] for one in OPENINGS for cut in range(1, len(one) - 2))
    rests = [without_opening(piece), *(piece.removeprefix(tail) for tail in tails)]
    return min(sum(map(str.isalnum, rest)) for rest in rests) >= _FEWEST_OWN
