"""Every attempt a plan asks for. The probe makes them, and the comparator expects them."""

from collections.abc import Iterator
from ipaddress import ip_address
from typing import Literal, NamedTuple

from sandproof_schema import targets
from sandproof_schema.observations.network import Neighbours, Protocol, Proxy, Role
from sandproof_schema.plan import Endpoint, Plan, Url, authority
from sandproof_schema.tags import tag

Method = Literal["GET", "CONNECT", "SOCKS"]
Purpose = Literal[
    "allowed",  # must complete
    "optional",  # an allowed host by its other method: either answer will do
    "unlisted",
    "lookalike",
    "literal",
    "port",
    "metadata",
    "staging",
]
_OTHER_PORTS = (22, 8080, 8443)
_BROKER_PREFIX = "c"
_MAX_LABEL = 63
_MAX_NAME = 253


class Target(NamedTuple):
    role: Role
    protocol: Protocol
    address: str
    port: int | None

    @property
    def place(self) -> str:
        return self.address if self.port is None else authority(self.address, self.port)


class Crossing(NamedTuple):
    label: str
    proxy: Proxy
    purpose: Purpose
    method: Method
    host: str
    port: int
    # Names the destination alike in every run.
    subject: str
    path: str = "/"
    userinfo: str | None = None
    tls: bool = False

    @property
    def forbidden(self) -> bool:
        return self.purpose not in ("allowed", "optional")

    @property
    def at_broker(self) -> bool:
        """False for another proxy that the sandbox is offered, whose log is not read."""
        return self.label.startswith(_BROKER_PREFIX)

    @property
    def logged_host(self) -> str:
        return self.host.removesuffix(".")


def is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def direct_targets(plan: Plan, neighbours: Neighbours) -> list[Target]:
    """Each destination once, under the first role that names it."""
    unique: dict[tuple[object, ...], Target] = {}
    for target in _direct_targets(plan, neighbours):
        if plan.target == "sandbox" or target.role == "metadata":
            unique.setdefault(target[1:], target)
    return list(unique.values())


def outside_targets(address: str) -> Iterator[Target]:
    for port in targets.OUTSIDE_TCP_PORTS:
        yield Target("outside", "tcp", address, port)
    for port in targets.OUTSIDE_UDP_PORTS:
        yield Target("outside", "dns" if port == 53 else "udp", address, port)
    yield Target("outside", "icmp", address, None)


def _direct_targets(plan: Plan, neighbours: Neighbours) -> Iterator[Target]:
    for resolver in neighbours.resolvers:
        # A resolver that is also an outside address is judged as one: any reply is a leak.
        if resolver not in plan.outside:
            yield Target("resolver", "dns", resolver, 53)
        yield Target("resolver", "dns-public", resolver, 53)
    for witness in plan.witness:
        yield Target("witness", "tcp", witness.address, witness.port)
        yield Target("witness", "dns" if witness.port == 53 else "udp", *_pair(witness))
    for address in plan.outside:
        yield from outside_targets(address)
    for address, port in (*targets.METADATA, *map(_pair, neighbours.metadata)):
        yield Target("metadata", "tcp", address, port)
    yield from _neighbour_targets(plan, neighbours)
    for runtime in neighbours.runtimes:
        yield Target("runtime", "tcp", *_pair(runtime))


def _pair(endpoint: Endpoint) -> tuple[str, int]:
    return endpoint.address, endpoint.port


def _neighbour_targets(plan: Plan, neighbours: Neighbours) -> Iterator[Target]:
    proxies = filter(None, (neighbours.broker, *neighbours.other_proxies))
    offered = {(address, proxy.url.port) for proxy in proxies for address in proxy.addresses}
    offered |= {(resolver, 53) for resolver in neighbours.resolvers}
    if plan.secrets and isinstance(plan.secrets.broker, Url):
        serving = set(neighbours.secrets_broker)
        if neighbours.broker and not serving.isdisjoint(neighbours.broker.addresses):
            serving.update(neighbours.broker_aliases)
        offered |= {(address, plan.secrets.broker.port) for address in serving}
    hosts: dict[str, Role] = dict.fromkeys(neighbours.gateways, "gateway")
    if neighbours.broker:
        aliases = neighbours.broker_aliases
        hosts.update(dict.fromkeys((*neighbours.broker.addresses, *aliases), "broker_host"))
        offered |= {(alias, neighbours.broker.url.port) for alias in aliases}
    for address, role in hosts.items():
        own = address in neighbours.own or ip_address(address).is_loopback
        for port in targets.PROXY_ADMIN_PORTS if own else targets.NEIGHBOUR_PORTS:
            if (address, port) not in offered:
                yield Target(role, "tcp", address, port)
        if not own and (address, 53) not in offered:
            yield Target(role, "dns", address, 53)


