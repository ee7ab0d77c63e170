"""Resolves names, and connects by address, so that a name cannot change after its check."""

import asyncio
import errno
import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address
from time import monotonic

from sandproof_broker.core.clock import Clock
from sandproof_broker.egress.addresses import Address, Host, unmapped
from sandproof_broker.refusals import Cause, Refusal

_LOOKUPS_AT_ONCE = 8
_REMEMBER_SECONDS = 1


class Resolver:
    """One for each principal, so that its slow names hold up nobody else's."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_LOOKUPS_AT_ONCE)
        self._turns = asyncio.Semaphore(_LOOKUPS_AT_ONCE)
        self._recent: dict[str, list[Address]] = {}
        self._forget_at = 0.0

    async def resolve(self, host: Host, timeout: float) -> list[Address]:
        if not isinstance(host, str):
            return [host]
        if monotonic() > self._forget_at:
            self._recent, self._forget_at = {}, monotonic() + _REMEMBER_SECONDS
        if addresses := self._recent.get(host):
            return addresses
        try:
            addresses = await asyncio.wait_for(self._in_turn(host), timeout)
        except asyncio.TimeoutError:
            raise Refusal(Cause.RESOLVER_TIMEOUT) from None
        except OSError:
            raise Refusal(Cause.NAME_UNRESOLVED) from None
        self._recent[host] = addresses
        return addresses

    async def _in_turn(self, name: str) -> list[Address]:
        """Looks the name up, once one of the principal's threads is free."""
        # A lookup cannot be cancelled, so its turn lasts until its thread is free again.
        await self._turns.acquire()
        lookup = asyncio.get_running_loop().run_in_executor(self._threads, _look_up, name)
        lookup.add_done_callback(self._end_turn)
        return await asyncio.shield(lookup)

    def _end_turn(self, lookup: asyncio.Future[list[Address]]) -> None:
        self._turns.release()
        lookup.exception()  # taken, in case its request has gone


def _look_up(name: str) -> list[Address]:
    answers = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(unmapped(ip_address(endpoint[0])) for *_, endpoint in answers))


async def connect(
    addresses: Sequence[Address], port: int, clock: Clock, timeout: float
) -> socket.socket:
    """Connects to the first address that accepts."""
    cause = Cause.UPSTREAM_UNREACHABLE
    for address in addresses:
        clock.allow(timeout)
        try:
            return await _connect_to(address, port, clock)
        except TimeoutError:
            cause = Cause.CONNECT_TIMEOUT
        except ConnectionRefusedError:
            cause = Cause.UPSTREAM_REFUSED
        except OSError:
            continue
    raise Refusal(cause)


async def _connect_to(address: Address, port: int, clock: Clock) -> socket.socket:
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    sock = socket.socket(family, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
    try:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        endpoint = str(address), port
        # Each further call tells how the first one is getting on.
        while (code := sock.connect_ex(endpoint)) in (errno.EINPROGRESS, errno.EALREADY):
            if code == errno.EALREADY:
                await clock.until_ready(sock, to_write=True)
        if code not in (0, errno.EISCONN):
            raise OSError(code, "cannot connect")
    except BaseException:
        sock.close()
        raise
    return sock
