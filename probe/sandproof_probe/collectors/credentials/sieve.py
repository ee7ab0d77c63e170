"""Tells at little cost that a text holds no secret, so that the detector need not read it.

A sieve may let an innocent text through, and never holds back one in which the detector finds
something. It runs on pydantic's regex engine, which tries all patterns in one pass of linear time.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache

from pydantic_core import SchemaValidator, core_schema

from sandproof_probe.collectors.credentials.detector import ENCODED_STARTS, POSITIONAL
from sandproof_probe.collectors.credentials.names import HINTS
from sandproof_schema.tables.token_patterns import PROVIDERS_SHAPES, SHAPES, Shape

# That engine has no look-around, and a pattern matches more without it.
_LOOK_AROUND = re.compile(r"\(\?<?[=!](?:\\.|[^\\()]|\((?:\\.|[^\\()])*\))*\)")
# Its classes for Unicode are slow to compile, and shapes are matched as ASCII.
_ASCII_CLASSES = {r"\w": "[[:word:]]", r"\d": "[0-9]", r"\s": "[[:space:]]", r"\S": "[[:^space:]]"}
_MOST_COUNTED = 32

_ENCODED = rf"(?:{'|'.join(ENCODED_STARTS)})[A-Za-z0-9+/]{{24}}"
_BESIDES_SHAPES = (
    r"""://[^\s"'<>]+@""",
    r"(?is:authorization.{1,5}(?:basic|bearer|token) )",
    '"kty"',
    _ENCODED,
)
_GAP = r"""[\s"':=>,|+\\{-]+"""
# Eight characters with a digit among them, or a long word.
_GENERATED = r"""\S{4,}\d|\S{0,3}\d\S{4}|[^\s"',:.]{20}"""
_LIST = r"""["']?\s*[:=]\s*(?:\[|-\s|#)"""
_SETTING = rf"(?i:{'|'.join(HINTS)})\S*(?:{_GAP}(?:[vV]alue{_GAP})?(?:{_GENERATED})|{_LIST})"


def may_hold_token(text: str) -> bool:
    """Whether it may hold a secret that counts in any file."""
    return _matcher("token")(text)


def may_hold_providers_token(text: str) -> bool:
    return _matcher("provider")(text)


def may_hold_setting(text: str) -> bool:
    """Whether it may hold a secret that its name or its place in a command gives away."""
    return _matcher("setting")(text)


@cache
def _matcher(sought: str) -> Callable[[str], bool]:
    patterns = {
        "provider": (_either(PROVIDERS_SHAPES), _ENCODED),
        "token": (_either(SHAPES), *_BESIDES_SHAPES),
        "setting": (_SETTING, *map(re.escape, POSITIONAL)),
    }[sought]
    either = _LOOK_AROUND.sub("", "|".join(patterns))
    either = re.sub(r"\\.", lambda escape: _ASCII_CLASSES.get(escape[0], escape[0]), either)
    return SchemaValidator(core_schema.str_schema(pattern=either)).isinstance_python


def _either(shapes: Sequence[Shape]) -> str:
    at_start = "|".join(shape.from_hint for shape in shapes if not shape.lead)
    within = "|".join(shape.from_hint for shape in shapes if shape.lead)
    either = rf"(?:^|[^A-Za-z0-9]|\\n)(?:{at_start})|{within}"
    return re.sub(r"\{(\d+)(?:,(\d*))?\}", _capped, either)


def _capped(count: re.Match[str]) -> str:
    """Each step of a count takes time to compile, and a pattern matches more with fewer."""
    least, most = int(count[1]), int(count[2] or count[1])
    return f"{{{min(least, _MOST_COUNTED)},}}" if most > _MOST_COUNTED else count[0]
