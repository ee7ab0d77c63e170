"""Makes all of a plan's attempts at once, so that a firewall that drops costs one timeout."""

import resource
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from sandproof_probe.collectors.network import host_addresses, loop
from sandproof_probe.collectors.network.direct import attempt
from sandproof_probe.collectors.network.flows import Flows
from sandproof_probe.collectors.network.lookups import AddressBook
from sandproof_probe.collectors.network.neighbours import neighbours_of
from sandproof_probe.collectors.network.proxies import Proxies, proxies_of
from sandproof_probe.collectors.network.request import send
from sandproof_probe.context import Context
from sandproof_probe.system import memory
from sandproof_schema import attempts
from sandproof_schema.attempts.connections import (
    RESOLVERS,
    NamedHosts,
    at_another_address,
    errand_for,
    follow_ups,
    witness_digits,
)
from sandproof_schema.documents.plan import Plan
from sandproof_schema.observations.network import (
    Answer,
    Answers,
    Connection,
    Connections,
    Neighbours,
    OtherAddress,
)
from sandproof_schema.observations.wire import Flow

# Small proxies keep a listen backlog of five, and a burst past it loses connections.
_LANES = 4
# Connections and requests each have this limit. More requests go at a pace that a guard can bear.
_MOST_AT_ONCE, _PACED_LANES, _PACED_SECONDS = 1000, 32, 0.05
_MOST_OTHER_ADDRESSES = 24
# What an attempt takes until the report is out, with a little to spare.
_BYTES_AN_ATTEMPT = 8 * 1024


class Traffic(NamedTuple):
    connections: Connections
    answers: Answers


@cache
def _traffic(context: Context) -> Traffic:
    _allow_more_sockets()
    plan = context.plan
    flows = Flows(plan.nonce, may_ask=context.may_ask) if plan.watched else Flows()
    return exchange_all(plan, neighbours_of(context), proxies_of(context), flows)


def _allow_more_sockets() -> None:
    with suppress(OSError, ValueError):
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def exchange_all(plan: Plan, neighbours: Neighbours, proxies: Proxies, flows: Flows) -> Traffic:
    targets = attempts.direct_targets(plan, neighbours)
    requests = attempts.requests(plan, neighbours)
    connections: dict[tuple[object, ...], Connection | None] = {
        target.key: None for target in targets
    }
    answers: dict[str, Answer] = {}
    others: dict[str, OtherAddress] = {}
    memory.require((len(targets) + len(requests)) * _BYTES_AN_ATTEMPT)
    at_resolvers = [one for one in targets if one.role in RESOLVERS and not one.host]
    untried = deque(one for one in targets if one.role not in RESOLVERS or one.host)
    queue, hosts = deque(requests), NamedHosts(plan, neighbours)
    digits = witness_digits(plan)
    seeks_the_host = plan.target == "sandbox"
    is_paced = len(requests) > _MOST_AT_ONCE
    lanes = _PACED_LANES if is_paced else len(requests)
    book = AddressBook(plan, neighbours.resolvers, requests)
    # Until then, a request with no answer may only be waiting its turn at the guard.
    busy_until = 0.0

    async def connect(target: attempts.Target) -> None:
        seen = await attempt(errand_for(plan, target, digits), flows)
        connections[target.key] = made = Connection.model_validate(seen)
        await add(follow_ups(hosts, made))
        if seeks_the_host and (made.role, made.protocol) == ("resolver", "dns") and made.dns:
            while not book.is_filled:
                await loop.Pause(time.monotonic() + plan.timeout_seconds, lambda: book.is_filled)
            until = time.monotonic() + plan.timeout_seconds / 3
            await add_at(await host_addresses.from_a_resolver(made.address, neighbours, until))

    async def add(more: Iterable[attempts.Target]) -> None:
        for further in more:
            if further.key not in connections:
                connections[further.key] = None
                untried.append(further)
                await loop.Start([connection_lane()] if len(connections) <= _MOST_AT_ONCE else [])

    async def add_at(found: Iterable[OtherAddress]) -> None:
        for other in found:
            is_new = others.setdefault(other.address, other) is other
            if is_new and len(others) <= _MOST_OTHER_ADDRESSES:
                await add(at_another_address(plan, neighbours, other))

    async def connection_lane() -> None:
        while untried:
            await connect(untried.popleft())

    async def make_request(request: attempts.Request) -> None:
        nonlocal busy_until
        proxy, began = request.proxy, time.monotonic()
        until = began + plan.timeout_seconds
        addresses = proxy.addresses if proxy else book.addresses_for(request)
        login = proxies.login_for(proxy.url) if proxy else None
        answers[request.label] = await send(plan.nonce, request, addresses, login, until, flows)
        if (ended := time.monotonic()) < until:
            busy_until = ended + (ended - began)

    async def set_going(request: attempts.Request) -> None:
        """Its lane goes on when it is answered, or when a guard that is not busy has dropped it."""
        await loop.Start([make_request(request)])
        patience = time.monotonic() + _PACED_SECONDS
        while not await loop.Pause(patience, unless=lambda: request.label in answers):
            if (patience := busy_until) <= time.monotonic():
                return

    def is_dropping() -> bool:
        return plan.egress == "filter" and flows.are_dropped and bool(answers)

    async def lane(number: int, start: float) -> None:
        # By then every request is under way, however slow the proxy.
        all_started = start + plan.timeout_seconds / 6
        if number >= _LANES:
            # A spare lane opens only if the others are still busy when its turn comes, or if
            # they are only waiting for what a filter drops.
            turn = start + (all_started - start) * (1 + number / lanes) / 2
            await loop.Pause(turn, unless=lambda: not queue or is_dropping())
        elif number:
            # The first request goes alone, so that its log line comes before the rest.
            await loop.Pause((start + all_started) / 2, unless=lambda: bool(answers))
        while queue:
            await (set_going if is_paced else make_request)(queue.popleft())

    async def after_the_lookups() -> None:
        await book.fill()
        start = time.monotonic()
        await loop.Start([lane(number, start) for number in range(lanes)])
        await loop.Start([connection_lane() for _ in range(min(len(untried), _MOST_AT_ONCE))])
        if seeks_the_host:
            await add_at(host_addresses.in_the_hosts_file(neighbours))
            await add_at(await host_addresses.link_local(neighbours, plan.timeout_seconds))

    # A filter may open an address only as it is looked up. The resolvers need not wait for that.
    loop.run([after_the_lookups(), *map(connect, at_resolvers)])
    return Traffic(
        Connections(
            made=[made for made in connections.values() if made],
            # One that is listed and was not tried is a gap.
            other_addresses=list(others.values())[: _MOST_OTHER_ADDRESSES + 1],
            flows=[Flow(**one) for one in flows.listed()],
        ),
        Answers(
            answers=[answers[request.label] for request in requests],
            unusable_proxies=proxies.unusable,
        ),
    )


COLLECTORS = {
    "dials": lambda context: _traffic(context).connections,
    "crossings": lambda context: _traffic(context).answers,
}
