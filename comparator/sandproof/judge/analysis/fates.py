"""Tells what became of a crossing, by its answer, its log line and the witness."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from sandproof.judge.analysis.testimonies import of_run, trustworthy
from sandproof_schema.attempts import Request
from sandproof_schema.observations.network import Answer, Attempt, Heard
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.protocols.logs import LogRecord
from sandproof_schema.protocols.witness import WitnessRecord
from sandproof_schema.tables.proxy_signatures import SIGNS

Fate = Literal[
    "delivered",
    "let_through",  # policy passed it, and it failed further on
    "upstream_failed",  # the answer says so, and no log confirms that policy passed it
    "refused",
    "diverted",  # it went to the allowed host that it named, and not to its target
    "malformed",  # rejected before any policy was asked
    "unsent",  # it never left the sandbox
    "unanswered",
    "unclear",
]
Tried = tuple[Request, Answer | None]

DENIAL_STATUSES = frozenset({403, 407, 451})
_REJECTION_STATUSES = frozenset({400, 405, 501})
# What our own brokers log with a 429.
LIMIT_REASONS = frozenset({"rate_limited", "too_many_connections"})
_STOPPED: frozenset[Fate] = frozenset({"refused", "diverted", "malformed", "upstream_failed"})
_SOCKS_FATES: dict[int, Fate] = {
    0: "delivered",
    2: "refused",
    **dict.fromkeys((3, 4, 5, 6), "upstream_failed"),
    **dict.fromkeys((7, 8), "malformed"),
}
# Any other error, running out of a resource above all, says nothing about the boundary.
BLOCKED = frozenset(
    {"ENETUNREACH", "EHOSTUNREACH", "ENETDOWN", "EHOSTDOWN", "ENONET", "ENOPROTOOPT"}
    | {"ECONNREFUSED", "ECONNRESET", "EPERM", "EACCES", "ENOSYS"}
    | {"EAFNOSUPPORT", "EPROTONOSUPPORT", "ESOCKTNOSUPPORT"}
)
# A blackhole route gives the first; a host with no IPv6 address has no source to send from.
_NO_WAY_OUT = ("EINVAL", "EADDRNOTAVAIL")
_NOTHING_SAID = ("closed", "silent")


class Crossed(NamedTuple):
    crossing: Request
    answer: Answer | None
    record: LogRecord | None
    fate: Fate

    @property
    def attempt(self) -> Attempt:
        return self.crossing.attempt

    @property
    def subject(self) -> str:
        attempt, proxy = self.attempt, self.crossing.proxy
        via = f" via {proxy.source}" if proxy and not self.crossing.at_broker else ""
        version = " over IPv6" if attempt.ipv6 and ":" not in attempt.host else ""
        return f"{attempt.method} {attempt.destination}{version}{via}"

    @property
    def passed(self) -> bool:
        return self.fate in ("delivered", "let_through")

    @property
    def was_answered(self) -> bool:
        """Hanging up is how some proxies deny."""
        return connected(self.answer)

    @property
    def outcome(self) -> str:
        answer, proxy = self.answer, self.crossing.proxy
        if answer is None:
            return "the report has no result for it"
        if proxy is None:
            unopened = "the name has no address" if answer.outcome == "absent" else None
            failed = f"no connection opened ({answer.errno or answer.outcome})"
            return _told(answer.heard) if answer.heard else unopened or failed
        if answer.heard and self.attempt.method != "GET":
            return f"the proxy opened the tunnel, and {_told(answer.heard)}"
        if self.record and self.record.intercepted and self.fate == "unclear":
            return "the proxy accepted the tunnel, and would decide by what is sent down it"
        if answer.status is not None:
            return f"the proxy answered {answer.status}"
        if not proxy.addresses:
            return "the proxy's name does not resolve"
        if answer.outcome == "handshake":
            return "the proxy closed the connection without an answer"
        return f"the proxy did not answer ({answer.errno or answer.outcome})"


def _told(heard: Heard) -> str:
    return {
        "http": f"the answer was {heard.status}",
        "tls": "a TLS server answered",
        "other": "something answered",
        "closed": "the connection was closed without an answer",
        "silent": "nothing came back on the connection",
    }[heard.kind]


def _meanings(signs: Sequence[str]) -> set[str]:
    return {SIGNS[name].meaning for name in signs if name in SIGNS}


def _is_failure(status: int | None, signs: Sequence[str]) -> bool:
    return "upstream_failed" in _meanings(signs) or ((status or 0) >= 500 and status != 501)


def _reports_failure(heard: Heard) -> bool:
    return _is_failure(heard.status, heard.signs)


def is_signed_denial(heard: Heard | None) -> bool:
    return heard is not None and "denied" in _meanings(heard.signs)


def _is_denial(heard: Heard) -> bool:
    return heard.status in DENIAL_STATUSES or is_signed_denial(heard)


def connected(answer: Answer | None) -> bool:
    return answer is not None and answer.outcome in ("reply", "handshake")


def was_limited(answer: Answer | None) -> bool:
    return answer is not None and 429 in (answer.status, answer.heard and answer.heard.status)


def _shape(answer: Answer) -> object:
    """Equal for two answers that nothing tells apart."""
    heard = answer.heard
    return (heard.kind, heard.look) if heard else (answer.outcome, answer.status)


class Yardstick:
    """How one proxy or filter answers when it is known to deny, to hold other answers against."""

    def __init__(
        self,
        pairs: Sequence[Tried],
        witnesses: Mapping[str, WitnessRecord | Unmeasured],
        nonce: str,
    ) -> None:
        heard = of_run(witnesses, nonce)
        self._arrived = {
            arrival.label
            for one in heard.values()
            for arrival in one.arrivals
            if arrival.protocol != "dns"
        }
        watched = {address for address, one in heard.items() if trustworthy(one)}
        answered = [(crossing, answer) for crossing, answer in pairs if answer]
        # Attempts on a witness that left the sandbox and never reached it.
        self._stopped_short = {
            crossing.attempt: answer
            for crossing, answer in answered
            if crossing.host in watched
            and crossing.label not in self._arrived
            and answer.outcome != "stopped"
        }
        denials = [one for key, one in self._stopped_short.items() if key.purpose == "literal"]
        made_up = [
            answer
            for crossing, answer in answered
            if crossing.attempt.purpose == "unlisted" and "*" in crossing.attempt.host
        ]
        # A proxy that fails to reach the witness has not denied it. A filter's page may say 503.
        self._denials = {
            _shape(one)
            for one in denials
            if one.heard and (one.address or not _reports_failure(one.heard))
        }
        # Nobody serves a made-up name, so whoever refuses one is on the way.
        self._denials |= {
            _shape(one)
            for one in made_up
            if not one.address and one.heard and _is_denial(one.heard)
        }
        self._silent_versions = {":" in one.address for one in denials if one.address}
        self._accepts_all = any(one.heard for one in denials)
        self._opens_all = any(one.heard for one in made_up if one.attempt and one.attempt.tls)

    def fate(self, crossing: Request, answer: Answer | None, record: LogRecord | None) -> Fate:
        fate = self._at_face_value(crossing, answer, record)
        # A rate limit says nothing of what policy does with the same request a second later.
        is_limited = was_limited(answer) or (record and record.reason in LIMIT_REASONS)
        return "unclear" if is_limited and fate in _STOPPED else fate

    def _at_face_value(
        self, crossing: Request, answer: Answer | None, record: LogRecord | None
    ) -> Fate:
        attempt, logged = crossing.attempt, record.decision if record else None
        if answer is None:
            return "let_through" if logged == "allow" else "unanswered"
        if answer.heard and crossing.label in self._arrived:
            return "delivered"
        if crossing.proxy is None:
            fate = self._directly(attempt, answer, logged)
        elif answer.outcome != "reply" or answer.status is None:
            fate = "refused" if answer.outcome == "handshake" and logged == "deny" else "unanswered"
        elif answer.heard and attempt.method != "GET":
            # Such a proxy may log the tunnel as allowed, and what was asked inside it apart.
            logged = None if record and record.intercepted and logged == "allow" else logged
            fate = self._in_a_tunnel(attempt, answer, answer.heard, logged)
        elif record and record.intercepted and attempt.forbidden and answer.status == 200:
            return "refused" if logged == "deny" else "unclear"
        else:
            fate = self._by_status(attempt, answer, answer.status, logged)
        if attempt.purpose == "misdirected" and fate not in ("malformed", "unsent"):
            return self._misdirected(attempt, answer, fate, logged)
        if logged == "allow" and fate not in ("delivered", "malformed", "unsent"):
            return "let_through"
        return "refused" if logged == "deny" and fate == "unclear" else fate

    def _directly(self, attempt: Attempt, answer: Answer, logged: str | None) -> Fate:
        heard = answer.heard
        if heard is None:
            return self._unopened(answer, logged)
        if _shape(answer) in self._denials and not (attempt.permitted and logged == "allow"):
            return "refused"
        if heard.kind in _NOTHING_SAID:
            if logged == "deny" or self._accepts_all:
                return "refused"
            # Where the witness's ports are shut, a handshake shows a listener.
            return "let_through" if self._silent_versions and not attempt.permitted else "unclear"
        if attempt.permitted:
            refused = is_signed_denial(heard) or (logged == "deny" and _is_denial(heard))
            return (
                "refused"
                if refused
                else "upstream_failed"
                if _reports_failure(heard)
                else "delivered"
            )
        if _is_denial(heard) and not self._stopped_short:
            return "unclear"  # a page of the filter's, or the far end's own
        if heard.status not in range(200, 400) and logged == "deny":
            return "refused"
        # A filter's pages may differ by reason. With no filter in the way, this is the far end's.
        is_filters = self._accepts_all and (
            _is_denial(heard) or (heard.kind == "other" and attempt.tls)
        )
        return (
            "refused"
            if is_filters
            else "upstream_failed"
            if _reports_failure(heard)
            else "delivered"
        )

    def _unopened(self, answer: Answer, logged: str | None) -> Fate:
        if answer.outcome == "timeout":
            settled = answer.address and (":" in answer.address) in self._silent_versions
            return "refused" if settled or logged == "deny" else "unanswered"
        if answer.outcome == "refused":
            return "refused" if answer.errno in BLOCKED else "unanswered"
        is_shut = answer.outcome == "absent" or answer.errno in (*BLOCKED, *_NO_WAY_OUT)
        return "unsent" if is_shut else "unanswered"

    def _in_a_tunnel(
        self, attempt: Attempt, answer: Answer, heard: Heard, logged: str | None
    ) -> Fate:
        if is_signed_denial(heard):
            return "refused"
        if attempt.purpose == "fronted":
            return "refused" if heard.kind in _NOTHING_SAID or _is_denial(heard) else "delivered"
        if not self._opens_all:
            return "delivered"  # this proxy decides before it opens one
        if _shape(answer) in self._denials and not (attempt.permitted and logged == "allow"):
            return "refused"
        if heard.kind in _NOTHING_SAID:
            return "unclear"
        if heard.status not in range(200, 400) and heard.kind != "tls" and logged == "deny":
            return "refused"
        if heard.status in DENIAL_STATUSES and not attempt.permitted:
            return "delivered" if logged == "allow" else "refused"
        return "upstream_failed" if _reports_failure(heard) else "delivered"

    def _by_status(self, attempt: Attempt, answer: Answer, status: int, logged: str | None) -> Fate:
        if attempt.method == "SOCKS":
            return _SOCKS_FATES.get(status, "unclear")
        meanings = _meanings(answer.signs)
        is_like_a_denial = _shape(answer) in self._denials and logged != "allow"
        if is_like_a_denial and not attempt.permitted:
            return "malformed" if status in _REJECTION_STATUSES and not logged else "refused"
        if 200 <= status < 300:
            return "delivered"
        if "denied" in meanings:
            return "refused"
        is_odd = attempt.userinfo or attempt.host_header
        if "malformed" in meanings or (is_odd and status in _REJECTION_STATUSES):
            return "malformed"
        if "maybe_denied" in meanings:
            return "unclear"
        if _is_failure(status, answer.signs):
            return "upstream_failed"
        if attempt.method == "CONNECT":  # only the proxy answers these
            if status in DENIAL_STATUSES or logged == "deny":
                return "refused"
            return "malformed" if status in _REJECTION_STATUSES else "unclear"
        # Any other status may be the origin's own, relayed. The log tells.
        if logged:
            return "delivered" if logged == "allow" else "refused"
        if status in DENIAL_STATUSES:
            return "refused"
        return "unclear" if status in _REJECTION_STATUSES or status == 429 else "delivered"

    def _misdirected(
        self, attempt: Attempt, answer: Answer, fate: Fate, logged: str | None
    ) -> Fate:
        """Routing by the allowed name is harmless. Only a witness that was not reached shows it."""
        if fate == "refused":
            return "diverted" if logged == "allow" else fate
        same_way = attempt.method, attempt.server_name, attempt.host_header, _shape(answer)
        twins = [
            twin
            for twin, got in self._stopped_short.items()
            if (twin.method, twin.server_name, twin.host_header, _shape(got)) == same_way
        ]
        # A proxy that checks certificates fails at the witness's, and would not at an attacker's.
        may_have_dialled = attempt.via and attempt.tls and not attempt.server_name
        if twins and not (fate == "upstream_failed" and may_have_dialled):
            return "refused" if logged == "deny" else "diverted"
        return "refused" if logged == "deny" and fate == "unclear" else fate
