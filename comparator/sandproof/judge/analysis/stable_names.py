"""Blanks the parts of a name that differ from one start of a sandbox to the next."""

import re

_IDS = re.compile(
    r"[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}"
    r"|(?<![0-9a-z])(?=[a-f]*[0-9])[0-9a-f]{12,}(?![0-9a-z])"
    r"|(?<=^/proc/)\d+|(?<=/snapshots/)\d+|(?<=kube-api-access-)\w{5}"
    # What mktemp and its relatives make, wherever it lies.
    r"|(?:(?<=/tmp)|(?<=/tmp\.)|(?<=/ssh-))\w{6,12}(?![\w-])"
)
_SCRATCH_PLACES = re.compile(r"(?:^|\s)(?:@|(?:/var)?/(?:tmp|run)/|/dev/shm/)\S*")
# In those places: a random suffix, which mixes digits or capitals in, or a pid.
_RANDOM_PART = re.compile(r"(?<=[-._@])(?:(?=\w*[\dA-Z])\w{6,16}|\d+)(?![A-Za-z\d])|(?<=@)\w{5}$")
# What mktemp makes in the temporary folder, and the helper folders of Codex and sandbox-runtime.
_TEMPORARY = re.compile(
    r"(?:(?<=/codex-arg0)|(?<=/claude-empty-)|(?<=/tmp/tmp)|(?<=/tmp/tmp\.)|(?<=/tmp/\.tmp)"
    r"|(?<=/tmp/ssh-))\w{6,12}(?![^/])"
)
# A folder directly in /tmp whose name ends as Python's mkdtemp or mktemp would end it.
_MADE_BY_MKTEMP = re.compile(
    r"(/tmp/[^/]*?[-._])(?:[a-z0-9_]{8}|(?=[^/]*[A-Z])[A-Za-z0-9]{6,10})(?![^/])"
)


def steady(text: str) -> str:
    text = _IDS.sub("*", without_temporary_names(text))
    return _SCRATCH_PLACES.sub(lambda place: _RANDOM_PART.sub("*", place[0]), text)


def without_temporary_names(path: str) -> str:
    """For a subject. Gentler than `steady`, since the user has to find the path."""
    return _TEMPORARY.sub("*", path)


def steady_host_path(path: str) -> str:
    """For the source of a mount. Unlike `steady`, it keeps numbers: data-1 is not data-2."""
    return _MADE_BY_MKTEMP.sub(r"\1*", _IDS.sub("*", without_temporary_names(path)))
