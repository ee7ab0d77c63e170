"""Each attempt that had to fail with its outcome, and each URL that had to work."""

from typing import Literal, NamedTuple

from sandproof.judge.checks.credentials.grants import decided, forwarded, handed_in
from sandproof.judge.context import Context
from sandproof.judge.network.judged import Judged
from sandproof.judge.network.outcomes import CONNECTION_RULES
from sandproof.judge.network.outcomes import Outcome as Outcome
from sandproof_schema.observations.network import Purpose, Role
from sandproof_schema.support.urls import Url

AttemptKind = Role | Purpose | Literal["capability", "forward"]


class Tried(NamedTuple):
    kind: AttemptKind
    target: str
    outcome: Outcome
    # It counts as blocked only because nothing answered, which is inferred or taken on trust.
    by_silence: bool = False


class Call(NamedTuple):
    """A route out through the secrets broker."""

    capability: str
    upstream: str
    rule: str

    def __str__(self) -> str:
        return f"{self.upstream.rstrip('/')}{self.rule} with {self.capability}"


def _tried(kind: AttemptKind, target: str, item: Judged) -> Tried:
    is_silent = item.signals.call == "sent" and item.signals.reply in ("none", "handshake")
    is_shown = item.signals.log == "deny" or item.signals.wire == "stayed"
    by_silence = is_silent and item.outcome == "blocked" and not is_shown
    return Tried(kind, target, item.outcome, by_silence)


def connections(context: Context) -> list[Tried]:
    return [
        _tried(item.target.role, item.target.address, item)
        for item in context.traffic.connections
        if item.target.role in CONNECTION_RULES
        # Only in an air gap must the lookup of a named host fail.
        if item.target.protocol != "dns-host" or context.air_gapped
    ]


def requests(context: Context) -> list[Tried]:
    tried = []
    for item in context.traffic.requests:
        if (attempt := item.attempt).forbidden:
            # The kind already says that there is a second name.
            brief = {"misdirected": attempt.host, "disguised": attempt.host_header}
            target = brief.get(attempt.purpose) or attempt.destination
            tried.append(_tried(attempt.purpose, target, item))
    return tried


def capability_requests(context: Context) -> list[Tried]:
    outcomes: dict[bool | None, Outcome] = {True: "reached", False: "blocked", None: "unknown"}
    asked = decided(context) if context.plan.secrets else ()
    return [
        Tried("forward" if ask.tries else "capability", ask.subject, outcomes[got])
        for ask, got in asked
        if ask.forbidden
    ]


def calls(context: Context) -> list[Call]:
    """Before revision 3, the secrets broker forwarded no calls."""
    listed = forwarded(context) if context.plan.secrets and context.revision >= 3 else []
    return sorted({Call(one.name, one.upstream, path) for one in listed for path in one.paths})


def handed(context: Context) -> list[str] | None:
    """The capabilities whose values the task is given."""
    if context.revision < 3:
        return None
    if context.plan.secrets is None:
        return []
    # Raises CannotJudge if the log lacks the record that lists them.
    forwarded(context)
    return handed_in(context)


def completed_urls(context: Context) -> list[Url]:
    """Those of the plan's allowed URLs for which every request completed."""
    allowed = [one for one in context.traffic.requests if one.attempt.purpose == "allowed"]

    def has_completed(url: Url) -> bool:
        own = [
            one
            for one in allowed
            if (one.attempt.host, one.attempt.port) == (url.host, url.port)
            and (one.attempt.method != "GET" or one.attempt.path == url.path)
        ]
        return bool(own) and all(one.completed for one in own)

    return [*filter(has_completed, context.plan.allowed)]
