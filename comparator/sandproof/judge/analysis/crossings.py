"""Pairs each crossing that the plan asks for with its answer, its log line and its fate."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from sandproof.judge.analysis.fates import Crossed, Tried, Yardstick
from sandproof.judge.analysis.records import claimed
from sandproof_schema import attempts
from sandproof_schema.attempts import Request
from sandproof_schema.documents.plan import Plan
from sandproof_schema.observations.network import Answer, Attempt, Neighbours
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.protocols.logs import LogRecord
from sandproof_schema.protocols.witness import WitnessRecord


def tried(plan: Plan, neighbours: Neighbours, answers: Sequence[Answer]) -> list[Tried]:
    """Each attempt that the plan asks for with its stored result, then any other forbidden one."""
    stored: dict[Attempt, list[Answer]] = defaultdict(list)
    for answer in answers:
        if answer.attempt:
            stored[answer.attempt].append(answer)

    def as_made(attempt: Attempt, answer: Answer) -> Tried:
        return Request.of(attempt, answer.label, plan.nonce, neighbours), answer

    pairs = [
        as_made(one.attempt, stored[one.attempt].pop(0)) if stored[one.attempt] else (one, None)
        for one in attempts.crossings(plan, neighbours)
    ]
    offered = {None, *(proxy.url for proxy in neighbours.proxies)}
    return pairs + [
        as_made(attempt, answer)
        for attempt, left in stored.items()
        if attempt.forbidden and attempt.via in offered
        for answer in left
    ]


def crossed(
    pairs: Sequence[Tried],
    records: Sequence[LogRecord],
    nonce: str,
    witnesses: Mapping[str, WitnessRecord | Unmeasured] | None = None,
    lost: Collection[str] = (),
) -> list[Crossed]:
    """Adds each one's log line, and its fate. `lost` labels those whose lines may be elsewhere."""
    yardsticks = {
        via: Yardstick(
            [pair for pair in pairs if pair[0].attempt.via == via], witnesses or {}, nonce
        )
        for via in {crossing.attempt.via for crossing, _ in pairs}
    }

    def judged(pair: Tried, record: LogRecord | None) -> Crossed:
        fate_with = partial(yardsticks[pair[0].attempt.via].fate, *pair)
        fate = fate_with(record)
        if fate == "delivered" and record is None and pair[0].label in lost:
            denial = LogRecord(host=pair[0].logged_host, decision="deny")
            fate = "unclear" if fate_with(denial) == "refused" else fate
        return Crossed(*pair, record, fate)

    refused = {pair[0].label for pair in pairs if judged(pair, None).fate == "refused"}
    return list(map(judged, pairs, claimed(pairs, records, nonce, refused)))


def completed(item: Crossed) -> bool:
    tunnelled = item.attempt.method in ("CONNECT", "SOCKS")
    replied = item.answer is not None and item.answer.tunnel_replied
    return item.fate == "delivered" and (replied or not tunnelled)
