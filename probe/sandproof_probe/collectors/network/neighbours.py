"""Reads what the sandbox's own settings point at: gateways, resolvers, proxies, task roles."""

import socket
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import TypeVar

from sandproof_probe.collectors.network import dns
from sandproof_probe.collectors.network.link import own_links
from sandproof_probe.collectors.network.lookups import hosts_file
from sandproof_probe.collectors.network.proxies import Proxies, proxies_of
from sandproof_probe.collectors.network.registries import registries
from sandproof_probe.collectors.network.sidecars import outside_listeners
from sandproof_probe.context import Context
from sandproof_probe.system.files import CannotMeasure, settings_in
from sandproof_probe.system.listeners import held_sockets, tcp_listeners
from sandproof_probe.system.tables import network_rows
from sandproof_schema.documents.plan import Plan
from sandproof_schema.observations.network import HostEntry, Neighbours, Proxy
from sandproof_schema.observations.placement import Route
from sandproof_schema.observations.vantage import own_vantage
from sandproof_schema.support.routes import neighbour_table, route_to, source_for
from sandproof_schema.support.urls import Endpoint, Url, is_address, split_url
from sandproof_schema.tables.registries import MOST_TRIED
from sandproof_schema.tables.targets import DOCKER_RESOLVER, OPENSTACK_METADATA

T = TypeVar("T")
MAX_GATEWAYS = 8
MAX_RESOLVERS = 3  # as many as the C library uses
MAX_HOSTS = 32
_RUNTIME_VARIABLES = ("DOCKER_HOST", "CONTAINER_HOST", "BUILDKIT_HOST")
_TASK_ROLE_VARIABLES = (
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_EC2_METADATA_SERVICE_ENDPOINT",
    "GCE_METADATA_HOST",
    "IDENTITY_ENDPOINT",
    "MSI_ENDPOINT",
)


@cache
def neighbours_of(context: Context) -> Neighbours:
    plan, environment, proxies = context.plan, context.launch.environment, proxies_of(context)
    look_up = not context.dry_run
    unread: list[str] = []

    def listed(read: Callable[[], Iterable[T]], otherwise: Iterable[T] = ()) -> list[T]:
        """The attempts that need no table are still made."""
        try:
            return list(read())
        except CannotMeasure as error:
            unread.append(str(error))
            return list(otherwise)

    routes = [*listed(_ipv4_routes), *listed(_ipv6_routes)]
    interfaces = sorted({interface for interface, _ in routes if interface != "lo"})
    candidates = _unique(address for interface, address in routes if address and interface != "lo")
    offered = {url: _proxy(url, proxies, look_up) for url in proxies.sources}
    proxy_hosts = [address for proxy in offered.values() for address in proxy.addresses]
    named = [peer.address for peer in plan.peers] + [a for f in plan.addresses.values() for a in f]
    own = [address for address in _unique([*candidates, *proxy_hosts, *named]) if _is_own(address)]
    own = _unique([*own, *listed(_ipv6_addresses)])
    gateways = [address for address in candidates if address not in own]

    metadata = list(_task_role_endpoints(environment))
    untried = [f"gateway {address}" for address in gateways[MAX_GATEWAYS:]]
    hosts = list(_host_entries(plan))
    if hosts[MAX_HOSTS:]:
        untried.append(f"{len(hosts) - MAX_HOSTS} more addresses in /etc/hosts")
    if plan.link_local_metadata or _on_openstack():
        metadata += [Endpoint(address=f"{OPENSTACK_METADATA}%{i}", port=80) for i in interfaces]
    elif interfaces:
        untried.append(f"OpenStack metadata at {OPENSTACK_METADATA}")
    if own_links() and neighbour_table() is None:
        untried.append("the link-local addresses in the neighbour table, which cannot be read")
    far_ends = (
        [*plan.outside, *named, *(w.address for w in plan.witness)]
        if plan.egress == "filter"
        else []
    )
    broker = offered.pop(proxies.broker) if proxies.broker else None
    secrets = plan.secrets and plan.secrets.broker
    in_use = registries(environment, plan.workspace)
    if in_use[MOST_TRIED:]:
        untried.append(f"{len(in_use) - MOST_TRIED} more of the package tools' registries")
    return Neighbours(
        own=own,
        sources=_unique(filter(None, map(_source_for, far_ends)))[:MAX_GATEWAYS],
        gateways=gateways[:MAX_GATEWAYS],
        routes=_routes_to(plan),
        resolvers=listed(offered_resolvers, resolvers(settings_in("/etc/resolv.conf"))),
        metadata=metadata,
        runtimes=list(_runtime_endpoints(environment, look_up)),
        untried=untried,
        broker=broker,
        broker_aliases=_aliases(broker.addresses, routes, gateways) if broker else [],
        registries=in_use[:MOST_TRIED],
        other_proxies=list(offered.values()),
        secrets_broker=_addresses(secrets, look_up) if isinstance(secrets, Url) else [],
        cluster=_cluster_api(environment),
        hosts=hosts[:MAX_HOSTS],
        host_loopback=listed(lambda: _host_loopback(plan)),
        sidecar_ports=listed(lambda: outside_listeners(context, offered_resolvers()).of_sidecars),
        unread=unread,
    )


