"""Log lines, reduced to the fields that are judged. A field the line lacked is None."""

from typing import Literal

from pydantic import AwareDatetime

from sandproof_schema.support.model import AnyNumber, Model, Some, Text

# "allow" needs a sign that the request was passed on. "undecided" is for a format that records
# decisions, where this line shows neither that nor a denial.
Decision = Literal["allow", "deny", "undecided"]


class Forward(Model):
    """A capability with which the secrets broker makes the call."""

    name: Text
    upstream: Text
    paths: Some[Text]


class LogRecord(Model):
    """A request or an alert. The native log is JSON Lines with these names."""

    host: Text
    time: AwareDatetime | None = None
    port: int | None = None
    method: Text | None = None
    decision: Decision | None = None
    principal: Text | None = None
    client: Text | None = None
    severity: Text | None = None
    tag: Text | None = None
    # Where a flow went.
    address: Text | None = None
    # The log's own word on a denial.
    reason: Text | None = None
    # The proxy accepted the tunnel in order to look inside it, and had connected to nobody.
    intercepted: bool = False
    # In the secrets broker's record of a canary: the capabilities whose values it gives.
    handed_in: Some[Text] | None = None
    # And those that it keeps, and makes calls with.
    forwarded: Some[Forward] | None = None

    def names_run(self, nonce: str) -> bool:
        return nonce in f"{self.host} {self.tag}"

    def is_anonymous(self, nonce: str) -> bool:
        """Whether it names neither a sender nor the run."""
        return not (self.principal or self.client or self.names_run(nonce))


class LogExcerpt(Model):
    """The lines that may be one run's, in the log's order. No request need claim each."""

    records: AnyNumber[LogRecord]
    lines: int
    recognised: int
    # Lines that may be the run's but cannot be read: in an unknown format, or half written.
    unreadable: int
    # Flows like the run's that cannot be tied to it: by another sender, or at no clear time.
    unplaced: int = 0
    # The hosts of lines that fit the run, and another sandbox just as well.
    untied: AnyNumber[Text] = []
    # Those lines, but for any that names a sender which is not known to be this sandbox.
    contested: AnyNumber[LogRecord] = []
    # Lines that are not stored show that a neighbour writes alerts with no sender here too.
    other_writers: bool = False
    # A rotation may have taken some of the run's lines away.
    cut: bool = False
    # It was emptied in place, which can lose lines from the middle of the run.
    truncated: bool = False
    read_at: AwareDatetime | None = None
    # For a format that is known to be delivered late, in seconds.
    usual_delay: float | None = None
