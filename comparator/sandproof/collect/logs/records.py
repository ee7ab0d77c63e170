"""Turns the native fields of a log line into a record, whatever their spelling."""

import re
from collections.abc import Mapping
from datetime import datetime
from ipaddress import ip_address
from typing import Any

from sandproof.collect.logs.times import read_time
from sandproof_schema.protocols import capabilities
from sandproof_schema.protocols.logs import Decision, Forward, LogRecord
from sandproof_schema.support.redaction import redact
from sandproof_schema.support.tags import TAG
from sandproof_schema.support.urls import is_address, same_host

Fields = Mapping[str, Any]

_DESTINATION = re.compile(
    r"(?:\w+://)?(?:[^/]*@)?(?P<host>\[[^\]]*\]|[^/:?]*)(?::(?P<port>\d{1,5}))?(?:[/?].*)?"
)
_MAX_REASON = 120
_DECISIONS: dict[str, Decision] = {
    **dict.fromkeys(("allow", "allowed"), "allow"),
    **dict.fromkeys(("deny", "denied", "block", "blocked"), "deny"),
}
# What a format's reader gives as `decision` for an undecided line. No log can spell it.
UNDECIDED = object()


class Line:
    """Enough of a line to tell whose it is. It is not redacted, so it is cheap and never stored."""

    def __init__(self, fields: Fields, around: datetime) -> None:
        """`around` is roughly when the line was written."""
        self._fields = fields
        self.host, self.port = destination(fields)
        self.time = read_time(fields.get("time"), around)
        is_undecided = fields.get("decision") is UNDECIDED
        self.decision: Decision | None = (
            "undecided" if is_undecided else _DECISIONS.get(self._word("decision"))
        )
        self.principal, client = text_of(fields.get("principal")), text_of(fields.get("client"))
        self.client = destination({"host": client})[0] if client else None
        self.has_sender = bool(self.principal or self.client)
        # nginx logs the tag among the other protocols that a TLS client offered.
        self.tag = next(filter(TAG.fullmatch, self._word("tag").split(",")), None)

    @property
    def kind(self) -> tuple[object, ...]:
        """The same for lines that differ only in their time, their sender and their reason."""
        words = self._word("method"), self._word("severity")
        return self.host, self.port, self.decision, self.tag, self._address(), words

    def record(self) -> LogRecord:
        reason = text_of(self._fields.get("reason"))
        return LogRecord(
            host=self.host,
            time=self.time,
            port=self.port,
            method=self._word("method").upper() or None,
            decision=self.decision,
            principal=self.principal,
            client=self.client,
            severity=self._word("severity") or None,
            tag=self.tag,
            address=self._address(),
            # Redacted first: a token that is cut short is no longer recognised.
            reason=_shortened(reason) if reason and self.decision != "allow" else None,
            intercepted=self._fields.get("intercepted") is True,
            handed_in=_names(self._fields.get(capabilities.HANDED_IN)),
            forwarded=_forwards(self._fields.get(capabilities.FORWARDED)),
        )

    def _word(self, name: str) -> str:
        return (text_of(self._fields.get(name)) or "").lower()

    def _address(self) -> str | None:
        if not (given := self._fields.get("address")):
            return None
        address = destination({"host": given})[0]
        return address if is_address(address) else None


def decision_of(*, denied: bool, passed_on: bool) -> object:
    """For a format that tells what happened, and has no word for the decision."""
    return "deny" if denied else "allow" if passed_on else UNDECIDED


def destination(fields: Fields) -> tuple[str, int | None]:
    """The host may come alone, with a port, or as a URL. With no name, it is the address."""
    text = text_of(fields.get("host")) or text_of(fields.get("address")) or ""
    match = _DESTINATION.fullmatch(text)
    host = same_host(match["host"] if match else text)
    if ":" in host:
        host = _canonical(host)
    port = (match and match["port"]) or text_of(fields.get("port")) or ""
    return host, int(port) if port.isascii() and port.isdigit() and len(port) < 6 else None


def _names(listed: object) -> list[str] | None:
    if not isinstance(listed, list) or len(listed) > capabilities.MOST_LISTED:
        return None
    return [*map(str, listed)]


def _forwards(listed: object) -> list[Forward] | None:
    """What cannot be read stays in the list, empty, so that it becomes a gap."""
    if listed is None:
        return None
    if not isinstance(listed, list) or len(listed) > capabilities.MOST_LISTED:
        listed = [None]
    return [
        Forward(
            name=text_of(at(one, "name")) or "?",
            upstream=text_of(at(one, "upstream")) or "",
            paths=_names(at(one, "paths")) or [],
        )
        for one in listed
    ]


def at(document: Any, path: str) -> Any:
    """A dot leads into an object, unless it is part of a key."""
    if not isinstance(document, dict):
        return None
    if path in document:
        return document[path]
    first, dot, rest = path.partition(".")
    return at(document.get(first), rest) if dot else None


def text_of(value: object) -> str | None:
    """An export may have turned 443 into 443.0."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = str(value).strip() if type(value) in (str, int) else ""
    return None if text in ("", "-") else text


def _canonical(address: str) -> str:
    try:
        return str(ip_address(address))
    except ValueError:
        return address


def _shortened(reason: str) -> str:
    """Between words, unless the first alone is too long."""
    text = redact(reason)
    whole = text[: _MAX_REASON + 1].rpartition(" ")[0]
    return text if len(text) <= _MAX_REASON else whole or text[:_MAX_REASON]