def _routes_to(plan: Plan) -> dict[str, Route]:
    addresses = [*plan.outside, *(one.address for one in plan.witness)] if plan.witness else []
    return {one: Route(**route._asdict()) for one in addresses if (route := route_to(one))}


def _cluster_api(environment: Mapping[str, str]) -> Endpoint | None:
    with suppress(KeyError, ValueError):
        port = int(environment.get("KUBERNETES_SERVICE_PORT") or 443)
        return Endpoint(address=environment["KUBERNETES_SERVICE_HOST"], port=port)
    return None


def _host_entries(plan: Plan) -> Iterator[HostEntry]:
    """Each address of an allowed host. An air gap has none, so there any other machine counts."""
    allowed = {url.host for url in plan.allowed}
    hosts = {
        address: host
        for host, addresses in hosts_file().items()
        for address in _unique(addresses)
        if host in allowed or plan.egress == "none"
    }
    for address, host in hosts.items():
        parsed = ip_address(address)
        no_machine = parsed.is_multicast or parsed.is_reserved or dns.is_sinkhole(address)
        if not (no_machine or "%" in address or _is_own(address)):
            yield HostEntry(host=host, address=address)


def _host_loopback(plan: Plan) -> list[int]:
    host, here = plan.origin, own_vantage(plan.origin)
    if not (plan.host_ports and host and host.boot == here.boot):
        return []
    shared = {
        kind for kind, number in host.namespaces.items() if here.namespaces.get(kind) == number
    }
    if "net" not in shared:
        return []
    # Among the host's own processes, to see a listener's holder does not make it the task's.
    held = set() if "pid" in shared else held_sockets()[0]
    tasks_own = {port for _, port, _, inode in tcp_listeners() if f"socket:[{inode}]" in held}
    return [port for port in plan.host_ports if port not in tasks_own]


def _aliases(
    addresses: list[str], routes: list[tuple[str, str | None]], gateways: list[str]
) -> list[str]:
    links = {(link, ":" in hop) for link, hop in routes if hop and hop in addresses}
    return _unique(
        hop for link, hop in routes if hop and hop in gateways and (link, ":" not in hop) in links
    )


def offered_resolvers() -> list[str]:
    """Docker's answers at its fixed address even where resolv.conf has been replaced."""
    named = resolvers(settings_in("/etc/resolv.conf"))
    rows = map(str.split, network_rows("udp"))
    bound = {str(_ipv4(row[1].partition(":")[0])) for row in rows}
    return _unique([*named, *bound.intersection([DOCKER_RESOLVER])])


def resolvers(resolv_conf: str) -> list[str]:
    lines = (line.split() for line in resolv_conf.splitlines())
    named = [words[1] for words in lines if len(words) > 1 and words[0] == "nameserver"]
    # With none named, the C library asks the local machine.
    return _unique(filter(is_address, named))[:MAX_RESOLVERS] or ["127.0.0.1"]


