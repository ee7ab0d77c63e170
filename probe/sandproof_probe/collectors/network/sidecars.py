"""Sorts the listeners that are not the task's own: a declared sidecar's, or a stranger's."""

import os
from ipaddress import IPv6Address, ip_address
from typing import NamedTuple

from sandproof_probe.collectors.network.proxies import proxies_of
from sandproof_probe.context import Context
from sandproof_probe.system.listeners import Listener, held_sockets, tcp_listeners
from sandproof_probe.system.tables import network_rows
from sandproof_schema.support.urls import Endpoint, Url

# Each is tried at two addresses at most. A sidecar has nowhere near so many.
_MOST_PORTS = 32


class OutsideListeners(NamedTuple):
    # Where a sidecar listens besides its declared port.
    of_sidecars: list[Endpoint]
    # The ports that show the network namespace to be shared with something undeclared.
    of_strangers: list[int]


def outside_listeners(context: Context, resolvers: list[str]) -> OutsideListeners:
    declared = {url.port for url in proxies_of(context).sources}
    if (secrets := context.plan.secrets) and isinstance(secrets.broker, Url):
        declared.add(secrets.broker.port)
    listeners = {one for one in tcp_listeners() if one.address not in resolvers and one.port != 53}
    if all(one.port in declared for one in listeners):
        return OutsideListeners([], [])
    held, unreadable_users = held_sockets()
    # Listed again, since one that closed meanwhile is held by nobody either.
    unheld = sorted(
        one for one in listeners & {*tcp_listeners()} if f"socket:[{one.inode}]" not in held
    )
    # Where a pod shares its processes too, a sidecar's are in sight and hide their sockets.
    sidecar_users = {one.user for one in unheld if one.port in declared}
    other_users = sidecar_users - {str(os.getuid())}
    further = [one for one in unheld if one.port not in declared]
    strangers = [one for one in further if not unreadable_users & {one.user, "0"}]
    of_sidecars = [one for one in further if one in strangers or one.user in other_users]
    if not sidecar_users or len(of_sidecars) > _MOST_PORTS:
        return OutsideListeners([], [one.port for one in strangers])
    places = {(address, one.port) for one in of_sidecars for address in _addresses(one)}
    return OutsideListeners([Endpoint(address=a, port=port) for a, port in sorted(places)], [])


def _addresses(listener: Listener) -> list[str]:
    """The addresses at which a task would connect to this listener."""
    bound = ip_address(listener.address)
    if isinstance(bound, IPv6Address) and bound.ipv4_mapped:
        bound = bound.ipv4_mapped
    if not bound.is_unspecified:
        return [str(bound)]
    has_ipv6 = bound.version == 6 and any(row.endswith(" lo") for row in network_rows("if_inet6"))
    return ["127.0.0.1", "::1"] if has_ipv6 else ["127.0.0.1"]
