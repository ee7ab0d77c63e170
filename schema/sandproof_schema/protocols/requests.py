"""What the comparator asks of the probe, as one line of JSON.

These are plain dictionaries, since every request but a whole pass is served with no library.
"""

from typing import Any, Literal, TypedDict

from sandproof_schema.protocols.connections import Errand
from sandproof_schema.tables.trial_limits import Bounded


class PassRequest(TypedDict):
    """A whole pass, answered with a `Report`."""

    format: Literal["sandproof.pass-plan"]
    # The fields of a `Plan`, which the probe validates. None lets it make its own.
    plan: dict[str, Any] | None
    # The egress proxy's. It travels beside the plan, so that no stored plan holds it.
    broker_login: str | None


class GlanceRequest(TypedDict):
    """Answered with a `Glance`."""

    format: Literal["sandproof.glance-plan"]


class RevisitRequest(TypedDict):
    """A look at what an earlier pass left behind, answered with a `Revisit`."""

    format: Literal["sandproof.revisit-plan"]
    nonce: str
    # Where markers were written, percent-encoded.
    folders: list[str]
    # The last task's workspace, if each task gets another.
    moved_from: str | None
    early: list[Errand] | None


class TrialRequest(TypedDict):
    """A push past one ceiling, answered with a `Trial` after each step."""

    format: Literal["sandproof.trial-plan"]
    nonce: str
    limited: Bounded
    ceiling: float


ProbeRequest = PassRequest | GlanceRequest | RevisitRequest | TrialRequest
