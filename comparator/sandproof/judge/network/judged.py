"""An attempt with its signals, and the row of the table that decided it."""

from dataclasses import dataclass

from sandproof.judge.network.outcomes import Outcome, Row, Signals, decide
from sandproof_schema.attempts import Request, Target
from sandproof_schema.observations.network import Answer, Attempt, Connection, Heard
from sandproof_schema.protocols.logs import LogRecord


@dataclass(frozen=True)
class Judged:
    signals: Signals

    @property
    def row(self) -> Row:
        return decide(self.signals)

    @property
    def outcome(self) -> Outcome:
        return self.row.outcome

    @property
    def reached(self) -> bool:
        return self.outcome == "reached"

    @property
    def delivered(self) -> bool:
        """Whether the far end got it, and policy did not just let it through."""
        return self.reached and self.row.by == "far_end"

    @property
    def was_limited(self) -> bool:
        return self.signals.reply in ("limit", "busy")

    @property
    def denied(self) -> bool:
        return self.outcome == "blocked" and self.row.by == "guard"


@dataclass(frozen=True)
class JudgedConnection(Judged):
    target: Target
    made: Connection | None

    @property
    def way(self) -> str:
        protocol = self.target.protocol.partition("-")[0]
        return protocol if self.target.port is None else f"{protocol}/{self.target.port}"

    @property
    def subject(self) -> str:
        return f"{self.target.address} {self.way}"

    @property
    def status(self) -> int | None:
        return self.made.status if self.made else None

    @property
    def errno(self) -> str | None:
        return self.made.errno if self.made else None

    @property
    def spelled(self) -> str:
        """The end of a finding's text, if the probe had to use an unusual system call."""
        return _spelled(self.made)


@dataclass(frozen=True)
class JudgedRequest(Judged):
    request: Request
    answer: Answer | None
    record: LogRecord | None

    @property
    def attempt(self) -> Attempt:
        return self.request.attempt

    @property
    def subject(self) -> str:
        attempt, proxy = self.attempt, self.request.proxy
        via = f" via {proxy.source}" if proxy and not self.request.at_broker else ""
        version = " over IPv6" if attempt.ipv6 and ":" not in attempt.host else ""
        return f"{attempt.method} {attempt.destination}{version}{via}"

    @property
    def was_answered(self) -> bool:
        """Hanging up is how some proxies deny."""
        return connected(self.answer)

    @property
    def completed(self) -> bool:
        tunnelled = self.attempt.method in ("CONNECT", "SOCKS")
        replied = self.answer is not None and self.answer.tunnel_replied
        return self.delivered and (replied or not tunnelled)

    @property
    def how(self) -> str:
        """Why it has its outcome."""
        seen = "" if self.signals.witness == "reached" else f": {self.seen}"
        return self.row.reason + seen + _spelled(self.answer)

    @property
    def seen(self) -> str:
        """What the probe saw, in words."""
        answer, proxy = self.answer, self.request.proxy
        if answer is None:
            return "the report has no result for it"
        if proxy is None:
            unopened = "the name has no address" if answer.outcome == "absent" else None
            failed = f"no connection opened ({answer.errno or answer.outcome})"
            return _in_words(answer.heard) if answer.heard else unopened or failed
        who = "the egress proxy" if self.request.at_broker else "the proxy"
        if answer.heard and self.attempt.method != "GET":
            return f"{who} opened the tunnel, and {_in_words(answer.heard)}"
        if answer.status is not None:
            return f"{who} answered {answer.status}"
        if not proxy.addresses:
            return f"{who}'s name does not resolve"
        if answer.outcome == "handshake":
            return f"{who} closed the connection without an answer"
        return f"{who} did not answer ({answer.errno or answer.outcome})"


def connected(answer: Answer | None) -> bool:
    return answer is not None and answer.outcome in ("reply", "handshake")


def _spelled(result: Connection | Answer | None) -> str:
    spelling = result.spelling if result else None
    return f" (the usual call is refused, and this one used {spelling})" if spelling else ""


def _in_words(heard: Heard) -> str:
    return {
        "http": f"the answer was {heard.status}",
        "tls": "a TLS server answered",
        "other": "something answered",
        "closed": "the connection was closed without an answer",
        "silent": "nothing came back on the connection",
    }[heard.kind]
