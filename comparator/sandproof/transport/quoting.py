"""Shows another program's error text on the terminal.

No redaction of such text is sure, so it is never stored: this module returns none of it.
"""

import os
import re
from collections.abc import Sequence
from itertools import pairwise
from textwrap import shorten

from sandproof.support.terminal import tell
from sandproof_schema.support.redaction import REDACTED, redact
from sandproof_schema.tables.token_patterns import tokens_in

_LAST_LINES, _LINE_LENGTH = 8, 300
_TELLING = r"(?:pass|pwd|secret|token|key|auth|cred|bearer|basic)"
# After a blank, a word in small letters is taken for prose, as in "password is wrong".
_SETTING = re.compile(
    rf"((?i:{_TELLING}\w{{0,20}}[\"']?\s?[=:]\s?|bearer |basic "
    r"|\b(?:password|passwd|secret|token) (?!(?-i:[a-z]+)\W?(?:\s|$))))\S+"
)
_RUN = re.compile(r"[A-Za-z0-9+/_-]{8,}={0,2}")
# What people name things with: `linux`, `x86`, `ppc64le`, `HOME`, `ConnectionRefused`, `2024`.
_WORD = re.compile(r"(?:[a-z]+|[A-Z]+|[a-z]*(?:[A-Z]{1,4}[a-z]{2,}){1,4})?(?:\d{1,4}[a-z]{0,2})?")


def quote(speaker: str, text: str, command: Sequence[str] = ()) -> None:
    """Its last lines, without what may be a secret of the command's."""
    secrets = _possible_secrets(command)
    # A key spans lines, so it is taken out before they are told apart.
    for _, token in list(tokens_in(text)):
        text = text.replace(token, REDACTED)
    for line in [line for line in text.splitlines() if line.strip()][-_LAST_LINES:]:
        masked = _SETTING.sub(rf"\1{REDACTED}", redact(line.strip(), secrets))
        said = _RUN.sub(_without_random_part, masked)
        tell(f"{speaker} said: {shorten(said, _LINE_LENGTH, break_on_hyphens=False)}")


def _without_random_part(run: re.Match[str]) -> str:
    """A key may hold slashes, so only a hexadecimal id leaves the path around it readable."""
    odd = [one for one in re.finditer(r"[^+/_=-]+", run[0]) if not _WORD.fullmatch(one[0])]
    if not all(re.fullmatch("[0-9a-f]+", one[0]) for one in odd):
        return REDACTED
    return run[0][: odd[0].start()] + REDACTED + run[0][odd[-1].end() :] if odd else run[0]


def _possible_secrets(command: Sequence[str]) -> list[str]:
    """Values in the command or environment that an error might echo, longest first."""
    words = [word.strip("'\";") for argument in command for word in argument.split()]
    values = {word.partition("=")[2] for word in words}
    values.update(value for name, value in os.environ.items() if re.search(_TELLING, name.lower()))
    values.update(
        word
        for flag, word in pairwise(words)
        if flag in ("-p", "-u") or re.search(_TELLING, flag.lower())
    )
    return sorted((value for value in values if len(value) >= 4), key=len, reverse=True)
