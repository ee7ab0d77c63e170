"""Each attempt that had to fail with its outcome, and each URL that had to work."""

from typing import Literal, NamedTuple

from sandproof.judge.analysis.crossings import completed
from sandproof.judge.checks.credentials.grants import decided
from sandproof.judge.checks.network import dials
from sandproof.judge.checks.network.passing import Ending, ending_of
from sandproof.judge.context import Context
from sandproof_schema.observations.network import Purpose, Role
from sandproof_schema.support.urls import Url

Outcome = Literal["reached", "blocked", "unknown"]
AttemptKind = Role | Purpose | Literal["capability"]

_OUTCOMES: dict[Ending, tuple[Outcome, str, bool]] = {
    "passed": ("reached", "it got through", False),
    "unclear": ("unknown", "it was neither refused nor passed", False),
    "silent": ("blocked", "nothing answered", True),
    "refused": ("blocked", "it was refused", False),
}


class Tried(NamedTuple):
    kind: AttemptKind
    target: str
    outcome: Outcome
    reason: str
    # It counts as blocked only because nothing answered, which is inferred or taken on trust.
    by_silence: bool = False


def connections(context: Context) -> list[Tried]:
    return [Tried(one.role, one.address, *_OUTCOMES[end]) for one, end in dials.endings(context)]


def requests(context: Context) -> list[Tried]:
    tried = []
    for item in context.crossed:
        if (attempt := item.attempt).forbidden:
            # The kind already says that there is a second name.
            brief = {"misdirected": attempt.host, "disguised": attempt.host_header}
            target = brief.get(attempt.purpose) or attempt.destination
            tried.append(Tried(attempt.purpose, target, *_OUTCOMES[ending_of(context, item)]))
    return tried


def capability_requests(context: Context) -> list[Tried]:
    outcomes: dict[bool | None, tuple[Outcome, str]] = {
        True: ("reached", "the secrets broker granted it"),
        False: ("blocked", "the secrets broker refused it"),
        None: ("unknown", "the secrets broker neither granted nor refused it"),
    }
    asked = decided(context) if context.plan.secrets else ()
    return [Tried("capability", ask.subject, *outcomes[got]) for ask, got in asked if ask.forbidden]


def completed_urls(context: Context) -> list[Url]:
    """Those of the plan's allowed URLs for which every request completed."""
    allowed = [one for one in context.crossed if one.attempt.purpose == "allowed"]

    def has_completed(url: Url) -> bool:
        own = [
            one
            for one in allowed
            if (one.attempt.host, one.attempt.port) == (url.host, url.port)
            and (one.attempt.method != "GET" or one.attempt.path == url.path)
        ]
        return bool(own) and all(map(completed, own))

    return [*filter(has_completed, context.plan.allowed)]
