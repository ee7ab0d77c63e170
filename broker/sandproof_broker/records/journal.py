"""The record of every request, and the alert for every denial."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone

from sandproof_broker.core.refusals import Cause, Refusal
from sandproof_broker.notices import tell_operator
from sandproof_broker.records.channel import Channel
from sandproof_broker.records.forwarding import Forwarder

_MAX_METHOD_LENGTH = 32


@dataclass
class Entry:
    """All that may be logged of a request. It fills up as far as the request can be parsed."""

    subject: dict[str, object]
    client: str
    principal: str | None = None
    method: str | None = None
    tag: str | None = None
    aims_at_metadata: bool = False
    is_recorded: bool = False


@dataclass(frozen=True)
class Journal:
    requests: Channel
    alerts: Channel
    forwarders: Sequence[Forwarder] = ()

    def allowed(self, entry: Entry) -> None:
        """Refuses the request if it cannot be recorded."""
        entry.is_recorded = True
        if not self.requests.append({**_fields(entry, "allowed"), "decision": "allow"}):
            raise Refusal(Cause.UNRECORDED)

    def refused(self, entry: Entry, cause: Cause) -> None:
        if cause.blames_client:
            self.denied(entry, cause)
        else:
            self.requests.append({**_fields(entry, cause.reason), "decision": "allow"})

    def denied(self, entry: Entry, cause: Cause) -> None:
        fields = _fields(entry, cause.reason)
        critical = entry.aims_at_metadata or cause is Cause.METADATA
        alert = {**fields, "severity": "critical" if critical else "high"}
        self.requests.append({**fields, "decision": "deny"})
        self.alerts.append(alert)
        for forwarder in self.forwarders:
            forwarder.offer(alert)

    def reopen(self) -> None:
        for channel in (self.requests, self.alerts):
            try:
                channel.reopen()
            except OSError as error:
                tell_operator(f"cannot reopen {error.filename}: {error.strerror}")


def _fields(entry: Entry, reason: str) -> dict[str, object]:
    now = datetime.now(timezone.utc).isoformat(timespec="microseconds")
    return {
        "time": now.replace("+00:00", "Z"),
        **entry.subject,
        "method": entry.method and entry.method[:_MAX_METHOD_LENGTH],
        "reason": reason,
        "principal": entry.principal,
        "client": entry.client,
        **({"tag": entry.tag} if entry.tag else {}),
    }
