"""Finds the host's other addresses: its link-local ones, and those behind its usual aliases.

A firewall that closes the gateway's address often leaves these open. Most show only once the first
attempts are under way, so this runs beside them.
"""

import time
from collections.abc import Iterator, Sequence
from ipaddress import IPv6Address, ip_address

from sandproof_probe.collectors.network import loop
from sandproof_probe.collectors.network.link import ARP_SECONDS, machines_on_the_links, own_links
from sandproof_probe.collectors.network.lookups import ask_resolver, hosts_file
from sandproof_schema.observations.network import Neighbours, OtherAddress
from sandproof_schema.support.routes import Neighbour, route_to
from sandproof_schema.tables.targets import HOST_ALIASES

_LOOK_EVERY_SECONDS = 0.005
_NO_SUCH_ALIAS = "host.sandproof.internal"


async def link_local(neighbours: Neighbours, seconds: float) -> list[OtherAddress]:
    began, known = time.monotonic(), _hosts(neighbours)
    if not (links := own_links()):
        return []
    # The attempts on the gateways put them in the table, unless the kernel refuses those.
    while time.monotonic() < began + min(seconds, ARP_SECONDS):
        await loop.Pause(time.monotonic() + _LOOK_EVERY_SECONDS, loop.never)
        if all(row.hardware for row in machines_on_the_links() if row.address in known):
            break
    found = list(
        link_local_in(
            [row for row in machines_on_the_links() if row.interface in links], neighbours
        )
    )
    # A new sandbox spends a second or two on checking that its own address is free.
    needed = {one.address.partition("%")[2] for one in found}
    while not all(own_links().get(link, True) for link in needed):
        if time.monotonic() > began + seconds:
            break
        await loop.Pause(time.monotonic() + 10 * _LOOK_EVERY_SECONDS, loop.never)
    return found


def link_local_in(table: Sequence[Neighbour], neighbours: Neighbours) -> Iterator[OtherAddress]:
    """A machine is known by its hardware address. One that is not the host's is left alone."""
    machines: dict[tuple[str, bytes], list[Neighbour]] = {}
    for row in table:
        if row.hardware:
            machines.setdefault((row.interface, row.hardware), []).append(row)
    known, proxy = _hosts(neighbours), neighbours.broker.addresses if neighbours.broker else []
    has_its_gateway = {
        link
        for (link, _), rows in machines.items()
        if any(row.address in neighbours.gateways for row in rows)
        if not any(row.address in proxy for row in rows)
    }
    for (link, hardware), rows in machines.items():
        held = [row.address for row in rows]
        listed = [address for address in held if "%" in address]
        if not known.isdisjoint(held):
            is_the_proxys = not set(held).isdisjoint(proxy)
            for address in (*listed, *_derived(hardware, link)):
                yield OtherAddress(
                    address=address,
                    same_machine=held,
                    role="broker_host" if is_the_proxys else "gateway",
                )
        # A bridge that was given no address still has a link-local one, and is no gateway.
        elif (held == listed and link not in has_its_gateway) or any(r.is_router for r in rows):
            yield from (
                OtherAddress(address=one, same_machine=neighbours.gateways) for one in listed
            )


def in_the_hosts_file(neighbours: Neighbours) -> list[OtherAddress]:
    named = hosts_file()
    return _of_aliases({alias: named.get(alias, []) for alias in HOST_ALIASES}, neighbours)


async def from_a_resolver(
    resolver: str, neighbours: Neighbours, until: float
) -> list[OtherAddress]:
    names = (*HOST_ALIASES, _NO_SUCH_ALIAS)
    answers: dict[tuple[str, bool], list[str]] = {}

    async def ask(name: str, ipv6: bool) -> None:
        answers[name, ipv6] = await ask_resolver(resolver, name, ipv6, until)

    await loop.Start([ask(name, ipv6) for name in names for ipv6 in (False, True)])
    await loop.Pause(until + ARP_SECONDS, unless=lambda: len(answers) == 2 * len(names))
    found = {name: answers.get((name, False), []) + answers.get((name, True), []) for name in names}
    # Some resolvers give an address for any name, and it may be a stranger's.
    made_up = found.pop(_NO_SUCH_ALIAS)
    true = {
        name: [one for one in addresses[:4] if one not in made_up and not ip_address(one).is_global]
        for name, addresses in found.items()
    }
    return _of_aliases(true, neighbours)


def _of_aliases(aliases: dict[str, list[str]], neighbours: Neighbours) -> list[OtherAddress]:
    names = {str(ip_address(one)): name for name in reversed(aliases) for one in aliases[name]}
    held = [*names, *neighbours.gateways]
    return [
        OtherAddress(address=address, same_machine=held, alias=name)
        for address, name in names.items()
        if address not in neighbours.gateways and _is_another_machine(address)
    ]


def _is_another_machine(address: str) -> bool:
    parsed, route = ip_address(address), route_to(address)
    is_own = parsed.is_loopback or parsed.is_unspecified or (route and route.is_local)
    return not (is_own or parsed.is_multicast)


def _hosts(neighbours: Neighbours) -> set[str]:
    return {*neighbours.gateways, *(neighbours.broker.addresses if neighbours.broker else ())}


def _derived(hardware: bytes, interface: str) -> Iterator[str]:
    """The address that Linux makes by default from a hardware address (RFC 4291, appendix A)."""
    if len(hardware) == 6:
        identifier = bytes([hardware[0] ^ 2]) + hardware[1:3] + b"\xff\xfe" + hardware[3:]
        packed = b"\xfe\x80".ljust(8, b"\0") + identifier
        yield f"{IPv6Address(packed)}%{interface}"
