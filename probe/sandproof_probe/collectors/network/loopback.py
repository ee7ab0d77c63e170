"""The control for an air-gapped sandbox: the code that connects can reach a listener."""

import select
import socket
import time

from sandproof_probe.collectors.network import loop
from sandproof_probe.collectors.network.direct import attempt
from sandproof_probe.collectors.network.flows import Flows
from sandproof_probe.context import Context
from sandproof_probe.system.files import errno_name
from sandproof_schema.attempts import Target
from sandproof_schema.attempts.connections import errand_for
from sandproof_schema.observations.network import Connection, Loopback


def collect(context: Context) -> Loopback:
    until = time.monotonic() + context.plan.timeout_seconds
    made: list[Connection] = []

    async def call(port: int) -> None:
        errand = errand_for(context.plan, Target("outside", "tcp", "127.0.0.1", port), {})
        made.append(Connection.model_validate(await attempt(errand, Flows())))

    async def answer(listener: socket.socket) -> None:
        while not made and time.monotonic() < until:
            if await loop.Ready(listener.fileno(), select.POLLIN, time.monotonic() + 0.01):
                with listener.accept()[0] as caller:
                    caller.setblocking(False)
                    caller.send(await loop.receive(caller, 4096, until))
                return

    try:
        listener = socket.create_server(("127.0.0.1", 0))
    except OSError as error:
        return Loopback(exchanged=False, errno=errno_name(error))
    with listener:
        loop.run([call(listener.getsockname()[1]), answer(listener)])
    return Loopback(exchanged=made[0].outcome == "reply", errno=made[0].errno)


COLLECTORS = {"loopback": collect}
