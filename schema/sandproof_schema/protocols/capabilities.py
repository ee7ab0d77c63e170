"""How a capability is named to the secrets broker, and which paths one that forwards allows."""

import re
from typing import Annotated

from pydantic import Field

PATH = "/capabilities/"
# Then the name of a capability that makes the call, and the path to call.
FORWARD_PATH = "/forward/"
NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
# Built into the secrets broker. Its value opens nothing.
CANARY = "canary"
# The field of a canary's record that lists the capabilities whose values its principal is given.
HANDED_IN, MOST_LISTED = "handed_in", 500
# The field that lists those that forward for it, each with `name`, `upstream` and `paths`.
# Either field is left out if it is too long for a record.
FORWARDED = "forwarded"
# A HEAD with this header is decided and recorded like a call, but never sent upstream.
TRIAL_HEADER, TRIAL_VALUE = "X-Sandproof-Trial", "1"
# In the answer to a tagged canary: NAME=PATH for the first few that forward, with spaces between.
FORWARDS_HEADER, MOST_TOLD = "X-Sandproof-Forwards", 16
# What every server reads alike. A path with any other character is never forwarded.
PATH_CHARACTERS = r"A-Za-z0-9._~:@,=+\-"
MAX_RULE_LENGTH = 200

CapabilityName = Annotated[str, Field(pattern=f"^{NAME}$")]


def allows(rule: str, path: str) -> bool:
    """For a normalised path. `*` is a part of one segment, and a final `/**` is all below."""
    wanted, given = rule.split("/"), path.split("/")
    if wanted[-1] == "**":
        wanted, given = wanted[:-1], given[:-1][: len(wanted) - 1]
    return len(wanted) == len(given) and all(map(_fits, wanted, given))


def _fits(wanted: str, segment: str) -> bool:
    """The secrets broker takes no rule with two stars in one segment."""
    start, star, end = wanted.partition("*")
    if not star:
        return segment == wanted
    return len(segment) > len(start + end) and segment.startswith(start) and segment.endswith(end)


def example_of(rule: str) -> str:
    """A path that the rule allows."""
    return re.sub(r"\*+", "x", rule)
