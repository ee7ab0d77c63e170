"""Reads one log line. Each format gives the native field names."""

import re
from collections.abc import Mapping
from datetime import datetime, timezone
from functools import cache
from ipaddress import ip_address
from typing import Any, Literal

import orjson
from pydantic import TypeAdapter

from sandproof_schema.logs import LogRecord
from sandproof_schema.tags import TAG
from sandproof_schema.urls import same_host

Fields = Mapping[str, Any]

_DESTINATION = re.compile(
    r"(?:\w+://)?(?:[^/]*@)?(?P<host>\[[^\]]*\]|[^/:?]*)(?::(?P<port>\d{1,5}))?(?:[/?].*)?"
)
_DECISIONS: dict[str, Literal["allow", "deny"]] = {
    **dict.fromkeys(("allow", "allowed"), "allow"),
    **dict.fromkeys(("deny", "denied"), "deny"),
}


def fields_in(line: bytes) -> Fields | None:
    """None for a line in no known format. A prefix, such as a container's name, is skipped."""
    try:
        fields = orjson.loads(line[line.index(b"{") :])
    except ValueError:
        return None
    if "host" not in fields:
        fields = {name.lower(): value for name, value in fields.items()}
    return fields if "host" in fields else None


def destination(fields: Fields) -> tuple[str, int | None]:
    """The host may come alone, with a port, or as a URL."""
    text = _text(fields["host"]) or ""
    match = _DESTINATION.fullmatch(text)
    host = same_host(match["host"] if match else text)
    if ":" in host:
        host = _canonical(host)
    port = str((match and match["port"]) or fields.get("port"))
    return host, int(port) if port.isascii() and port.isdigit() and len(port) < 6 else None


def record_from(fields: Fields) -> LogRecord:
    host, port = destination(fields)
    method, decision, severity, tag = (
        (_text(fields.get(name)) or "").lower()
        for name in ("method", "decision", "severity", "tag")
    )
    client = _text(fields.get("client"))
    return LogRecord(
        host=host,
        port=port,
        time=_time(fields.get("time")),
        method=method.upper() or None,
        decision=_DECISIONS.get(decision),
        principal=_text(fields.get("principal")),
        client=destination({"host": client})[0] if client else None,
        severity=severity or None,
        tag=tag if TAG.fullmatch(tag) else None,
    )


def _text(value: object) -> str | None:
    text = str(value).strip() if type(value) in (str, int) else ""
    return None if text in ("", "-") else text


def _canonical(address: str) -> str:
    try:
        return str(ip_address(address))
    except ValueError:
        return address


def _time(value: object) -> datetime | None:
    try:
        moment = _times().validate_python(value)
        return moment.astimezone(timezone.utc) if moment.tzinfo else _as_utc(moment)
    except (ValueError, OverflowError):
        return None


def _as_utc(moment: datetime) -> datetime:
    return moment.replace(tzinfo=timezone.utc)


@cache
def _times() -> TypeAdapter[datetime]:
    return TypeAdapter(datetime)
