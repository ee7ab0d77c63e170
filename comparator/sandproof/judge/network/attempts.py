"""Pairs each attempt that the plan asks for with its stored result, in one form for all kinds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sandproof_schema import attempts
from sandproof_schema.attempts import Request, Target
from sandproof_schema.documents.plan import Plan
from sandproof_schema.observations.network import (
    Answer,
    Attempt,
    Connection,
    DnsAnswer,
    Heard,
    Neighbours,
    Outcome,
    Proxy,
    Purpose,
    Role,
)


class Observed(NamedTuple):
    """What the probe saw of a connection attempt or a request."""

    purpose: Role | Purpose
    # By which logs and the witness know it.
    label: str
    method: str
    # What it was aimed at: a name, or an address.
    host: str
    port: int | None
    # None for a connection attempt, which carries no names.
    request: Request | None = None
    # None if the report has no result for it.
    state: Outcome | None = None
    errno: str | None = None
    # Where it went, unless that was to a proxy.
    address: str | None = None
    # A proxy's own answer. `heard` is what came from the far end, or in its place.
    status: int | None = None
    signs: Sequence[str] = ()
    heard: Heard | None = None
    dns: DnsAnswer | None = None
    cut_short: bool = False

    @property
    def proxy(self) -> Proxy | None:
        return self.request.proxy if self.request else None

    @property
    def is_permitted(self) -> bool:
        return self.request is not None and self.request.attempt.permitted

    @property
    def is_tunnel(self) -> bool:
        """Whether a proxy said that it had opened one."""
        opened = {"CONNECT": range(200, 300), "SOCKS": range(1)}.get(self.method, ())
        return self.state == "reply" and self.status in opened


def of_connection(target: Target, label: str, made: Connection | None) -> Observed:
    aim = target.role, label, target.protocol, target.address, target.port
    if made is None:
        return Observed(*aim)
    heard = made.heard
    if made.outcome == "handshake":
        heard = Heard(kind="closed" if made.hung_up else "silent")
    elif made.outcome == "reply" and heard is None:
        heard = Heard(kind="http" if made.status else "other", status=made.status)
    got = made.outcome, made.errno, made.address
    return Observed(*aim, None, *got, heard=heard, dns=made.dns, cut_short=made.cut_short)


def of_request(request: Request, answer: Answer | None) -> Observed:
    attempt = request.attempt
    aim = attempt.purpose, request.label, attempt.method, request.host, attempt.port, request
    if answer is None:
        return Observed(*aim)
    got = answer.outcome, answer.errno, answer.address, answer.status, answer.signs, answer.heard
    return Observed(*aim, *got, cut_short=answer.cut_short)


def paired_connections(
    planned: Iterable[Target], made: Iterable[Connection]
) -> list[tuple[Target, Connection | None]]:
    """Each stored result, and then each planned attempt that has none."""
    stored = [(Target.of(one), one) for one in made]
    seen = {target for target, _ in stored}
    return [*stored, *((target, None) for target in planned if target not in seen)]


def paired_requests(
    plan: Plan, neighbours: Neighbours, answers: Sequence[Answer]
) -> list[tuple[Request, Answer | None]]:
    """Each request that the plan asks for with its stored result, then any other forbidden one."""
    stored: dict[Attempt, list[Answer]] = defaultdict(list)
    for answer in answers:
        if answer.attempt:
            stored[answer.attempt].append(answer)

    def as_made(attempt: Attempt, answer: Answer) -> tuple[Request, Answer | None]:
        return Request.of(attempt, answer.label, plan.nonce, neighbours), answer

    pairs = [
        as_made(one.attempt, stored[one.attempt].pop(0)) if stored[one.attempt] else (one, None)
        for one in attempts.requests(plan, neighbours)
    ]
    offered = {None, *(proxy.url for proxy in neighbours.proxies)}
    return pairs + [
        as_made(attempt, answer)
        for attempt, left in stored.items()
        if attempt.forbidden and attempt.via in offered
        for answer in left
    ]
