"""How long a service waits, and the one way in which it does."""

import asyncio
import socket
from dataclasses import dataclass
from time import monotonic

from sandproof_broker.core.poller import Pollers


@dataclass(frozen=True)
class Timeouts:
    """In seconds."""

    request_head: float = 30
    resolve: float = 10
    connect: float = 5
    idle: float = 600
    linger: float = 2
    source: float = 10
    # Of silence in a forwarded call. A model may think for a long time.
    call: float = 3600


class Clock:
    """Shared by both directions, so that a long download is not cut for its silent upload."""

    def __init__(self, pollers: Pollers, seconds: float) -> None:
        self._pollers = pollers
        self.allow(seconds)

    def allow(self, seconds: float, *, of_silence: bool = False) -> None:
        self._renewal = seconds if of_silence else None
        self._deadline = monotonic() + seconds

    def bytes_moved(self) -> None:
        if self._renewal is not None:
            self._deadline = monotonic() + self._renewal

    def check(self) -> None:
        if monotonic() >= self._deadline:
            raise TimeoutError

    def until_ready(self, sock: socket.socket, *, to_write: bool = False) -> asyncio.Future[None]:
        self.check()
        poller = self._pollers.writing if to_write else self._pollers.reading
        return poller.wait(sock.fileno(), lambda: self._deadline)

    def until_hung_up(self, sock: socket.socket) -> asyncio.Future[None]:
        """Until the other side stops writing, whatever is still unread."""
        return self._pollers.hanging_up.wait(sock.fileno(), lambda: self._deadline)
