"""The path and the query of a call. The path that is decided on is the very one that is sent."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from sandproof_broker.secrets.calls import names
from sandproof_schema.protocols.capabilities import MAX_RULE_LENGTH, PATH_CHARACTERS

_MAX_PATH_LENGTH = 2048
# Some servers drop a segment's trailing dots, and then "..." would climb.
_SEGMENT = re.compile(rf"(?!\.+$)[{PATH_CHARACTERS}]+")


class Target(NamedTuple):
    path: str
    # With its question mark, or empty.
    query: str


def parse_target(text: str, login_header: str) -> Target | None:
    """None if two servers could read it as different paths."""
    path, _, query = text.partition("?")
    if "#" in text or (normal := normalised(path or "/")) is None:
        return None
    # To some servers, a bare semicolon starts another parameter.
    parameters = query.replace(";", "%3B").split("&")
    kept = "&".join(one for one in parameters if names.parameter_passes(one, login_header))
    return Target(normal, kept and f"?{kept}")


def normalised(path: str) -> str | None:
    """Decoded once and without dot segments, so that no server finds more to decode or resolve."""
    if not path.startswith("/") or len(path) > _MAX_PATH_LENGTH:
        return None
    segments = [unquote(one) for one in path.split("/")[1:]]
    if segments[-1] in (".", ".."):
        segments.append("")
    kept: list[str] = []
    for number, segment in enumerate(segments, 1):
        if segment == ".." and kept:
            kept.pop()
        elif _SEGMENT.fullmatch(segment) or (not segment and number == len(segments)):
            kept.append(segment)
        elif segment != ".":
            return None
    return "/" + "/".join(kept)


def checked_rule(rule: str) -> str:
    fixed = rule.removesuffix("**") if rule.endswith("/**") else rule
    example = fixed.replace("*", "x")
    if normalised(example) != example or len(rule) > MAX_RULE_LENGTH:
        raise ValueError(
            f"expected a path such as /v1/messages, of at most {MAX_RULE_LENGTH} letters, digits "
            "and -._~:@,=+, with no query, no // and no dot segment"
        )
    if any(segment.count("*") > 1 for segment in fixed.split("/")):
        raise ValueError("a segment may hold one *, and /** may only come last")
    return rule
