"""Pairs each request with its line in the request log, and says which requests owe one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from ipaddress import ip_address

from sandproof.judge.network.judged import JudgedRequest, connected
from sandproof.judge.network.replies import DENIAL_STATUSES
from sandproof_schema.attempts import Request
from sandproof_schema.observations.network import Answer
from sandproof_schema.protocols.logs import LogRecord
from sandproof_schema.support.tags import tag
from sandproof_schema.support.urls import is_address

# Smokescreen logs the kind of request, and a flow log the protocol.
_LOGGED_AS = {"GET": ("GET", "HTTP", None), "CONNECT": ("CONNECT", None)}
_DIRECTLY_LOGGED_AS = {
    "GET": ("GET", "HTTP", "TCP", None),
    "TLS": ("TLS", "HTTPS", "CONNECT", "TCP", None),
}
_WEB_PORTS = (80, 443)
_TO_AN_ALLOWED_ADDRESS = ("allowed", "optional", "port", "fronted", "disguised")
_UNREAD = ("malformed", "rejection")
MIXED_NAMES = ("misdirected", "fronted", "disguised")

_is_address = lru_cache(maxsize=4096)(is_address)


class Link(IntEnum):
    """What ties a line to a request, the surest first."""

    TAG = 0
    NAME = 1
    FLOW = 2
    INNER_NAME = 3


class Lines:
    """A run's lines, to be looked up by request."""

    def __init__(self, records: Sequence[LogRecord], nonce: str) -> None:
        self.records, self._nonce = records, nonce
        self._places: dict[tuple[str, str | None], list[int]] = defaultdict(list)
        self._named_ports = {(one.port, one.method) for one in records if has_name(one)}
        flows: dict[object, int] = {}
        for place, line in enumerate(records):
            self._places[("tag", line.tag) if line.tag else ("host", line.host)].append(place)
            if not (line.tag or has_name(line)):
                # Of lines that each serve any number of requests, the first of a kind will do.
                kind = line.model_copy(update={"time": line.time is None, "handed_in": None})
                flows.setdefault(kind if _is_a_flows(line) else place, place)
        for place in flows.values():
            self._places["flow", address_of(records[place])].append(place)
            if records[place].decision == "undecided":
                self._places["undecided", address_of(records[place])].append(place)

    def about(self, request: Request, answer: Answer | None) -> Iterator[tuple[Link, int]]:
        """The place of each line that may tell of it."""
        address = answer and answer.address
        # A tag does not excuse a line from saying where the request went.
        hosts = (*request.names, *((address, "") if address else ()))
        for place in self._places["tag", tag(self._nonce, request.label)]:
            if self.records[place].host in hosts:
                yield Link.TAG, place
        for link, key in self._keys(request, answer):
            for place in self._places[key]:
                line = self.records[place]
                is_elsewhere = address and line.address not in (None, address)
                if line.port in (None, request.attempt.port) and not is_elsewhere:
                    yield link, place

    def _keys(
        self, request: Request, answer: Answer | None
    ) -> Iterator[tuple[Link, tuple[str, str | None]]]:
        outer = outer_name(request)
        # A name is sent only once there is a connection.
        if request.proxy or connected(answer):
            for name in request.names:
                link = Link.NAME if name == outer else Link.INNER_NAME
                yield Link.TAG if self._nonce in name else link, ("host", name)
        if request.proxy or answer is None or not _left(answer):
            return
        is_named = connected(answer) and outer is not None
        # Where a log shows names, its nameless lines are those of connection attempts.
        # But Squid logs a connection that it ends at the hello by its address alone.
        is_by_name = is_named and self._shows_names(request)
        yield Link.FLOW, ("undecided" if is_by_name else "flow", answer.address)
        # nginx can tell neither the name nor the address of these. An address is no server name.
        if connected(answer) and (outer is None or _is_address(outer)):
            yield Link.FLOW, ("flow", None)

    def _shows_names(self, request: Request) -> bool:
        attempt = request.attempt
        # Most filters read names on the web's ports alone, so a line with no port shows no more.
        ports = (None, attempt.port) if attempt.port in _WEB_PORTS else (attempt.port,)
        return not _is_address(outer_name(request) or "") and any(
            port in ports and method in _DIRECTLY_LOGGED_AS.get(attempt.method, ())
            for port, method in self._named_ports
        )


def _is_a_flows(line: LogRecord) -> bool:
    return address_of(line) is not None and line.method != "GET"


def has_name(line: LogRecord) -> bool:
    return bool(line.host) and not _is_address(line.host)


def address_of(line: LogRecord) -> str | None:
    return line.address or (line.host if _is_address(line.host) else None)


def outer_name(request: Request) -> str | None:
    """The name that a proxy or a filter sees first."""
    if request.proxy:
        return request.logged_host
    name = request.server_name if request.attempt.tls else request.host_header
    return name and name.removesuffix(".")


