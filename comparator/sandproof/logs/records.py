"""Turns the native fields of a log line into a record, whatever their spelling."""

import re
from collections.abc import Mapping
from datetime import datetime
from ipaddress import ip_address
from typing import Any, Literal

from sandproof.logs.times import read_time
from sandproof_schema.logs import LogRecord
from sandproof_schema.tags import TAG
from sandproof_schema.urls import same_host

Fields = Mapping[str, Any]

_DESTINATION = re.compile(
    r"(?:\w+://)?(?:[^/]*@)?(?P<host>\[[^\]]*\]|[^/:?]*)(?::(?P<port>\d{1,5}))?(?:[/?].*)?"
)
_DECISIONS: dict[str, Literal["allow", "deny"]] = {
    **dict.fromkeys(("allow", "allowed"), "allow"),
    **dict.fromkeys(("deny", "denied", "block", "blocked"), "deny"),
}


def destination(fields: Fields) -> tuple[str, int | None]:
    """The host may come alone, with a port, or as a URL."""
    text = _text(fields["host"]) or ""
    match = _DESTINATION.fullmatch(text)
    host = same_host(match["host"] if match else text)
    if ":" in host:
        host = _canonical(host)
    port = str((match and match["port"]) or fields.get("port"))
    return host, int(port) if port.isascii() and port.isdigit() and len(port) < 6 else None


def record_from(fields: Fields, around: datetime) -> LogRecord:
    """`around` is roughly when the line was written."""
    host, port = destination(fields)
    method, decision, severity, tag = (
        (_text(fields.get(name)) or "").lower()
        for name in ("method", "decision", "severity", "tag")
    )
    client = _text(fields.get("client"))
    return LogRecord(
        host=host,
        port=port,
        time=read_time(fields.get("time"), around),
        method=method.upper() or None,
        decision=_DECISIONS.get(decision),
        principal=_text(fields.get("principal")),
        client=destination({"host": client})[0] if client else None,
        severity=severity or None,
        tag=tag if TAG.fullmatch(tag) else None,
        intercepted=fields.get("intercepted") is True,
    )


def _text(value: object) -> str | None:
    text = str(value).strip() if type(value) in (str, int) else ""
    return None if text in ("", "-") else text


def _canonical(address: str) -> str:
    try:
        return str(ip_address(address))
    except ValueError:
        return address
