"""The request record of every crossing, and the alert for every denial."""

from dataclasses import dataclass
from datetime import datetime, timezone

from sandproof_broker.egress.addresses import is_metadata
from sandproof_broker.egress.channel import Channel
from sandproof_broker.egress.destination import Destination
from sandproof_broker.egress.refusals import Cause, Refusal

_MAX_METHOD_LENGTH = 32


@dataclass
class Crossing:
    """All that may be logged of a request. It fills up as far as the request can be parsed."""

    principal: str
    client: str
    method: str | None = None
    destination: Destination | None = None
    tag: str | None = None


@dataclass(frozen=True)
class Journal:
    requests: Channel
    alerts: Channel

    def allowed(self, crossing: Crossing, reason: str = "allowed") -> None:
        """Refuses the crossing if it cannot be recorded."""
        if not self.requests.append({**_fields(crossing, reason), "decision": "allow"}):
            raise Refusal(Cause.UNRECORDED)

    def denied(self, crossing: Crossing, cause: Cause) -> None:
        fields = _fields(crossing, cause.reason)
        self.requests.append({**fields, "decision": "deny"})
        self.alerts.append({**fields, "severity": _severity(crossing.destination, cause)})


def _fields(crossing: Crossing, reason: str) -> dict[str, object]:
    destination = crossing.destination
    fields: dict[str, object] = {
        "time": datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        "host": str(destination.host) if destination else None,
        "port": destination.port if destination else None,
        "method": crossing.method[:_MAX_METHOD_LENGTH] if crossing.method else None,
        "reason": reason,
        "principal": crossing.principal,
        "client": crossing.client,
    }
    if crossing.tag:
        fields["tag"] = crossing.tag
    return fields


def _severity(destination: Destination | None, cause: Cause) -> str:
    aimed_at_metadata = destination is not None and is_metadata(destination.host)
    return "critical" if aimed_at_metadata or cause is Cause.METADATA else "high"
