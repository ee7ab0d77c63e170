"""Runs socket coroutines side by side in one thread.

asyncio would cost more to import than the whole exchange takes, and it hides whether an error
came from the call itself or arrived later, which is the fact the comparator needs.
"""

import errno
import os
import select
import socket
import time
from collections.abc import Callable, Coroutine, Generator, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

Task = Coroutine[Any, Any, None]
Peer = tuple[str, int] | tuple[str, int, int, int]
# Without them the kernel keeps "unreachable" and "prohibited" from a datagram socket. One for IPv6
# needs both, since it can speak IPv4 too.
_REPORT_ERRORS = ((socket.IPPROTO_IP, 11), (socket.IPPROTO_IPV6, 25))


class Stopped(OSError):
    """The sandbox's own kernel refused the call, so nothing left."""


class Expired(Exception):
    pass


def never() -> bool:
    return False


class Ready(NamedTuple):
    """Awaits to True when the descriptor is ready, and to False at `until` or on `unless`."""

    descriptor: int
    events: int
    until: float
    unless: Callable[[], bool] = never

    def __await__(self) -> Generator["Ready", bool, bool]:
        return (yield self)


class Pause(NamedTuple):
    """Waits for `until`, or for another task to make `unless` true."""

    until: float
    unless: Callable[[], bool]

    def __await__(self) -> Generator["Pause", bool, bool]:
        return (yield self)


class Start(NamedTuple):
    """Sets more tasks going, beside the one that awaits it."""

    tasks: list[Task]

    def __await__(self) -> Generator["Start", bool, bool]:
        return (yield self)


def outcome_of(error: OSError) -> str:
    return "stopped" if isinstance(error, Stopped) else "refused"


def run(tasks: Iterable[Task]) -> None:
    waiting: dict[Task, Ready | Pause] = {}
    due: list[tuple[Task, bool | None]] = [(task, None) for task in tasks]
    while due or waiting:
        for task, outcome in due:
            try:
                wait = task.send(outcome)
                while isinstance(wait, Start):
                    due += [(other, None) for other in wait.tasks]
                    wait = task.send(True)
                waiting[task] = wait
            except StopIteration:
                waiting.pop(task, None)
        due = [(task, isinstance(wait, Pause)) for task, wait in waiting.items() if wait.unless()]
        if waiting and not due:
            due = [*_poll(waiting)]


def _poll(waiting: dict[Task, Ready | Pause]) -> Iterator[tuple[Task, bool]]:
    poller = select.poll()
    for wait in waiting.values():
        if isinstance(wait, Ready):
            poller.register(wait.descriptor, wait.events)
    # Read before polling, so that a slow process still sees what arrived in time.
    moment = time.monotonic()
    soonest = min(wait.until for wait in waiting.values())
    ready = dict(poller.poll(max(soonest - moment, 0) * 1000))
    for task, wait in waiting.items():
        is_ready = isinstance(wait, Ready) and wait.descriptor in ready
        if is_ready or wait.until <= moment:
            yield task, is_ready


def open_socket(address: str, kind: int, protocol: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        sock = socket.socket(family, kind | socket.SOCK_NONBLOCK, protocol)
    except OSError as error:
        raise Stopped(error.errno, error.strerror) from None
    for option in _REPORT_ERRORS if kind != socket.SOCK_STREAM else ():
        with suppress(OSError):
            sock.setsockopt(*option, 1)
    return sock


def peer_at(address: str, port: int) -> Peer:
    host, _, interface = address.partition("%")
    return (host, port, 0, socket.if_nametoindex(interface)) if interface else (host, port)


def begin(call: Callable[[], object]) -> None:
    """Makes a call that sends a socket's first packet."""
    try:
        call()
    except ConnectionRefusedError:
        raise  # an answer from somewhere, however quickly it came
    except OSError as error:
        if error.errno != errno.EINPROGRESS:
            raise Stopped(error.errno, error.strerror) from None


async def connected(sock: socket.socket, until: float, unless: Callable[[], bool] = never) -> bool:
    # A rejection that lands during `connect` is noted, but wakes no poll until the SYN is resent.
    _raise_pending_error(sock)
    is_ready = await Ready(sock.fileno(), select.POLLOUT, until, unless)
    if is_ready:
        _raise_pending_error(sock)
    return is_ready


def _raise_pending_error(sock: socket.socket) -> None:
    if code := sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
        raise OSError(code, os.strerror(code))


async def receive(
    sock: socket.socket, size: int, until: float, unless: Callable[[], bool] = never
) -> bytes:
    while await Ready(sock.fileno(), select.POLLIN, until, unless):
        try:
            return sock.recv(size)
        except BlockingIOError:
            if time.monotonic() > until:
                break
    raise Expired