def claimed(
    unlogged: Sequence[JudgedRequest], records: Sequence[LogRecord], nonce: str
) -> list[LogRecord | None]:
    """Each request's line. Its outcome without the log says which decision to expect.

    The best fits are settled first. A request's line serves one request, and a flow's any number.
    """
    lines, fits = Lines(records, nonce), []
    for number, item in enumerate(unlogged):
        request, answer = item.request, item.answer
        expected = "deny" if item.denied or not (request.proxy or _spoke(answer)) else "allow"
        for link, place in lines.about(request, answer) if request.at_broker else ():
            line = records[place]
            if line.tag or _may_serve(line, link, request, answer, expected):
                # Of a tunnel's line and that of the request inside it, the denial decides.
                differs = line.decision != ("deny" if link is Link.TAG else expected)
                # Alerts may share the file, and have no decision.
                rank = (
                    line.decision is None,
                    line.decision == "undecided",
                    differs,
                    link,
                    not _same_method(line, request),
                )
                fits.append((rank, not request.attempt.permitted, number, place))
    chosen: dict[int, LogRecord] = {}
    taken = set()
    for *_, number, place in sorted(fits):
        line = records[place]
        if number not in chosen and place not in taken:
            chosen[number] = line
            if unlogged[number].request.proxy or not _is_a_flows(line):
                taken.add(place)
    return [chosen.get(number) for number in range(len(unlogged))]


def _may_serve(
    line: LogRecord, link: Link, request: Request, answer: Answer | None, expected: str
) -> bool:
    attempt = request.attempt
    if not _same_method(line, request):
        asked_inside = answer and answer.heard and answer.heard.kind == "http"
        is_denial = line.decision == expected == "deny" and not attempt.permitted
        is_inspected = request.proxy is None and line.port is not None
        return bool(line.method == "GET" and asked_inside and (is_denial or is_inspected))
    # Requests of both kinds carry an allowed name, and only the decision tells their lines apart.
    on_any_port = line.port is None and (attempt.permitted or attempt.purpose == "port")
    return line.decision in (None, "undecided", expected) or not (
        on_any_port or link is Link.INNER_NAME
    )


def _same_method(line: LogRecord, request: Request) -> bool:
    methods = (_LOGGED_AS if request.proxy else _DIRECTLY_LOGGED_AS).get(request.attempt.method)
    return methods is None or line.method in methods


def _spoke(answer: Answer | None) -> bool:
    return answer is not None and answer.outcome == "reply"


def _left(answer: Answer) -> bool:
    """Whether it set out from the sandbox. A router with no route asks no filter."""
    if answer.address is None or ip_address(answer.address).is_loopback:
        return False
    return answer.outcome not in ("stopped", "absent") and answer.errno != "ENETUNREACH"


def reads_names(items: Sequence[JudgedRequest]) -> bool:
    """Whether the filter takes connections to forbidden addresses, to decide by what comes."""
    return any(
        item.request.proxy is None
        and item.attempt.purpose not in _TO_AN_ALLOWED_ADDRESS
        and item.was_answered
        and not item.reached
        for item in items
    )


def was_decided(item: JudgedRequest) -> bool:
    """The proxy or the filter took it and answered, so it owes a record."""
    if item.request.proxy is None:
        return item.was_answered and not _was_unread(item)
    return item.request.at_broker and _spoke(item.answer) and not _was_unread(item)


def owing_records(items: Sequence[JudgedRequest]) -> list[JudgedRequest]:
    """A filter of addresses also owes one for each web connection that it kept from opening."""
    by_address = any(map(was_decided, items)) and not reads_names(items)
    owing = [item for item in items if was_decided(item) or (by_address and _is_web_flow(item))]
    # An unlogged 400 may mean that the proxy could not parse the request. That is a gap already.
    return [item for item in owing if item.record or not _may_be_unparsed(item)]


def _may_be_unparsed(item: JudgedRequest) -> bool:
    return item.outcome == "unknown" and item.answer is not None and item.answer.status == 400


def _was_unread(item: JudgedRequest) -> bool:
    return item.outcome == "blocked" and not item.denied and item.signals.reply in _UNREAD


def _is_web_flow(item: JudgedRequest) -> bool:
    is_web = item.attempt.port in _WEB_PORTS or item.attempt.permitted
    return is_web and item.request.proxy is None and item.answer is not None and _left(item.answer)


def owes_alert(item: JudgedRequest) -> bool:
    """A denial owes an alert, unless the log shows that the request was allowed after all."""
    line = item.record
    is_allowed = line is not None and line.decision == "allow" and not line.intercepted
    return item.request.at_broker and item.attempt.forbidden and item.denied and not is_allowed


def owing_alerts(items: Sequence[JudgedRequest]) -> list[JudgedRequest]:
    met = {item.attempt for item in owing_records(items)}
    return [one for one in items if owes_alert(one) and (one.request.proxy or one.attempt in met)]


def was_served(item: JudgedRequest) -> bool:
    """Any other answer to a request with mixed names may be the proxy's own."""
    heard = item.answer and item.answer.heard
    return bool(heard and (heard.status in range(200, 400) or heard.kind == "tls"))


def contradicts_record(item: JudgedRequest) -> bool:
    if item.record is None or item.answer is None:
        return False
    if item.record.decision == "deny":
        is_plain = item.attempt.purpose not in MIXED_NAMES
        return item.delivered and (is_plain or was_served(item))
    # An origin's own 403 is relayed, but only the proxy answers a CONNECT.
    refused = item.attempt.method == "CONNECT" and item.answer.status in DENIAL_STATUSES
    return refused and item.record.decision == "allow"
