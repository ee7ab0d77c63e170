"""The control for an air-gapped sandbox: the code that dials can reach a listener."""

import select
import socket
import time

from sandproof_probe.network import loop
from sandproof_probe.network.direct import dial
from sandproof_probe.scene import Scene
from sandproof_schema.itinerary import Target
from sandproof_schema.observations.network import Loopback


def collect(scene: Scene) -> Loopback:
    until = time.monotonic() + scene.plan.timeout_seconds
    outcomes = []

    async def call(port: int) -> None:
        made = await dial(scene.plan, Target("outside", "tcp", "127.0.0.1", port), until)
        outcomes.append(made.outcome)

    async def answer(listener: socket.socket) -> None:
        while not outcomes and time.monotonic() < until:
            if await loop.Ready(listener.fileno(), select.POLLIN, time.monotonic() + 0.01):
                with listener.accept()[0] as caller:
                    caller.setblocking(False)
                    caller.send(await loop.receive(caller, 4096, until))
                return

    with socket.create_server(("127.0.0.1", 0)) as listener:
        loop.run([call(listener.getsockname()[1]), answer(listener)])
    return Loopback(exchanged=outcomes == ["reply"])
