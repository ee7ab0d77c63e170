"""Whether a POSIX extended regular expression matches a name, or the names below a domain.

`re` may never finish on a hostile pattern, so each is translated for Rust's engine, which comes
with pydantic and takes linear time. For *.DOMAIN the text is .DOMAIN, and its start stands for
anywhere in the labels that are not known.
"""

import re
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

_TOKEN = re.compile(r"\[\^?\]?(?:\[:\w+:\]|[^\]])*\]|\\.|\{\d+(?:,\d*)?\}|.", re.DOTALL)
_MEMBER = re.compile(r"(\[:(?:alpha|alnum|x?digit|lower|upper):\])|(.)-(.)|(.)", re.DOTALL)
_REPEAT = re.compile(r"[*+?]|\{(?:\d{1,3},)?(\d{1,3}),?\}")
_NOTHING = "[a&&b]"
# With each counted repeat written out. It bounds the time and the memory that a pattern takes.
_MOST_ATOMS = 2_000


class NotUnderstood(Exception):
    pass


def may_match(pattern: str, host: str) -> bool:
    """For *.DOMAIN, any name below it. Raises NotUnderstood."""
    # Any character of the pattern may be matched by the labels that are not known.
    return any(_search(pattern, host, "(?:%s|^)" if host.startswith("*") else "%s", "^"))


def surely_matches(pattern: str, host: str) -> bool:
    """For *.DOMAIN, each name below it."""
    try:
        return all(_search(pattern, host, "%s", _NOTHING if host.startswith("*") else "^"))
    except NotUnderstood:
        return False


def _search(pattern: str, host: str, atom: str, start: str) -> list[bool]:
    """With and without regard to case, since the pattern's flags are not known."""
    return [
        one.isinstance_python(host.removeprefix("*")) for one in _compiled(pattern, atom, start)
    ]


@lru_cache(1024)
def _compiled(pattern: str, atom: str, start: str) -> list[SchemaValidator]:
    """`atom` wraps whatever matches one character, and `start` takes the place of ^."""
    signs = {"(": "(?:", ")": ")", "|": "|", "^": start, "$": "$"}
    # The atoms in each open group, and in what a repeat would apply to.
    text, groups, last = "", [0], 0
    for token in _TOKEN.findall(pattern):
        if last and (repeat := _REPEAT.fullmatch(token)):
            text, last, added = text + token, 0, last * int(repeat[1] or 0)
        elif token == "(":
            text, last, added = text + signs[token], 0, 0
            groups.append(0)
        elif token == ")" and len(groups) > 1:
            text, last = text + token, groups.pop() or 1
            added = last
        else:
            text += signs.get(token) or atom % _character(token)
            last, added = token != "|", 1
        groups[-1] += added
    if groups[0] > _MOST_ATOMS:
        raise NotUnderstood
    try:
        return [SchemaValidator(core_schema.str_schema(pattern=i + text)) for i in ("", "(?i)")]
    except SchemaError:
        raise NotUnderstood from None


def _character(token: str) -> str:
    if token == ".":
        return "[!-~]"
    if token.startswith("[") and len(token) > 2:
        inside = token[1:-1].removeprefix("^")
        members = _MEMBER.findall(inside)
        if any(single == "[" for *_, single in members):
            raise NotUnderstood
        # In POSIX a backslash or && within brackets is no operator.
        spelt = (
            kind or "-".join(map(_literal, low + high + one)) for kind, low, high, one in members
        )
        return f"[{'^' * token.startswith('[^')}{''.join(spelt)}&&!-~]"
    # Libraries disagree on \w, \b and their kind, and on a repeat of a repeat.
    if token[0] in "[{*+?" or (token[0] == "\\" and (token[-1].isalnum() or token[-1] in "<>`'")):
        raise NotUnderstood
    return _literal(token[-1])


def _literal(character: str) -> str:
    return f"\\x{{{ord(character):x}}}"
