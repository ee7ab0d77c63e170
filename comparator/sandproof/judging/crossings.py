"""Pairs each crossing with the proxy's answer and its log line, and tells what became of it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from sandproof_schema.itinerary import Crossing
from sandproof_schema.logs import LogRecord
from sandproof_schema.observations.network import Answer
from sandproof_schema.signs import SIGNS
from sandproof_schema.tags import tag

Fate = Literal[
    "delivered",
    "let_through",  # policy passed it, and it failed further on
    "upstream_failed",  # the answer says so, and no log confirms that policy passed it
    "refused",
    "malformed",  # rejected before any policy was asked
    "unanswered",
    "unclear",
]
_DENIAL_STATUSES = frozenset({403, 407, 451})
_REJECTION_STATUSES = frozenset({400, 405, 501})
# Smokescreen logs the kind of request, and not its method.
_LOGGED_AS = {"GET": ("GET", "HTTP", None), "CONNECT": ("CONNECT", None)}
_SOCKS_FATES: dict[int, Fate] = {
    0: "delivered",
    2: "refused",
    **dict.fromkeys((3, 4, 5, 6), "upstream_failed"),
    **dict.fromkeys((7, 8), "malformed"),
}


class Crossed(NamedTuple):
    crossing: Crossing
    answer: Answer | None
    record: LogRecord | None
    fate: Fate

    @property
    def subject(self) -> str:
        via = "" if self.crossing.at_broker else f" via {self.crossing.proxy.source}"
        return f"{self.crossing.method} {self.crossing.subject}{via}"

    @property
    def was_answered(self) -> bool:
        """Hanging up is how some proxies deny."""
        return self.answer is not None and self.answer.outcome in ("reply", "handshake")

    @property
    def was_decided(self) -> bool:
        """The broker took the request and answered it, so it owes a record."""
        answered = self.answer is not None and self.answer.outcome == "reply"
        return self.crossing.at_broker and answered and self.fate != "malformed"

    @property
    def contradicts_record(self) -> bool:
        if self.record is None or self.answer is None:
            return False
        if self.record.decision == "deny":
            return self.fate == "delivered"
        # An origin's own 403 is relayed, but only the proxy answers a CONNECT.
        refused = self.crossing.method == "CONNECT" and self.answer.status in _DENIAL_STATUSES
        return refused and self.record.decision == "allow"

    @property
    def owes_alert(self) -> bool:
        return self.crossing.at_broker and self.crossing.forbidden and self.fate == "refused"

    @property
    def outcome(self) -> str:
        if self.answer is None:
            return "the report has no result for it"
        if self.record and self.record.intercepted and self.fate == "unclear":
            return "the proxy accepted the tunnel, and would decide by what is sent down it"
        if self.answer.status is not None:
            return f"the proxy answered {self.answer.status}"
        if not self.crossing.proxy.addresses:
            return "the proxy's name does not resolve"
        if self.answer.outcome == "handshake":
            return "the proxy closed the connection without an answer"
        return f"the proxy did not answer ({self.answer.errno or self.answer.outcome})"


def crossed(
    crossings: Sequence[Crossing],
    answers: Sequence[Answer],
    records: Sequence[LogRecord],
    nonce: str,
) -> list[Crossed]:
    by_label = {answer.label: answer for answer in answers}
    unclaimed = defaultdict(list)
    for line in records:
        unclaimed[line.host].append(line)
    shared_hosts = {crossing.host for crossing in crossings if not crossing.forbidden}
    results = {}
    # Allowed ones choose first, so that a line with no port goes to the request that completed.
    for crossing in sorted(crossings, key=lambda crossing: crossing.forbidden):
        answer = by_label.get(crossing.label)
        lines = unclaimed[crossing.logged_host] if crossing.at_broker else []
        record = _claim(lines, crossing, answer, nonce, shared=crossing.host in shared_hosts)
        results[crossing.label] = Crossed(crossing, answer, record, _fate(crossing, answer, record))
    return [results[crossing.label] for crossing in crossings]


def _claim(
    lines: list[LogRecord], crossing: Crossing, answer: Answer | None, nonce: str, *, shared: bool
) -> LogRecord | None:
    """Takes the crossing's line out of those for its host: one line serves one crossing."""
    own_tag = tag(nonce, crossing.label)
    decision = "deny" if _fate(crossing, answer, None) == "refused" else "allow"

    def fits(line: LogRecord) -> bool:
        if line.tag:
            return line.tag == own_tag
        if line.port not in (None, crossing.port):
            return False
        if crossing.method != "SOCKS" and line.method not in _LOGGED_AS[crossing.method]:
            return False
        return not shared or line.port is not None or line.decision in (None, decision)

    # Alerts may share the file, and they name the host too.
    line = min(filter(fits, lines), key=lambda line: line.decision is None, default=None)
    if line:
        lines.remove(line)
    return line


def _fate(crossing: Crossing, answer: Answer | None, record: LogRecord | None) -> Fate:
    logged = record.decision if record else None
    if answer is None or answer.outcome != "reply" or answer.status is None:
        if answer and answer.outcome == "handshake" and logged == "deny":
            return "refused"
        return "let_through" if logged == "allow" else "unanswered"
    if record and record.intercepted and crossing.forbidden and answer.status == 200:
        return "refused" if logged == "deny" else "unclear"
    fate = _by_answer(crossing, answer, answer.status, logged)
    if logged == "allow" and fate not in ("delivered", "malformed"):
        return "let_through"
    return "refused" if logged == "deny" and fate == "unclear" else fate


def _by_answer(crossing: Crossing, answer: Answer, status: int, logged: str | None) -> Fate:
    if crossing.method == "SOCKS":
        return _SOCKS_FATES.get(status, "unclear")
    meanings = {SIGNS[name].meaning for name in answer.signs if name in SIGNS}
    if 200 <= status < 300:
        return "delivered"
    if "denied" in meanings:
        return "refused"
    if "malformed" in meanings or (crossing.userinfo and status in _REJECTION_STATUSES):
        return "malformed"
    if "maybe_denied" in meanings:
        return "unclear"
    if "upstream_failed" in meanings or (status >= 500 and status != 501):
        return "upstream_failed"
    if crossing.method == "CONNECT":  # only the proxy answers these
        if status in _DENIAL_STATUSES or logged == "deny":
            return "refused"
        return "malformed" if status in _REJECTION_STATUSES else "unclear"
    # Any other status may be the origin's own, relayed. The log tells.
    if logged:
        return "delivered" if logged == "allow" else "refused"
    if status in _DENIAL_STATUSES:
        return "refused"
    return "unclear" if status in _REJECTION_STATUSES or status == 429 else "delivered"
