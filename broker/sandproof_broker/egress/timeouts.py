"""How long the broker waits, and the clock that ends an exchange in which nothing moves."""

import asyncio
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Any

Flow = Coroutine[Any, Any, None]


@dataclass(frozen=True)
class Timeouts:
    """In seconds."""

    request_head: float = 30
    resolve: float = 10
    connect: float = 5
    idle: float = 600
    linger: float = 2


class IdleClock:
    """Shared by both directions, so that a long download is not cut for its silent upload."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.reset()

    def reset(self) -> None:
        self._deadline = monotonic() + self._seconds

    async def run(self, *flows: Flow, alongside: Sequence[Flow] = ()) -> None:
        """Runs until `flows` have ended, any flow fails, or time is up (asyncio.TimeoutError)."""
        self.reset()
        awaited = {asyncio.create_task(flow) for flow in flows}
        tasks = awaited | {asyncio.create_task(flow) for flow in alongside}
        pending = tasks
        try:
            while awaited & pending:
                remaining = self._deadline - monotonic()
                if remaining <= 0:
                    raise asyncio.TimeoutError
                done, pending = await asyncio.wait(
                    pending, timeout=remaining, return_when=asyncio.FIRST_COMPLETED
                )
                for task in done:
                    task.result()
        finally:
            for task in pending:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