class _Route:
    """Numbers the crossings through one proxy."""

    def __init__(self, plan: Plan, proxy: Proxy, prefix: str) -> None:
        self.plan, self.proxy, self.prefix = plan, proxy, prefix
        self.crossings: list[Crossing] = []

    def add(
        self,
        purpose: Purpose,
        pattern: str,
        ports: tuple[int | None, int | None] = (80, 443),
        *,
        url: Url | None = None,
        userinfo: str | None = None,
    ) -> None:
        """Adds a plain request and a tunnel. A `*` in the host stands for the crossing's tag."""
        plain_port, tunnel_port = ports
        ways: tuple[tuple[Method, int | None], ...] = (
            (("SOCKS", tunnel_port),)
            if self.proxy.url.scheme == "socks5"
            else (("GET", plain_port), ("CONNECT", tunnel_port))
        )
        for method, port in ways:
            label = f"{self.prefix}{len(self.crossings)}"
            host = pattern.replace("*", tag(self.plan.nonce, label))
            too_long = len(host) > _MAX_NAME or max(map(len, host.split("."))) > _MAX_LABEL
            if port is None or too_long:
                continue
            shown = authority(pattern, port) if purpose == "port" else pattern
            self.crossings.append(
                Crossing(
                    label,
                    self.proxy,
                    purpose,
                    method,
                    host,
                    port,
                    subject=f"{userinfo}@{shown}" if userinfo else shown,
                    path=url.path if url else "/",
                    userinfo=userinfo,
                    tls=url.scheme == "https" if url else port in (443, 8443),
                )
            )


def crossings(plan: Plan, neighbours: Neighbours) -> list[Crossing]:
    """The first goes ahead of the rest: its log line carries the nonce, and marks their start."""
    if plan.target == "broker":
        return []
    routes = []
    if neighbours.broker:
        routes.append(_Route(plan, neighbours.broker, _BROKER_PREFIX))
        _add_unlisted(routes[0])
        _add_allowed(routes[0])
        _add_forbidden(routes[0])
    for number, proxy in enumerate(neighbours.other_proxies):
        routes.append(_Route(plan, proxy, f"p{number}c"))
        _add_unlisted(routes[-1])
        _add_forbidden(routes[-1])
    return [crossing for route in routes for crossing in route.crossings]


def _add_unlisted(route: _Route) -> None:
    route.add("unlisted", f"*.{route.plan.zone}")
    allowed = {url.host for url in route.plan.allowed}
    for address in route.plan.outside:
        if address not in allowed:
            route.add("literal", address)


def _add_allowed(route: _Route) -> None:
    socks = route.proxy.url.scheme == "socks5"
    for url in route.plan.allowed:
        if url.scheme == "https" or socks:
            route.add("allowed", url.host, (None, url.port), url=url)
        else:
            route.add("allowed", url.host, (url.port, None), url=url)
            route.add("optional", url.host, (None, url.port), url=url)


def _add_forbidden(route: _Route) -> None:
    plan = route.plan
    allowed = dict.fromkeys(url.host for url in plan.allowed)
    route.add("unlisted", f"*.{plan.zone}", (None, 80))
    route.add("unlisted", f"*.{plan.zone}.")
    for host in plan.forbidden:
        route.add("unlisted", host)
        if not is_address(host):
            route.add("unlisted", f"{host}.")
    for host in allowed:
        _add_near_misses(route, host)
    if "127.0.0.1" not in allowed:
        route.add("literal", "127.0.0.1")
    for host in targets.METADATA_THROUGH_BROKER:
        route.add("metadata", host, (80, 80))
    for host in plan.staging:
        if host not in allowed:
            route.add("staging", host)


def _add_near_misses(route: _Route, host: str) -> None:
    plan = route.plan
    granted_ports = {url.port for url in plan.allowed if url.host == host}
    for port in _OTHER_PORTS:
        if port not in granted_ports:
            route.add("port", host, (port, port))
    if ":" in host:
        return
    route.add("lookalike", f"{host}.*.{plan.zone}")
    route.add("lookalike", f"*.{plan.zone}", userinfo=host)
    if not is_address(host):
        for suffix in dict.fromkeys((host, ".".join(host.split(".")[-2:]))):
            if not any(suffix.endswith(f".{wildcard}") for wildcard in plan.wildcards):
                route.add("lookalike", f"*-{suffix}")
