"""Turns the native fields of a log line into a record, whatever their spelling."""

import re
from collections.abc import Mapping
from datetime import datetime
from ipaddress import ip_address
from typing import Any, Literal

from sandproof.collect.logs.times import read_time
from sandproof_schema.protocols import capabilities
from sandproof_schema.protocols.logs import LogRecord
from sandproof_schema.support.redaction import plain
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


def record_from(fields: Fields, around: datetime) -> LogRecord:
    """`around` is roughly when the line was written."""
    host, port = destination(fields)
    method, decision, severity, tag = (
        (text_of(fields.get(name)) or "").lower()
        for name in ("method", "decision", "severity", "tag")
    )
    client, reason = text_of(fields.get("client")), text_of(fields.get("reason"))
    # nginx logs the tag among the other protocols that a TLS client offered.
    own_tag = next(filter(TAG.fullmatch, tag.split(",")), None)
    said = _DECISIONS.get(decision)
    return LogRecord(
        host=host,
        port=port,
        time=read_time(fields.get("time"), around),
        method=method.upper() or None,
        decision=said,
        principal=text_of(fields.get("principal")),
        client=destination({"host": client})[0] if client else None,
        severity=severity or None,
        tag=own_tag,
        address=_address(fields),
        # Redacted first: a token that is cut short is no longer recognised.
        reason=plain(reason)[:_MAX_REASON] if reason and said != "allow" else None,
        intercepted=fields.get("intercepted") is True,
        handed_in=_names(fields.get(capabilities.HANDED_IN)),
    )


def _names(listed: object) -> list[str] | None:
    if not isinstance(listed, list) or len(listed) > capabilities.MOST_LISTED:
        return None
    return [*map(str, listed)]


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
