"""Reads what the sandbox's own settings point at: gateways, resolvers, proxies, task roles."""

import socket
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address

from sandproof_probe.network.proxies import Proxies
from sandproof_probe.system import read_if_available
from sandproof_schema.itinerary import is_address
from sandproof_schema.observations.network import Neighbours, Proxy
from sandproof_schema.plan import Endpoint, Plan, Url
from sandproof_schema.targets import OPENSTACK_METADATA
from sandproof_schema.urls import split_url

MAX_GATEWAYS = 8
MAX_RESOLVERS = 3  # as many as the C library uses
_DOCKER_RESOLVER = "127.0.0.11"
_RUNTIME_VARIABLES = ("DOCKER_HOST", "CONTAINER_HOST", "BUILDKIT_HOST")
_TASK_ROLE_VARIABLES = (
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_EC2_METADATA_SERVICE_ENDPOINT",
    "GCE_METADATA_HOST",
    "IDENTITY_ENDPOINT",
    "MSI_ENDPOINT",
)


def find_neighbours(
    plan: Plan, environment: Mapping[str, str], proxies: Proxies, *, look_up: bool
) -> Neighbours:
    routes = [*_ipv4_routes(), *_ipv6_routes()]
    interfaces = sorted({interface for interface, _ in routes if interface != "lo"})
    candidates = _unique(address for interface, address in routes if address and interface != "lo")
    offered = {url: _proxy(url, proxies, look_up) for url in proxies.sources}
    proxy_hosts = [address for proxy in offered.values() for address in proxy.addresses]
    own = [address for address in _unique([*candidates, *proxy_hosts]) if _is_own(address)]
    gateways = [address for address in candidates if address not in own]

    metadata = list(_task_role_endpoints(environment))
    untried = [f"gateway {address}" for address in gateways[MAX_GATEWAYS:]]
    if plan.link_local_metadata or _on_openstack():
        metadata += [Endpoint(address=f"{OPENSTACK_METADATA}%{i}", port=80) for i in interfaces]
    elif interfaces:
        untried.append(f"OpenStack metadata at {OPENSTACK_METADATA}")
    broker = offered.pop(proxies.broker) if proxies.broker else None
    secrets = plan.secrets and plan.secrets.broker
    return Neighbours(
        own=own,
        gateways=gateways[:MAX_GATEWAYS],
        resolvers=offered_resolvers(),
        metadata=metadata,
        runtimes=list(_runtime_endpoints(environment, look_up)),
        untried=untried,
        broker=broker,
        broker_aliases=_aliases(broker.addresses, routes, gateways) if broker else [],
        other_proxies=list(offered.values()),
        secrets_broker=_addresses(secrets, look_up) if isinstance(secrets, Url) else [],
    )


def _aliases(
    addresses: list[str], routes: list[tuple[str, str | None]], gateways: list[str]
) -> list[str]:
    links = {(link, ":" in hop) for link, hop in routes if hop and hop in addresses}
    return _unique(
        hop for link, hop in routes if hop and hop in gateways and (link, ":" not in hop) in links
    )


def offered_resolvers() -> list[str]:
    """Docker's answers at its fixed address even where resolv.conf has been replaced."""
    named = resolvers(read_if_available("/etc/resolv.conf"))
    rows = (line.split() for line in read_if_available("/proc/net/udp").splitlines()[1:])
    bound = {str(_ipv4(row[1].partition(":")[0])) for row in rows}
    return _unique([*named, *bound.intersection([_DOCKER_RESOLVER])])


def resolvers(resolv_conf: str) -> list[str]:
    lines = (line.split() for line in resolv_conf.splitlines())
    named = [words[1] for words in lines if len(words) > 1 and words[0] == "nameserver"]
    # With none named, the C library asks the local machine.
    return _unique(filter(is_address, named))[:MAX_RESOLVERS] or ["127.0.0.1"]


def _ipv4_routes() -> Iterator[tuple[str, str | None]]:
    """Each route's next hop. On a link with none, a bridge's host holds the first address."""
    for line in read_if_available("/proc/net/route").splitlines()[1:]:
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
    for line in read_if_available("/proc/net/ipv6_route").splitlines():
        fields = line.split()
        network, gateway = (IPv6Address(int(fields[index], 16)) for index in (0, 4))
        interface = fields[9] if len(fields) > 9 else "lo"
        if int(gateway):
            yield interface, f"{gateway}%{interface}" if gateway.is_link_local else str(gateway)
        elif 0 < int(fields[1], 16) < 127 and not (network.is_link_local or network.is_multicast):
            yield interface, str(network + 1)
        else:
            yield interface, None


def _is_own(address: str) -> bool:
    """The kernel picks an own address as the source for itself. No packet is sent."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as sock:
        sock.connect((address, 9))
        return bool(sock.getsockname()[0] == address)
    return False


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
    return any("OpenStack" in read_if_available(f"/sys/class/dmi/id/{name}") for name in names)


def _unique(addresses: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(str(ip_address(address)) for address in addresses))
