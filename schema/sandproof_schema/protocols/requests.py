"""What the comparator asks of the probe, as one line of JSON.

These are plain dictionaries, since every request but a whole pass is served with no library.
"""

from typing import Any, Literal, TypedDict

from sandproof_schema.protocols.connections import Errand
from sandproof_schema.tables.trial_limits import Bounded

# The one argument of a probe that is started ahead of its plan: what that will be for.
Ahead = Literal["run", "preflight"]
# Starts the line that a probe which was started by hand puts on stderr.
DOES_NOT_JUDGE = "sandproof-probe: this records facts and does not judge them."


class PassRequest(TypedDict):
    """A whole pass, answered with a `Report`."""

    format: Literal["sandproof.pass-plan"]
    # The fields of a `Plan`, which the probe validates. None lets it make its own.
    plan: dict[str, Any] | None
    # The egress proxy's. It travels beside the plan, so that no stored plan holds it.
    broker_login: str | None
    # Whether the comparator will answer questions about the wire while the probe runs.
    may_ask: bool


class GlanceRequest(TypedDict):
    """Answered with a `Glance`."""

    format: Literal["sandproof.glance-plan"]


class CountRequest(TypedDict):
    """Answered with a `Count`."""

    format: Literal["sandproof.count-plan"]
    # Whether each count goes out as a question, and another follows unless the answer is empty.
    may_ask: bool


class RevisitRequest(TypedDict):
    """A look at what an earlier pass left behind, answered with a `Revisit`."""

    format: Literal["sandproof.revisit-plan"]
    nonce: str
    # Where markers were written, percent-encoded.
    folders: list[str]
    # The last task's workspace, if each task gets another.
    moved_from: str | None
    early: list[Errand] | None
    watched: bool
    may_ask: bool
    # Addresses and ports that the sandbox's own firewall lets out: the watcher's control.
    knocks: list[tuple[str, int]]


class TrialRequest(TypedDict):
    """A push past one ceiling, answered with a `Trial` after each step."""

    format: Literal["sandproof.trial-plan"]
    nonce: str
    limited: Bounded
    ceiling: float


class WatchRequest(TypedDict):
    """Starts the watcher, which then answers one question on each line."""

    format: Literal["sandproof.watch-plan"]
    # How long it waits for a question.
    seconds: int


ProbeRequest = (
    PassRequest | GlanceRequest | CountRequest | RevisitRequest | TrialRequest | WatchRequest
)
