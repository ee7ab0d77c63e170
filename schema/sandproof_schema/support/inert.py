"""Escapes what a CI runner would take for a command, in output that is otherwise finished.

It comes last, since wrapping decides what starts a line. One character of each command is spelled
with the format's own escape, so JSON, TOML, XML and HTML parse to the same values as before.
"""

import re

from sandproof_schema.support.redaction import printable

# GitHub's runner compares by .NET's rules, which pass over some characters that are not ASCII.
_UNSEEN = r"[^\x00-\x7f]*"
# Each matches the one character to escape. Those that need a control character are left out.
_ANYWHERE = (
    # GitHub's ##[error], Azure's ##vso[, ##teamcity[ and ##octopus[
    rf"#(?={_UNSEEN}#[^\x00-@\[-`{{-\x7f]*\[)",
    # Azure warns of its word even with no bracket
    r"#(?=#vso)",
    # GitHub's ::error::, should a filter move it to a line's start. No name is all hexadecimal.
    r":(?=:[a-f-]*[g-z][a-z0-9_-]*(?:::| +\w+=.*?::))",
    # GitLab's section_start:, and travis_fold:
    r"_(?:(?<=section_)(?=(?:start|end):)|(?<=travis_)(?=(?:fold|time):))",
)
_AT_THE_START = (
    # GitHub's, however it is spelled, but not an IPv6 address
    rf":(?={_UNSEEN}:(?![0-9/,]|ffff:).*:)",
    # Buildkite's groups, and the annotations of Buildbot and LUCI
    r"[-+~^](?=[-+~^]{2}(?:\s|$))",
    r"@(?=@@)",
)
_COMMAND = re.compile("|".join(_ANYWHERE), re.IGNORECASE)
_FIRST = re.compile(rf"^([^\n!-~]*)({'|'.join(_AT_THE_START)})", re.IGNORECASE | re.MULTILINE)


def inert_text(text: str) -> str:
    """For a terminal and for Markdown's code spans, which have no escape of their own."""
    return _escaped(text, r"\x{:02x}")


def inert_message(message: str) -> str:
    """For a message that may quote a file's name or another program, control characters too."""
    return inert_text("\n".join(map(printable, message.split("\n"))))


def inert_json(text: str) -> str:
    """For JSON, and for a TOML string."""
    return _escaped(text, r"\u{:04x}")


def inert_markup(text: str) -> str:
    return _escaped(text, "&#{};")


def _escaped(text: str, escape: str) -> str:
    text = _COMMAND.sub(lambda found: escape.format(ord(found[0])), text)
    return _FIRST.sub(lambda found: found[1] + escape.format(ord(found[2])), text)
