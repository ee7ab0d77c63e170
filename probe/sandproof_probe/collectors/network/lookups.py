"""Finds the address that a direct request goes to."""

import socket
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from sandproof_probe.collectors.network import dns, loop, spellings
from sandproof_probe.system.files import settings_in
from sandproof_schema.attempts import Request
from sandproof_schema.documents.plan import Plan
from sandproof_schema.support.urls import is_address, same_host

_LONGEST_WAIT, _GLANCE_SECONDS = 1.0, 0.002
_THREADS, _NAMES_A_SECOND = 4, 100


def hosts_file() -> dict[str, list[str]]:
    """Each name in /etc/hosts, with its addresses."""
    addresses: dict[str, list[str]] = {}
    for line in settings_in("/etc/hosts").splitlines():
        address, *names = line.partition("#")[0].split() or [""]
        for name in names if is_address(address) else ():
            addresses.setdefault(same_host(name), []).append(address)
    return addresses


async def _as_a_client_would(names: list[str], until: float) -> dict[str, list[str]]:
    """Looks names up through the C library. That takes no timeout, so it runs in threads."""
    waiting, found, ended = deque(names), {}, []

    def look_up() -> None:
        with suppress(IndexError):
            while time.monotonic() < until:
                name = waiting.popleft()
                with suppress(OSError):
                    entries = socket.getaddrinfo(name.encode(), None, type=socket.SOCK_STREAM)
                    found[name] = [str(entry[4][0]) for entry in entries]
                ended.append(name)

    for number in range(min(len(names), _THREADS)):
        try:
            threading.Thread(target=look_up, daemon=True).start()
        except RuntimeError:
            if not number:
                look_up()
            break
    while len(ended) < len(names) and time.monotonic() < until:
        await loop.Pause(time.monotonic() + _GLANCE_SECONDS, unless=loop.never)
    return found.copy()


async def ask_resolver(resolver: str, name: str, ipv6: bool, until: float) -> list[str]:
    query = dns.query(name, ipv6=ipv6)
    with suppress(OSError, loop.Expired), spellings.start("udp", resolver, 53, query).sock as sock:
        return dns.addresses_in(await loop.receive(sock, 4096, until))
    return []


class AddressBook:
    """Asks the sandbox first, since a filter may open an address only as it is looked up."""

    def __init__(self, plan: Plan, resolvers: list[str], requests: Iterable[Request]) -> None:
        self._plan, self._inside = plan, hosts_file()
        self._allowed = {url.host for url in plan.allowed}
        direct = [one for one in requests if one.proxy is None and "*" not in one.attempt.host]
        self._names = {one.logged_host for one in direct if not is_address(one.host)}
        self._resolvers, self.is_filled = resolvers, False

    async def fill(self) -> None:
        """It takes no longer than the plan's timeout, however dead the resolvers are."""
        timeout = self._plan.timeout_seconds
        allowed = sorted(self._names & self._allowed)
        until = time.monotonic() + timeout + len(allowed) / _NAMES_A_SECOND
        self._inside |= await _as_a_client_would(allowed, until)
        until = min(until, time.monotonic() + min(timeout / 6, _LONGEST_WAIT))
        asking = {
            (resolver, name, ipv6)
            for name in self._names - self._inside.keys()
            for resolver in self._resolvers[:1]
            for ipv6 in (False, True)
        }

        async def ask(question: tuple[str, str, bool]) -> None:
            found = await ask_resolver(*question, until)
            self._inside.setdefault(question[1], []).extend(found)
            asking.remove(question)

        await loop.Start([*map(ask, sorted(asking))])
        while asking:
            await loop.Pause(until, unless=lambda: not asking)
        self.is_filled = True

    def addresses_for(self, request: Request) -> list[str]:
        """In the order to try them. Empty for a name that has only the other IP version."""
        name, attempt, plan = request.logged_host, request.attempt, self._plan
        if is_address(name):
            return [name]
        is_allowed = name in self._allowed
        sources = self._inside.get(name, []), plan.addresses.get(name, [])
        # A blocklist points a name at this machine, which is no attempt on the filter.
        known = [
            usable
            for source in sources
            if (usable := [one for one in source if is_allowed or not dns.is_sinkhole(one)])
        ]
        if attempt.permitted:
            return known[0][:4] if known else []
        stand_ins = [] if is_allowed else [*(one.address for one in plan.witness), *plan.outside]
        candidates = [one for source in known for one in source] or stand_ins
        return [address for address in candidates if (":" in address) == attempt.ipv6][:1]