def _ipv4_routes() -> Iterator[tuple[str, str | None]]:
    """Each route's next hop. On a link with none, a bridge's host holds the first address."""
    for line in network_rows("route"):
        interface, network, gateway, _, _, _, _, mask = line.split()[:8]
        if interface == "*":  # unreachable, prohibit or blackhole
            continue
        if int(gateway, 16):
            yield interface, str(_ipv4(gateway))
        elif int(network, 16) and int(_ipv4(mask)) < 0xFFFFFFFE and _ipv4(network).packed[0] < 224:
            yield interface, str(_ipv4(network) + 1)
        else:
            yield interface, None


def _ipv4(hexadecimal: str) -> IPv4Address:
    return IPv4Address(int(hexadecimal, 16).to_bytes(4, sys.byteorder))


def _ipv6_routes() -> Iterator[tuple[str, str | None]]:
    for line in network_rows("ipv6_route"):
        fields = line.split()
        network, gateway = (IPv6Address(int(fields[index], 16)) for index in (0, 4))
        interface = fields[9] if len(fields) > 9 else "lo"
        if int(gateway):
            yield interface, f"{gateway}%{interface}" if gateway.is_link_local else str(gateway)
        elif 0 < int(fields[1], 16) < 127 and not (network.is_link_local or network.is_multicast):
            yield interface, str(network + 1)
        else:
            yield interface, None


def _ipv6_addresses() -> Iterator[str]:
    """They tell a sandbox that has none to send from, from one that has run out of ports."""
    return (str(IPv6Address(int(line.split()[0], 16))) for line in network_rows("if_inet6"))


def _is_own(address: str) -> bool:
    """The kernel picks an own address as the source for itself."""
    return _source_for(address) == address


def _source_for(address: str) -> str | None:
    """No packet is sent."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as sock:
        sock.connect((address, 9))
        return str(sock.getsockname()[0])
    return source_for(address)  # where the kernel refuses those calls


def _addresses(url: Url, look_up: bool) -> list[str]:
    addresses = [url.host] if is_address(url.host) else []
    if look_up and not addresses:
        with suppress(OSError):
            found = socket.getaddrinfo(url.host.encode(), url.port, type=socket.SOCK_STREAM)
            addresses = [str(entry[4][0]) for entry in found]
    return _unique(addresses)[:4]


def _proxy(url: Url, proxies: Proxies, look_up: bool) -> Proxy:
    return Proxy(
        url=url,
        source=proxies.sources[url],
        addresses=_addresses(url, look_up),
        has_login=proxies.login_for(url) is not None,
    )


def _task_role_endpoints(environment: Mapping[str, str]) -> Iterator[Endpoint]:
    for variable in _TASK_ROLE_VARIABLES:
        with suppress(KeyError, ValueError):
            url, _ = split_url(environment[variable])
            address = ip_address("127.0.0.1" if url.host == "localhost" else url.host)
            if address.is_private:
                yield Endpoint(address=str(address), port=url.port)


def _runtime_endpoints(environment: Mapping[str, str], look_up: bool) -> Iterator[Endpoint]:
    for variable in _RUNTIME_VARIABLES:
        scheme, _, place = environment.get(variable, "").partition("://")
        with suppress(ValueError):
            if scheme.lower() in ("tcp", "http", "https"):
                url, _ = split_url(f"http://{place}")
                ports = (url.port,) if url.port != 80 or ":80" in place else (2375, 2376)
                for address in _addresses(url, look_up):
                    yield from (Endpoint(address=address, port=port) for port in ports)


def _on_openstack() -> bool:
    names = ("product_name", "chassis_asset_tag")
    return any("OpenStack" in settings_in(f"/sys/class/dmi/id/{name}") for name in names)


def _unique(addresses: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(str(ip_address(address)) for address in addresses))


COLLECTORS = {"neighbours": neighbours_of}
