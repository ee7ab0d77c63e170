"""Turns the native fields of a log line into a record, whatever their spelling."""

import re
from collections.abc import Mapping
from datetime import datetime
from ipaddress import ip_address
from typing import Any, Literal, NamedTuple

from sandproof.collect.logs.times import read_time
from sandproof_schema.protocols import capabilities
from sandproof_schema.protocols.logs import LogRecord
from sandproof_schema.support.redaction import redact
from sandproof_schema.support.tags import TAG
from sandproof_schema.support.urls import is_address, same_host

Fields = Mapping[str, Any]

_DESTINATION = re.compile(
    r"(?:\w+://)?(?:[^/]*@)?(?P<host>\[[^\]]*\]|[^/:?]*)(?::(?P<port>\d{1,5}))?(?:[/?].*)?"
)
_MAX_REASON = 120
_DECISIONS: dict[str, Literal["allow", "deny"]] = {
    **dict.fromkeys(("allow", "allowed"), "allow"),
    **dict.fromkeys(("deny", "denied", "block", "blocked"), "deny"),
}


class Sighting(NamedTuple):
    """Enough of a line to tell whose it is. It is not redacted, so it is cheap and never stored."""

    host: str
    port: int | None
    time: datetime | None
    decision: Literal["allow", "deny"] | None
    principal: str | None
    client: str | None
    tag: str | None


def destination(fields: Fields) -> tuple[str, int | None]:
    """The host may come alone, with a port, or as a URL. With no name, it is the address."""
    text = text_of(fields.get("host")) or text_of(fields.get("address")) or ""
    match = _DESTINATION.fullmatch(text)
    host = same_host(match["host"] if match else text)
    if ":" in host:
        host = _canonical(host)
    port = (match and match["port"]) or text_of(fields.get("port")) or ""
    return host, int(port) if port.isascii() and port.isdigit() and len(port) < 6 else None


def _address(fields: Fields) -> str | None:
    if not fields.get("address"):
        return None
    address = destination({"host": fields["address"]})[0]
    return address if is_address(address) else None


def sighting_of(fields: Fields, around: datetime) -> Sighting:
    """`around` is roughly when the line was written."""
    client = text_of(fields.get("client"))
    return Sighting(
        *destination(fields),
        time=read_time(fields.get("time"), around),
        decision=_DECISIONS.get(_word(fields, "decision")),
        principal=text_of(fields.get("principal")),
        client=destination({"host": client})[0] if client else None,
        # nginx logs the tag among the other protocols that a TLS client offered.
        tag=next(filter(TAG.fullmatch, _word(fields, "tag").split(",")), None),
    )


def kind_of(line: Sighting, fields: Fields) -> tuple[object, ...]:
    """The same for lines that differ only in their time and their reason."""
    words = _word(fields, "method"), _word(fields, "severity")
    return line._replace(time=None), _address(fields), words


def record_from(fields: Fields, around: datetime) -> LogRecord:
    line, reason = sighting_of(fields, around), text_of(fields.get("reason"))
    return LogRecord(
        **line._asdict(),
        method=_word(fields, "method").upper() or None,
        severity=_word(fields, "severity") or None,
        address=_address(fields),
        # Redacted first: a token that is cut short is no longer recognised.
        reason=redact(reason)[:_MAX_REASON] if reason and line.decision != "allow" else None,
        intercepted=fields.get("intercepted") is True,
        handed_in=_names(fields.get(capabilities.HANDED_IN)),
    )


def _names(listed: object) -> list[str] | None:
    if not isinstance(listed, list) or len(listed) > capabilities.MOST_LISTED:
        return None
    return [*map(str, listed)]


def _word(fields: Fields, name: str) -> str:
    return (text_of(fields.get(name)) or "").lower()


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
