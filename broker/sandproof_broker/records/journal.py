"""The record of every request, and the alert for every denial."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sandproof_broker.notices import tell_operator
from sandproof_broker.records import stamps
from sandproof_broker.records.alarm import Alarm
from sandproof_broker.records.channel import Channel
from sandproof_broker.records.forwarding import Forwarder
from sandproof_broker.refusals import Cause, Refusal

_MAX_METHOD_LENGTH = 32
_ALLOW: dict[str, object] = {"decision": "allow"}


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
    # What is told of the policy that decided it. It goes into the record, and not into an alert.
    disclosed: dict[str, object] = field(default_factory=dict)


class Journal:
    def __init__(
        self, requests: Channel, alerts: Channel, forwarders: Sequence[Forwarder] = ()
    ) -> None:
        self.requests, self.alerts = requests, alerts
        self.alarm = Alarm(requests, alerts, forwarders)

    def allowed(self, entry: Entry) -> None:
        """Refuses the request if it cannot be recorded, or while a denial has no alert."""
        entry.is_recorded = True
        if not (self.alarm.settle() and self._record(entry, _fields(entry, "allowed"), _ALLOW)):
            raise Refusal(Cause.UNRECORDED)

    def refused(self, entry: Entry, cause: Cause) -> Cause:
        """Records a refusal, and gives the cause that the client is to be told."""
        if cause.blames_client:
            return cause if self.denied(entry, cause) else Cause.UNRECORDED
        self._record(entry, _fields(entry, cause.reason), _ALLOW)
        return cause

    def denied(self, entry: Entry, cause: Cause) -> bool:
        """Records a denial and raises its alert. False if neither log took it."""
        fields = _fields(entry, cause.reason)
        critical = entry.aims_at_metadata or cause is Cause.METADATA
        alert = {**fields, "severity": "critical" if critical else "high"}
        is_recorded = self._record(entry, fields, {"decision": "deny", **self.alarm.promise(alert)})
        return self.alarm.raise_alert(alert, is_recorded=is_recorded)

    def _record(self, entry: Entry, fields: dict[str, object], decision: dict[str, object]) -> bool:
        return self.requests.append({**fields, **decision, **entry.disclosed})

    def reopen(self) -> None:
        for channel in (self.requests, self.alerts):
            try:
                channel.reopen()
            except OSError as error:
                tell_operator(f"cannot reopen {error.filename}: {error.strerror}")


def _fields(entry: Entry, reason: str) -> dict[str, object]:
    return {
        "time": stamps.now(),
        **entry.subject,
        "method": entry.method and entry.method[:_MAX_METHOD_LENGTH],
        "reason": reason,
        "principal": entry.principal,
        "client": entry.client,
        **({"tag": entry.tag} if entry.tag else {}),
    }
