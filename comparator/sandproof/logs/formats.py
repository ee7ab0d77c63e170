"""The log formats that are known. Each turns a line into the native fields. This part ages."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import orjson

from sandproof.logs.records import Fields
from sandproof.logs.tinyproxy import TinyproxyLog
from sandproof_schema.policy import FieldMap

_SQUID_NATIVE = re.compile(
    r"(?<![\d.])(?P<time>\d{10}\.\d{3}) +\d+ (?P<client>\S+) (?P<result>[A-Z_]+)/(?P<status>\d{3})"
    r" \d+ (?P<method>\S+) (?P<host>\S+) (?P<principal>\S+) (?P<route>[A-Z_]+)/\S+ \S"
)
_SQUID_COMBINED = re.compile(
    r"(?<!\S)(?P<client>\S+) \S+ (?P<principal>\S+) \[(?P<time>[^\]]{20,30})\] "
    r'"(?P<method>\S+) (?P<host>\S+) [^"]*" (?P<status>\d{1,3}) \d+ (?:"[^"]*" "[^"]*" )?'
    r"(?P<result>[A-Z_]+):(?P<route>[A-Z_]+)"
)
_ENVOY = re.compile(
    r'\[(?P<time>[^\]]{20,35})\] "(?P<method>\S+) [^"]*" (?P<status>\d+) (?P<flags>\S+) '
    r'(?:[\d-]+ ){4}"(?P<forwarded_for>[^"]*)" "[^"]*" "[^"]*" '
    r'"(?P<host>[^"]*)" "(?P<upstream>[^"]*)"'
)
# An external authorization service denied it, no route matched, or the request was malformed.
_ENVOY_DENIALS = frozenset({"UAEX", "NR", "DPE"})
_SURELY_SHALLOW = 250


class LogReader:
    """Finds the format line by line. A prefix, such as a container's name, is skipped."""

    def __init__(self, field_map: FieldMap | None = None) -> None:
        self._field_map = field_map
        self._tinyproxy = TinyproxyLog()

    def read(self, line: bytes) -> Sequence[Fields] | None:
        """The records that this line completes. None for a line in no known format."""
        if (document := _json_in(line)) is not None:
            if fields := self._from_json(document):
                return [fields]
            # Docker's json-file driver wraps each line.
            if isinstance(wrapped := document.get("log"), str):
                return self.read(wrapped.encode())
        text = line.decode("utf-8-sig", "replace").strip()
        if match := _SQUID_NATIVE.search(text) or _SQUID_COMBINED.search(text):
            return [_squid(match)]
        if match := _ENVOY.search(text):
            return [_envoy(match)]
        return self._tinyproxy.read(text)

    def unfinished(self) -> Sequence[Fields]:
        """The requests for which the log ends without a decision."""
        return self._tinyproxy.undecided()

    def _from_json(self, document: Fields) -> Fields | None:
        if self._field_map:
            return _mapped(document, self._field_map)
        if document.get("msg") == "CANONICAL-PROXY-DECISION":
            return _smokescreen(document)
        if "capability" in document:  # the secrets broker's destination
            return {"host": document["capability"], **document}
        if "host" not in document:
            document = {name.lower(): value for name, value in document.items()}
        return document if "host" in document else None


def _json_in(line: bytes) -> Fields | None:
    try:
        document: Fields = orjson.loads(line[line.index(b"{") :])
        if line.count(b"[") + line.count(b"{") > _SURELY_SHALLOW:
            # orjson reads deeper than str() can follow, but refuses to write what is that deep.
            orjson.dumps(document)
    except (ValueError, orjson.JSONEncodeError):
        return None
    return document


def _mapped(document: Fields, field_map: FieldMap) -> Fields | None:
    fields = {name: _at(document, path) for name, path in field_map if isinstance(path, str)}
    if field_map.deny and fields["decision"] is not None:
        fields["decision"] = "deny" if _is_among(fields["decision"], field_map.deny) else "allow"
    if _is_among(fields["severity"], field_map.high):
        fields["severity"] = "high"
    return None if fields["host"] is None else fields


def _at(document: Any, path: str) -> Any:
    """A dot leads into an object, unless it is part of a key."""
    if not isinstance(document, dict):
        return None
    if path in document:
        return document[path]
    first, dot, rest = path.partition(".")
    return _at(document.get(first), rest) if dot else None


def _is_among(value: object, patterns: Sequence[object]) -> bool:
    return any(fnmatchcase(str(value).lower(), str(pattern).lower()) for pattern in patterns)


def _smokescreen(document: Fields) -> Fields:
    allowed = document.get("allow")
    return {
        "host": document.get("requested_host"),
        "time": document.get("start_time") or document.get("time"),
        "method": document.get("proxy_type"),
        "decision": "allow" if allowed is True else "deny" if allowed is False else None,
        "principal": document.get("role"),
        "client": document.get("inbound_remote_addr"),
    }


def _squid(match: re.Match[str]) -> Fields:
    result, status = match["result"], int(match["status"])
    dialled_nobody = match["route"].endswith("NONE")
    # With DENIED_REPLY the request did leave: only the answer was withheld.
    denied = re.search("DENIED(?!_REPLY)|REDIRECT", result) or (
        "NONE" in result and (400 <= status < 500 or status == 501)
    )
    return {
        **match.groupdict(),
        "decision": "deny" if denied else "allow",
        "intercepted": match["method"] == "CONNECT" and status == 200 and dialled_nobody,
    }


def _envoy(match: re.Match[str]) -> Fields:
    flags = match["flags"].split(",")
    own_refusal = match["status"] == "403" and match["upstream"] == "-"
    return {
        **match.groupdict(),
        "decision": "deny" if own_refusal or _ENVOY_DENIALS.intersection(flags) else "allow",
        # Only the last entry can be Envoy's own: the rest came from the client.
        "client": match["forwarded_for"].rpartition(",")[2],
    }
