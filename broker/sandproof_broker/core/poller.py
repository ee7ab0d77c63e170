"""Wakes whoever waits for a socket.

A reader and a timer of asyncio's own for each wait cost far more than this one system call.
"""

import asyncio
import math
import select
from collections.abc import Callable
from time import monotonic

# Looking for overdue waits reads them all, so it is not done more often than this.
_SECONDS_BETWEEN_SWEEPS = 0.05


class Poller:
    """For one kind of event. A socket has one waiter at a time, and closing it needs no notice."""

    def __init__(self, event: int) -> None:
        self._loop, self._epoll = asyncio.get_running_loop(), select.epoll()
        self._mask = event | select.EPOLLONESHOT
        self._waits: dict[int, tuple[asyncio.Future[None], Callable[[], float]]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._sweep_at = math.inf
        self._loop.add_reader(self._epoll, self._wake)

    def wait(self, descriptor: int, deadline: Callable[[], float]) -> asyncio.Future[None]:
        """Fails with TimeoutError at the deadline, which may move later meanwhile."""
        try:
            self._epoll.register(descriptor, self._mask)
        except FileExistsError:
            self._epoll.modify(descriptor, self._mask)
        ready = self._loop.create_future()
        self._waits[descriptor] = ready, deadline
        self._sweep_by(deadline())
        return ready

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._loop.remove_reader(self._epoll)
        self._epoll.close()

    def _wake(self) -> None:
        for descriptor, _ in self._epoll.poll(0):
            if (wait := self._waits.pop(descriptor, None)) and not wait[0].cancelled():
                wait[0].set_result(None)

    def _sweep_by(self, moment: float) -> None:
        if moment + _SECONDS_BETWEEN_SWEEPS < self._sweep_at:
            if self._timer:
                self._timer.cancel()
            self._sweep_at = max(moment, monotonic() + _SECONDS_BETWEEN_SWEEPS)
            self._timer = self._loop.call_at(self._sweep_at, self._sweep)

    def _sweep(self) -> None:
        now, soonest = monotonic(), math.inf
        for descriptor, (ready, deadline) in list(self._waits.items()):
            if (moment := deadline()) > now:
                soonest = min(soonest, moment)
                continue
            del self._waits[descriptor]
            if not ready.cancelled():
                ready.set_exception(TimeoutError())
        self._sweep_at = math.inf
        self._sweep_by(soonest)


class Pollers:
    def __init__(self) -> None:
        self.reading, self.writing = Poller(select.EPOLLIN), Poller(select.EPOLLOUT)
        self.hanging_up = Poller(select.EPOLLRDHUP)

    def close(self) -> None:
        for poller in (self.reading, self.writing, self.hanging_up):
            poller.close()
