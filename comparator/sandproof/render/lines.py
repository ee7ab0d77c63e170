"""Sets text in lines without ever cutting a word, a path or a command."""

import re
from collections.abc import Iterable, Iterator, Sequence
from unicodedata import east_asian_width

_WORD = re.compile(r"(?:`[^`]*`|\S)+")
_ARGUMENT = re.compile(r"""(?:'[^']*'|"[^"]*"|\S)+""")
_FLAG_AND_VALUE = re.compile(rf"(?:-[\w-]+ (?!-))?{_ARGUMENT.pattern}")
# JSON, and a list in TOML. Each may go on in the next line as it is.
_SETTINGS = re.compile(r'`(?=\{")|`\w+ = (?=\[)')
_GOES_ON = " \\"


def columns(text: str) -> int:
    return len(text) + (0 if text.isascii() else sum(east_asian_width(c) in "WF" for c in text))


def rows(page: str, width: int) -> int:
    """As a terminal shows it, which folds a line that is too long."""
    return sum(max(1, -(-columns(line) // width)) for line in page.splitlines())


def wrapped(text: str, indent: int, hanging: int, width: int) -> list[str]:
    """What stands in backticks is kept on one line, or else continued as a shell would have it."""
    lines, line = [], " " * indent
    margin = " " * (indent + hanging)
    for word, is_command in _words(text, width - len(margin)):
        if line.strip() and columns(f"{line} {word}") + len(_GOES_ON) * bool(is_command) > width:
            lines.append(line + _GOES_ON * (is_command == "rest"))
            line = margin
        line += f" {word}" if line.strip() else word
    return [*lines, line]


def _words(text: str, room: int) -> Iterator[tuple[str, str | None]]:
    for word in _WORD.findall(text):
        if columns(word) <= room:
            yield word, None
        elif start := _SETTINGS.match(word):
            first, *rest = _ARGUMENT.findall(word[start.end() :])
            yield from ((one, None) for one in (start[0] + first, *rest))
        else:
            first, *rest = _arguments(word, room - len(_GOES_ON))
            yield first, "start"
            yield from ((one, "rest") for one in rest)


def _arguments(command: str, room: int) -> Iterator[str]:
    """A flag stays with its value, if there is room for both."""
    for pair in _FLAG_AND_VALUE.findall(command):
        yield from [pair] if columns(pair) <= room else _ARGUMENT.findall(pair)


def some(items: Iterable[str], room: int) -> str:
    """As many whole items as fit the room, and a count of the rest. Empty if none fits."""
    given = list(dict.fromkeys(items))
    total = len(given)
    shown: list[str] = []
    for item in given:
        if columns(_listed([*shown, item], total)) <= room:
            shown.append(item)
        elif shown:
            break
    return _listed(shown, total) if shown else ""


def _listed(shown: Sequence[str], total: int) -> str:
    return ", ".join(shown) + (f" and {total - len(shown)} more" if total > len(shown) else "")
