"""Splits Squid's config into its ACLs and its access rules, as Squid's own parser does."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import PurePath
from typing import NamedTuple

from sandproof.collect.allowlist.reading import Files, Unreadable

_WORD = re.compile(r"[^ \t\r]+")
_TRAILING_COMMENT = re.compile(r"(?:^|[ \t])#.*")
# Other types' values are never read: they may be logins.
_READ_TYPES = {"dstdomain", "dstdom_regex", "dst", "src", "port", "method", "any-of", "all-of"}
_KNOWN_FLAGS = {"-n", "-i", "+i", "--"}
_QUOTES = "\"'"
_DECIDING = {"acl", "http_access", "include"}
_BUILT_IN = {
    "all": ("src", "all"),
    "localhost": ("src", "127.0.0.1/32", "::1"),
    "to_localhost": ("dst", "127.0.0.0/8", "0.0.0.0/32", "::1/128", "::/128"),
    "to_linklocal": ("dst", "169.254.0.0/16", "fe80::/10"),
    "connect": ("method", "CONNECT"),
    "manager": ("url_regex",),
}


@dataclass
class Acl:
    type: str
    # One list for each line that adds to it.
    lines: list[list[str]] = field(default_factory=list)
    # Squid 5 drops the values that follow a file on its line, so these may or may not match.
    after_a_file: list[str] = field(default_factory=list)
    flags: set[str] = field(default_factory=set)

    @property
    def values(self) -> list[str]:
        return [value for line in self.lines for value in line]


class AccessRule(NamedTuple):
    place: str
    allows: bool
    # Names of ACLs, each with a ! before it or none. All must hold.
    terms: list[str]


class SquidConfig:
    def __init__(self, text: str, name: str, files: Files) -> None:
        self._files = files
        self.acls = {name: Acl(kind, [values]) for name, (kind, *values) in _BUILT_IN.items()}
        self.rules: list[AccessRule] = []
        # Where a tunnel may yet be ended, and where a helper may send a request anywhere.
        self.bumps: str | None = None
        self.rewrites: str | None = None
        self.trusts_forwarded_for = False
        self._conditions = 0
        self._read(text, name)

    def _read(self, text: str, name: str) -> None:
        for number, (directive, *words) in _lines(text):
            place = f"{name}, line {number}"
            self._conditions += (directive == "if") - (directive == "endif")
            if directive.lower().lstrip("\ufeff") in _DECIDING:
                self._decide(directive, words, place)
            elif directive == "ssl_bump" and words[:1] in (["terminate"], ["bump"]):
                self.bumps = self.bumps or place
            elif directive in ("url_rewrite_program", "redirect_program") and words != ["none"]:
                self.rewrites = place
            elif directive == "follow_x_forwarded_for" and words[:1] == ["allow"]:
                self.trusts_forwarded_for = True
            elif directive == "configuration_includes_quoted_values" and words != ["off"]:
                raise Unreadable(f"{place}: quoted values are not understood")

    def _decide(self, directive: str, words: list[str], place: str) -> None:
        if self._conditions or any("${" in one or "parameters(" in one for one in words):
            raise Unreadable(f"{place}: conditions, macros and parameters() are not understood")
        if directive == "include":
            for name in (one for word in words for one in self._files.matching(word, place)):
                self._read(self._files.text(name, place, mark=True), PurePath(name).name)
        elif directive == "acl" and len(words) >= 2:
            self._add(words[0].lower(), words[1], words[2:], place)
        elif directive == "http_access" and len(words) >= 2 and words[0] in ("allow", "deny"):
            self.rules.append(AccessRule(place, words[0] == "allow", self._terms(words[1:], place)))
        else:
            raise Unreadable(f"{place}: it is not understood")

    def _add(self, name: str, kind: str, words: list[str], place: str) -> None:
        if kind in ("any-of", "all-of"):
            words = self._terms(words, place)
        acl = self.acls.setdefault(name, Acl(kind))
        if acl.type != kind:
            raise Unreadable(f"{place}: the ACL has another type already")
        if kind in _READ_TYPES:
            flags = list(takewhile(lambda word: word[0] in "-+", words))
            if not _KNOWN_FLAGS.issuperset(flags):
                raise Unreadable(f"{place}: an option is not understood")
            acl.flags.update(flags)
            values: list[str] = []
            acl.lines.append(values)
            for word in words[len(flags) :]:
                values += (one for one in self._values(word, place) if one not in ("-i", "+i"))
                values = acl.after_a_file if word[0] in _QUOTES else values

    def _values(self, word: str, place: str) -> list[str]:
        """A word in quotes names a file, with one value on each line."""
        if word[0] not in _QUOTES:
            return [word]
        text = self._files.text(re.split(f"[{_QUOTES}]", word)[1], place, mark=True)
        lines = (_TRAILING_COMMENT.sub("", line).strip(" \t\r") for line in text.split("\n"))
        return list(filter(None, lines))

    def _terms(self, words: list[str], place: str) -> list[str]:
        terms = [word.lower() for word in words]
        if not all(term.removeprefix("!") in self.acls for term in terms):
            raise Unreadable(f"{place}: it names an ACL that no line above defines")
        return terms


def _lines(text: str) -> Iterator[tuple[int, list[str]]]:
    """Each directive's words, after the number of the line on which it starts."""
    pending: list[str] = []
    start = 0
    for number, raw in enumerate(text.split("\n"), 1):
        line = raw.partition("\r")[0].lstrip(" \t")
        if not line or line.startswith("#"):
            continue
        start = start if pending else number
        pending.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            words = list(takewhile(lambda word: word[0] != "#", _WORD.findall("".join(pending))))
            pending = []
            if words:
                yield start, words
