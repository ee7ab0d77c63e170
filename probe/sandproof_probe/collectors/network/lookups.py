"""Finds the address that a direct request goes to."""

import socket
import time
from collections.abc import Iterable
from contextlib import suppress

from sandproof_probe.collectors.network import dns, loop
from sandproof_probe.system.files import settings_in
from sandproof_schema.attempts import Request
from sandproof_schema.documents.plan import Plan
from sandproof_schema.support.urls import is_address, same_host

_LONGEST_WAIT = 1.0


def hosts_file() -> dict[str, list[str]]:
    """Each name in /etc/hosts, with its addresses."""
    addresses: dict[str, list[str]] = {}
    for line in settings_in("/etc/hosts").splitlines():
        address, *names = line.partition("#")[0].split() or [""]
        for name in names if is_address(address) else ():
            addresses.setdefault(same_host(name), []).append(address)
    return addresses


class AddressBook:
    """Asks the sandbox first, since a filter may open an address only as it is looked up."""

    def __init__(self, plan: Plan, resolvers: list[str], requests: Iterable[Request]) -> None:
        self._plan, self._inside = plan, hosts_file()
        self._allowed = {url.host for url in plan.allowed}
        direct = [one for one in requests if one.proxy is None and "*" not in one.attempt.host]
        names = {one.logged_host for one in direct if not is_address(one.host)}
        for name in names & self._allowed:
            with suppress(OSError):  # as a client would, with the search list
                found = socket.getaddrinfo(name.encode(), None, type=socket.SOCK_STREAM)
                self._inside[name] = [str(entry[4][0]) for entry in found]
        until = time.monotonic() + min(plan.timeout_seconds / 6, _LONGEST_WAIT)
        loop.run(
            self._ask(resolver, name, ipv6, until)
            for name in sorted(names - self._inside.keys())
            for resolver in resolvers[:1]
            for ipv6 in (False, True)
        )

    async def _ask(self, resolver: str, name: str, ipv6: bool, until: float) -> None:
        with suppress(OSError, loop.Expired), loop.open_socket(resolver, socket.SOCK_DGRAM) as sock:
            loop.start_connecting(sock, resolver, 53)
            sock.send(dns.query(name, ipv6=ipv6))
            found = dns.addresses_in(await loop.receive(sock, 4096, until))
            self._inside.setdefault(name, []).extend(found)

    def addresses_for(self, request: Request) -> list[str]:
        """In the order to try them. None for a name that has only the other IP version."""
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
