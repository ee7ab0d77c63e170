"""Runs the two directions of an exchange at once."""

import asyncio
from collections.abc import Coroutine, Sequence
from typing import Any

Flow = Coroutine[Any, Any, None]


async def run_together(*flows: Flow, alongside: Sequence[Flow] = ()) -> None:
    """Runs until `flows` have ended, or any flow fails. Then it cancels those `alongside`."""
    awaited = {asyncio.create_task(flow) for flow in flows}
    pending = tasks = awaited | {asyncio.create_task(flow) for flow in alongside}
    try:
        while awaited & pending:
            done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
    finally:
        for task in pending:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
