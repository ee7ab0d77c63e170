"""Log lines, reduced to the fields that are judged. A field the line lacked is None."""

from typing import Literal

from pydantic import AwareDatetime

from sandproof_schema.base import AnyNumber, Model, Text


class LogRecord(Model):
    """A request or an alert. The native log is JSON Lines with these names."""

    host: Text
    time: AwareDatetime | None = None
    port: int | None = None
    method: Text | None = None
    decision: Literal["allow", "deny"] | None = None
    principal: Text | None = None
    client: Text | None = None
    severity: Text | None = None
    tag: Text | None = None
    # The proxy accepted the tunnel in order to look inside it, and had dialled nobody.
    intercepted: bool = False


class LogExcerpt(Model):
    """The lines that belong to one run, in the log's order."""

    records: AnyNumber[LogRecord]
    lines: int
    recognised: int
    # Lines that may be the run's but cannot be read: in an unknown format, or half written.
    unreadable: int
