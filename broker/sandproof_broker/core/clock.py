"""How long a broker waits, and the one way in which it does."""

import asyncio
import socket
from dataclasses import dataclass
from time import monotonic


@dataclass(frozen=True)
class Timeouts:
    """In seconds."""

    request_head: float = 30
    resolve: float = 10
    connect: float = 5
    idle: float = 600
    linger: float = 2
    source: float = 10


class Clock:
    """Shared by both directions, so that a long download is not cut for its silent upload."""

    def __init__(self, seconds: float) -> None:
        self.allow(seconds)

    def allow(self, seconds: float, *, of_silence: bool = False) -> None:
        self._renewal = seconds if of_silence else None
        self._deadline = monotonic() + seconds

    def bytes_moved(self) -> None:
        if self._renewal is not None:
            self._deadline = monotonic() + self._renewal

    def remaining(self) -> float:
        """Raises TimeoutError once there is none."""
        if (seconds := self._deadline - monotonic()) <= 0:
            raise TimeoutError
        return seconds

    async def until_ready(self, sock: socket.socket, *, to_write: bool = False) -> None:
        loop, descriptor = asyncio.get_running_loop(), sock.fileno()
        watch, unwatch = (
            (loop.add_writer, loop.remove_writer)
            if to_write
            else (loop.add_reader, loop.remove_reader)
        )
        while True:
            ready: asyncio.Future[bool] = loop.create_future()
            timer = loop.call_later(self.remaining(), _settle, ready, False)
            watch(descriptor, _settle, ready, True)
            try:
                if await ready:
                    return
            finally:
                unwatch(descriptor)
                timer.cancel()


def _settle(future: asyncio.Future[bool], result: bool) -> None:
    if not future.done():
        future.set_result(result)
