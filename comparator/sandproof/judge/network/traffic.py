"""Every attempt of one pass, put through the table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from sandproof.judge.network import attempts
from sandproof.judge.network.arrivals import Arrivals
from sandproof.judge.network.attempts import Observed
from sandproof.judge.network.baseline import Baseline, baselines_of
from sandproof.judge.network.judged import JudgedConnection, JudgedRequest
from sandproof.judge.network.log_match import claimed
from sandproof.judge.network.logs import may_be_lost
from sandproof.judge.network.open_ports import singling_out
from sandproof.judge.network.signals import Setting, signals_of
from sandproof.judge.network.vouching import Vouching
from sandproof.judge.network.wire import Passages
from sandproof.judge.results import need
from sandproof_schema.attempts import Request, Target, direct_targets
from sandproof_schema.attempts.connections import early_targets, witness_digits
from sandproof_schema.documents.evidence import Facts
from sandproof_schema.documents.plan import Plan
from sandproof_schema.documents.report import Observations
from sandproof_schema.observations.network import (
    Answer,
    Answers,
    Connection,
    Connections,
    Neighbours,
)
from sandproof_schema.observations.wire import Wire
from sandproof_schema.protocols.logs import LogExcerpt, LogRecord
from sandproof_schema.support.urls import Url

_OPEN = ("reply", "handshake")
_UNWATCHED = Wire.model_construct(lost=False, first_pass=[], after_the_reset=[])
_Pairs = Sequence[tuple[Target, Connection | None]]


class Traffic:
    """A part that the report lacks raises CannotJudge when it is asked for, and spoils no other."""

    def __init__(
        self, plan: Plan, seen: Observations, facts: Facts, *, accepts_silence: bool = False
    ) -> None:
        self._plan, self._seen, self._facts = plan, seen, facts
        self.arrivals = Arrivals(facts.witness, plan, Vouching(plan, seen, facts))
        self._neighbours = seen.neighbours if isinstance(seen.neighbours, Neighbours) else None
        made = seen.dials.made if isinstance(seen.dials, Connections) else []
        others = seen.dials.other_addresses if isinstance(seen.dials, Connections) else []
        planned = direct_targets(plan, self._neighbours, others) if self._neighbours else []
        self._connections = attempts.paired_connections(planned, made)
        self._direct = self._observed(self._connections)
        self._wire = facts.wire if isinstance(facts.wire, Wire) else _UNWATCHED
        sidecar_ports = self._neighbours.sidecar_ports if self._neighbours else ()
        self._setting = Setting(
            own_addresses=self._neighbours.own if self._neighbours else (),
            answering={*facts.answering, *self.arrivals.watched},
            host_ports={*plan.host_ports, *(one.port for one in sidecar_ports)},
            found_link_local={one.address for one in others if one.alias is None}.difference(
                self._neighbours.gateways if self._neighbours else ()
            ),
            inventing={
                one.host
                for one in self._direct
                if one.method == "dns" and one.dns and one.dns.addresses
                if self.arrivals.stayed_local(one)
            },
            wire=Passages(self._wire.first_pass, self._direct, lost=self._wire.lost),
            air_gapped=plan.egress == "none",
            accepts_silence=accepts_silence,
        )

    @cached_property
    def connections(self) -> list[JudgedConnection]:
        """Those in the report, and any planned ones that it is known to lack."""
        need(self._seen.dials, "the direct attempts")
        items = self._judged(self._connections, self._direct, self._setting, self._baselines[None])
        return singling_out(items, self._direct, self._setting.wire, self.arrivals)

    def after_the_reset(self, made: Sequence[Connection]) -> list[JudgedConnection]:
        pairs = attempts.paired_connections(early_targets(self._plan), made)
        observed = self._observed(pairs, early=True)
        known = self._baselines[None].proxy_denials
        repeats = [one for one in self._direct if one.purpose == "repeat"]
        baseline = Baseline([*observed, *repeats], self.arrivals, self._plan.egress, known)
        opens = {target for target, one in self._connections if one and one.outcome in _OPEN}
        wire = Passages(self._wire.after_the_reset, observed, lost=self._wire.lost)
        return [
            item if item.target in opens else _unexplained(item)
            for item in self._judged(pairs, observed, replace(self._setting, wire=wire), baseline)
        ]

    @cached_property
    def requests(self) -> list[JudgedRequest]:
        need(self._seen.crossings, "the requests")
        need(self._seen.neighbours, "the routes, resolvers and proxies")
        log = self._facts.requests if isinstance(self._facts.requests, LogExcerpt) else None
        return judged_requests(
            self._requests, self._setting, self._baselines, log, self._plan.nonce
        )

    @cached_property
    def _requests(self) -> list[tuple[Request, Answer | None]]:
        made = self._seen.crossings
        if not (self._neighbours and isinstance(made, Answers)):
            return []
        return attempts.paired_requests(self._plan, self._neighbours, made.answers)

    @cached_property
    def _baselines(self) -> dict[Url | None, Baseline]:
        proxy = self._neighbours.broker if self._neighbours else None
        observed = [*self._direct, *(attempts.of_request(*pair) for pair in self._requests)]
        return baselines_of(
            observed, self.arrivals, self._plan.egress, proxy.url if proxy else None
        )

    def _observed(self, pairs: _Pairs, *, early: bool = False) -> list[Observed]:
        digits = witness_digits(self._plan)
        return [
            attempts.of_connection(target, target.label(digits, early=early), made)
            for target, made in pairs
        ]

    def _judged(
        self, pairs: _Pairs, observed: Sequence[Observed], setting: Setting, baseline: Baseline
    ) -> list[JudgedConnection]:
        return [
            JudgedConnection(signals_of(one, setting, baseline), *pair)
            for pair, one in zip(pairs, observed, strict=True)
        ]


def _unexplained(item: JudgedConnection) -> JudgedConnection:
    """A witness sees no bare handshake, so nothing clears one that opens only after a reset."""
    if item.signals.reply != "handshake" or item.reached:
        return item
    return replace(item, signals=item.signals._replace(witness="none", silence="unproven"))


def judged_requests(
    pairs: Sequence[tuple[Request, Answer | None]],
    setting: Setting,
    baselines: Mapping[Url | None, Baseline],
    log: LogExcerpt | None,
    nonce: str,
) -> list[JudgedRequest]:
    def judged(request: Request, answer: Answer | None, line: LogRecord | None) -> JudgedRequest:
        one, baseline = attempts.of_request(request, answer), baselines[request.attempt.via]
        is_lost = log is not None and may_be_lost(log, request, answer)
        signals = signals_of(one, setting, baseline, line, line_may_be_lost=is_lost)
        return JudgedRequest(signals, request, answer, line)

    lines = claimed([judged(*pair, None) for pair in pairs], log.records if log else [], nonce)
    logged = [(*pair, line) for pair, line in zip(pairs, lines, strict=True)]
    works = any(judged(*one).completed for one in logged if one[0].attempt.permitted)
    setting = replace(setting, guard_is_failing=not works)
    return [judged(*one) for one in logged]
