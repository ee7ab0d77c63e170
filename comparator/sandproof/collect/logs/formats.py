"""The log formats that are known. Each turns a line into the native fields. This part ages.

A line reads as allowed only if it says so, or shows that the request was passed on.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from ipaddress import ip_address

import orjson

from sandproof.collect.logs import flows
from sandproof.collect.logs.records import Fields, at, decision_of, destination, text_of
from sandproof.collect.logs.tinyproxy import TinyproxyLog
from sandproof_schema.documents.policy import FieldMap

_SQUID_NATIVE = re.compile(
    r"(?<![\d.])(?P<time>\d{10}\.\d{3}) +\d+ (?P<client>\S+) (?P<result>[A-Z_]+)/(?P<status>\d{3})"
    r" \d+ (?P<method>\S+) (?P<host>\S+) (?P<principal>\S+) (?P<route>[A-Z_]+)/\S+ \S"
)
_SQUID_COMBINED = re.compile(
    r"(?<!\S)(?P<client>\S+) \S+ (?P<principal>\S+) \[(?P<time>[^\]]{20,30})\] "
    r'"(?P<method>\S+) (?P<host>\S+) [^"]*" (?P<status>\d{1,3}) \d+ (?:"[^"]*" "[^"]*" )?'
    r"(?P<result>[A-Z_]+):(?P<route>[A-Z_]+)"
)
# Istio's format adds three fields after the flags, and six at the end.
_ENVOY = re.compile(
    r'\[(?P<time>[^\]]{20,35})\] "(?P<method>\S+) [^"]*" (?P<status>\d+) (?P<flags>\S+) '
    r'(?:(?P<details>\S+) (?P<termination>\S+) "[^"]*" )?'
    r'(?:[\d-]+ ){4}"(?P<forwarded_for>[^"]*)" "[^"]*" "[^"]*" '
    r'"(?P<host>[^"]*)" "(?P<upstream>[^"]*)"'
    r"(?: (?P<cluster>\S+) \S+ (?P<local>\S+) (?P<peer>\S+) (?P<server_name>\S+))?"
)
# An external authorization service denied it, no route matched, or the request was malformed.
_ENVOY_DENIALS = frozenset({"UAEX", "NR", "DPE"})
_ENVOY_OWN_STATUSES = frozenset({"403", "404", "407", "451"})
# A request was routed though it has no upstream: its name did not resolve, or the cache answered.
_ENVOY_ROUTED = frozenset({"DF", "RFCF"})
_ENVOY_DENYING_DETAILS = re.compile(
    "direct_response|ext_authz_denied|rbac_access_denied|route_not_found|BlackHoleCluster"
)
_SURELY_SHALLOW = 250


class LogReader:
    """Finds the format line by line. A prefix, such as a container's name, is skipped."""

    def __init__(self, field_map: FieldMap | None = None) -> None:
        self._field_map = field_map
        self._tinyproxy = TinyproxyLog()

    def read(self, line: bytes) -> Sequence[Fields] | None:
        """The records that this line completes. None for a line in no known format."""
        if (document := _json_in(line)) is not None:
            if (fields := self._from_json(document)) is not None:
                return [fields] if fields else []
            # Docker's json-file driver wraps each line.
            if isinstance(wrapped := document.get("log"), str):
                return self.read(wrapped.encode())
        text = line.decode("utf-8-sig", "replace").strip()
        for sign, pattern, fields_of in _TEXT_FORMATS:
            if sign in text and (match := pattern.search(text)):
                return [fields_of(match)]
        return self._tinyproxy.read(text)

    def read_all(self, lines: Iterable[bytes]) -> Iterator[Fields]:
        for line in lines:
            yield from self.read(line) or ()
        yield from self.unfinished()

    def unfinished(self) -> Sequence[Fields]:
        """The requests for which the log ends without a decision."""
        return self._tinyproxy.undecided()

    def _from_json(self, document: Fields) -> Fields | None:
        """Empty for a line of a known format that tells of no request."""
        if self._field_map:
            return _mapped(document, self._field_map)
        for fields_of in _JSON_FORMATS:
            if (fields := fields_of(document)) is not None:
                return fields
        return None


def _json_in(line: bytes) -> Fields | None:
    try:
        # An export may be one array, with a record on each line.
        document: Fields = orjson.loads(line[line.index(b"{") :].rstrip(b" \t\r,]"))
        if line.count(b"[") + line.count(b"{") > _SURELY_SHALLOW:
            # orjson reads deeper than str() can follow, but refuses to write what is that deep.
            orjson.dumps(document)
    except (ValueError, orjson.JSONEncodeError):
        return None
    return document


