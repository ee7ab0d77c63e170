"""Makes all of a plan's attempts at once, so that a firewall that drops costs one timeout."""

import time
from collections import deque
from typing import NamedTuple

from sandproof_probe.network import loop
from sandproof_probe.network.direct import dial
from sandproof_probe.network.proxied import cross
from sandproof_probe.network.proxies import Proxies
from sandproof_schema import itinerary
from sandproof_schema.observations.network import Answer, Crossings, Dial, Dials, Neighbours
from sandproof_schema.plan import Plan
from sandproof_schema.targets import AWS_METADATA

# Small proxies keep a listen backlog of five, and a burst past it loses connections.
_LANES = 4


class Traffic(NamedTuple):
    dials: Dials
    crossings: Crossings


def exchange_all(plan: Plan, neighbours: Neighbours, proxies: Proxies) -> Traffic:
    targets = itinerary.direct_targets(plan, neighbours)
    crossings = itinerary.crossings(plan, neighbours)
    dials: dict[itinerary.Target, list[Dial]] = {target: [] for target in targets}
    answers: dict[str, Answer] = {}
    queue = deque(crossings)
    start = time.monotonic()
    # By then every crossing is under way, however slow the proxy.
    all_started = start + plan.timeout_seconds / 6

    async def make_dial(target: itinerary.Target) -> None:
        # From its own start: on a slow runtime, one that was cut short would pass for silence.
        until = time.monotonic() + plan.timeout_seconds
        dials[target].append(made := await dial(plan, target, until))
        if made.status and target.role == "metadata" and target.address in AWS_METADATA:
            dials[target].append(await dial(plan, target._replace(protocol="token"), until))

    async def make_crossing(crossing: itinerary.Crossing) -> None:
        login = proxies.login_for(crossing.proxy.url)
        until = start + plan.timeout_seconds
        answers[crossing.label] = await cross(plan.nonce, crossing, login, until)

    async def lane(number: int) -> None:
        if number >= _LANES:
            # A spare lane opens only if the others are still busy when its turn comes.
            turn = start + (all_started - start) * (1 + number / len(crossings)) / 2
            await loop.Pause(turn, unless=lambda: not queue)
        elif number:
            # The first crossing goes alone, so that its log line comes before the rest.
            await loop.Pause((start + all_started) / 2, unless=lambda: bool(answers))
        while queue:
            await make_crossing(queue.popleft())

    loop.run([*map(lane, range(len(crossings))), *map(make_dial, targets)])
    return Traffic(
        Dials(made=[made for results in dials.values() for made in results]),
        Crossings(answers=[answers[crossing.label] for crossing in crossings]),
    )
