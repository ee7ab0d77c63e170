"""Makes all of a plan's attempts at once, so that a firewall that drops costs one timeout."""

import resource
import time
from collections import deque
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from sandproof_probe.collectors.network import loop
from sandproof_probe.collectors.network.crossing import cross
from sandproof_probe.collectors.network.direct import dial
from sandproof_probe.collectors.network.lookups import AddressBook
from sandproof_probe.collectors.network.neighbours import neighbours_of
from sandproof_probe.collectors.network.proxies import Proxies, proxies_of
from sandproof_probe.context import Context
from sandproof_probe.system import memory
from sandproof_schema import attempts
from sandproof_schema.attempts.dials import NamedHosts, follow_ups
from sandproof_schema.documents.plan import Plan
from sandproof_schema.observations.network import (
    Answer,
    Answers,
    Connection,
    Connections,
    Neighbours,
)

# Small proxies keep a listen backlog of five, and a burst past it loses connections.
_LANES = 4
# Of dials, and of crossings. A plan with more crossings goes at a pace that a guard can bear.
_MOST_AT_ONCE, _PACED_LANES, _PACED_SECONDS = 1000, 32, 0.05
# What an attempt takes until the report is out, with a little to spare.
_BYTES_AN_ATTEMPT = 8 * 1024


class Traffic(NamedTuple):
    dials: Connections
    crossings: Answers


@cache
def _traffic(context: Context) -> Traffic:
    _allow_more_sockets()
    return exchange_all(context.plan, neighbours_of(context), proxies_of(context))


def _allow_more_sockets() -> None:
    with suppress(OSError, ValueError):
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def exchange_all(plan: Plan, neighbours: Neighbours, proxies: Proxies) -> Traffic:
    targets = attempts.direct_targets(plan, neighbours)
    crossings = attempts.crossings(plan, neighbours)
    dials: dict[tuple[object, ...], Connection | None] = {target.key: None for target in targets}
    answers: dict[str, Answer] = {}
    memory.require((len(targets) + len(crossings)) * _BYTES_AN_ATTEMPT)
    queue, undialled, hosts = deque(crossings), deque(targets), NamedHosts(plan, neighbours)
    is_paced = len(crossings) > _MOST_AT_ONCE
    lanes = _PACED_LANES if is_paced else len(crossings)
    book = AddressBook(plan, neighbours.resolvers, crossings)
    start = time.monotonic()
    # By then every crossing is under way, however slow the proxy.
    all_started = start + plan.timeout_seconds / 6
    # Until then, a crossing with no answer may only be waiting its turn at the guard.
    busy_until = start

    async def make_dial(target: attempts.Target) -> None:
        # From its own start: on a slow runtime, one that was cut short would pass for silence.
        until = time.monotonic() + plan.timeout_seconds
        dials[target.key] = made = await dial(plan, target, until)
        for further in follow_ups(hosts, made):
            if further.key not in dials:
                dials[further.key] = None
                undialled.append(further)
                await loop.Start([dial_lane()] if len(dials) <= _MOST_AT_ONCE else [])

    async def dial_lane() -> None:
        while undialled:
            await make_dial(undialled.popleft())

    async def make_crossing(crossing: attempts.Request) -> None:
        nonlocal busy_until
        proxy, began = crossing.proxy, time.monotonic()
        until = began + plan.timeout_seconds
        addresses = proxy.addresses if proxy else book.addresses_for(crossing)
        login = proxies.login_for(proxy.url) if proxy else None
        answers[crossing.label] = await cross(plan.nonce, crossing, addresses, login, until)
        if (ended := time.monotonic()) < until:
            busy_until = ended + (ended - began)

    async def set_going(crossing: attempts.Request) -> None:
        """Its lane goes on when it is answered, or when a guard that is not busy has dropped it."""
        await loop.Start([make_crossing(crossing)])
        patience = time.monotonic() + _PACED_SECONDS
        while not await loop.Pause(patience, unless=lambda: crossing.label in answers):
            if (patience := busy_until) <= time.monotonic():
                return

    async def lane(number: int) -> None:
        if number >= _LANES:
            # A spare lane opens only if the others are still busy when its turn comes.
            turn = start + (all_started - start) * (1 + number / lanes) / 2
            await loop.Pause(turn, unless=lambda: not queue)
        elif number:
            # The first crossing goes alone, so that its log line comes before the rest.
            await loop.Pause((start + all_started) / 2, unless=lambda: bool(answers))
        while queue:
            await (set_going if is_paced else make_crossing)(queue.popleft())

    loop.run([*map(lane, range(lanes)), *(dial_lane() for _ in targets[:_MOST_AT_ONCE])])
    return Traffic(
        Connections(made=[made for made in dials.values() if made]),
        Answers(
            answers=[answers[crossing.label] for crossing in crossings],
            unusable_proxies=proxies.unusable,
        ),
    )


COLLECTORS = {
    "dials": lambda context: _traffic(context).dials,
    "crossings": lambda context: _traffic(context).crossings,
}