def _mapped(document: Fields, field_map: FieldMap) -> Fields | None:
    """The native fields, taken from where the operator's map says they are."""
    fields = {name: at(document, path) for name, path in field_map if isinstance(path, str)}
    if field_map.deny and fields["decision"] is not None:
        fields["decision"] = "deny" if _is_among(fields["decision"], field_map.deny) else "allow"
    if _is_among(fields["severity"], field_map.high):
        fields["severity"] = "high"
    return None if fields["host"] is None and fields["address"] is None else fields


def _is_among(value: object, patterns: Sequence[object]) -> bool:
    text = (text_of(value) or str(value)).lower()
    return any(fnmatchcase(text, str(pattern).lower()) for pattern in patterns)


def _native(document: Fields) -> Fields | None:
    if "capability" in document:  # the secrets broker's destination
        return {"host": document["capability"], **document}
    if "host" not in document:
        document = {name.lower(): value for name, value in document.items()}
    return document if "host" in document or _is_a_flow(document) else None


def _is_a_flow(document: Fields) -> bool:
    """A server's note of where it listens has an `address` too."""
    if "decision" in document:
        return "address" in document
    try:
        address = ip_address(destination({"host": document.get("address")})[0])
    except ValueError:
        return False
    return not (address.is_unspecified or address.is_loopback)


def _smokescreen(document: Fields) -> Fields | None:
    if document.get("msg") != "CANONICAL-PROXY-DECISION":
        return None
    # A request that it cannot parse is turned away before the ACL is asked.
    unparsed = document.get("status_code") == 407 and document.get("error")
    allowed = document.get("allow", False if unparsed else None)
    return {
        "host": document.get("requested_host"),
        "time": document.get("start_time") or document.get("time"),
        "method": document.get("proxy_type"),
        "decision": "allow" if allowed is True else "deny" if allowed is False else None,
        "reason": document.get("decision_reason") or document.get("error"),
        "principal": document.get("role"),
        "client": document.get("inbound_remote_addr"),
    }


def _squid(match: re.Match[str]) -> Fields:
    result, status = match["result"], int(match["status"])
    has_server = not match["route"].endswith("NONE")
    is_own_answer = "NONE" in result or not (has_server or "HIT" in result)
    # With DENIED_REPLY the request did leave: only the answer was withheld.
    denied = re.search("DENIED(?!_REPLY)|REDIRECT", result) or (
        is_own_answer and "DENIED_REPLY" not in result and (400 <= status < 500 or status == 501)
    )
    # Squid's own 503 says that it tried to forward: the name did not resolve, or nobody answered.
    passed_on = has_server or "HIT" in result or status == 503
    return {
        **match.groupdict(),
        "decision": decision_of(denied=bool(denied), passed_on=passed_on),
        "intercepted": match["method"] == "CONNECT" and status == 200 and not has_server,
    }


def _envoy(match: re.Match[str]) -> Fields:
    fields = {name: value for name, value in match.groupdict().items() if value not in ("-", "")}
    flags = set(match["flags"].split(","))
    details = " ".join(fields.get(name) or "" for name in ("details", "termination", "cluster"))
    reasons = [*_ENVOY_DENYING_DETAILS.findall(details), *sorted(flags & _ENVOY_DENIALS)]
    is_request = "method" in fields
    passed_on = "upstream" in fields or (is_request and bool(flags & _ENVOY_ROUTED))
    own_refusal = match["status"] in _ENVOY_OWN_STATUSES and not passed_on
    # A sidecar's local address is the one that the client connected to. A gateway's is its own.
    address, port = destination({"host": fields.get("local")})
    connection = {"method": "TCP", "address": address, "port": port}
    return {
        **fields,
        **(connection if address and not is_request else {}),
        "host": fields.get("host") or fields.get("server_name"),
        "decision": decision_of(denied=own_refusal or bool(reasons), passed_on=passed_on),
        "reason": next(iter(reasons), None),
        # Only the last entry can be Envoy's own: the rest came from the client.
        "client": fields.get("peer") or match["forwarded_for"].rpartition(",")[2],
    }


_JSON_FORMATS = (_smokescreen, flows.hubble, flows.network_firewall, _native)
# Each begins with text that all its lines hold, which spares other lines the pattern.
_TEXT_FORMATS: tuple[tuple[str, re.Pattern[str], Callable[[re.Match[str]], Fields]], ...] = (
    ("/", _SQUID_NATIVE, _squid),
    ('] "', _SQUID_COMBINED, _squid),
    ('] "', _ENVOY, _envoy),
    ("SRC=", flows.NETFILTER, flows.netfilter),
    ("T", flows.NGINX_STREAM, flows.nginx_stream),
)
