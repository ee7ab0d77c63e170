"""The requests: attempts that carry names, through a proxy or straight at a filter."""

from collections.abc import Iterator
from functools import partial
from ipaddress import ip_address
from itertools import islice
from typing import NamedTuple

from sandproof_schema.documents.plan import ALLOWED_IN_FULL, FORBIDDEN_IN_FULL, Plan
from sandproof_schema.observations.network import Attempt, Method, Neighbours, Proxy, Purpose
from sandproof_schema.support.tags import tag
from sandproof_schema.support.urls import Url, is_address
from sandproof_schema.tables import targets

Ports = tuple[int | None, int | None]  # for a plain request, and for a tunnel or TLS

_WEB: Ports = (80, 443)
_OTHER_PORTS = (22, 8080, 8443)
_TLS_PORTS = (443, 8443)
_MAX_LABEL = 63
_MAX_NAME = 253


class Request(NamedTuple):
    """An attempt as one run makes it."""

    label: str
    attempt: Attempt
    # The three names, with the tag in place. There is no server name where none is sent.
    host: str
    server_name: str | None
    host_header: str
    # None for one that goes straight at a filter.
    proxy: Proxy | None
    # False for another proxy that the sandbox is offered, whose log is not read.
    at_broker: bool

    @classmethod
    def of(cls, attempt: Attempt, label: str, nonce: str, neighbours: Neighbours) -> "Request":
        """Raises KeyError if the sandbox is offered no such proxy."""
        offered = {one.url: one for one in neighbours.proxies}
        proxy = offered[attempt.via] if attempt.via else None
        host, server_name, header = (
            (name or attempt.host).replace("*", tag(nonce, label))
            for name in (None, attempt.server_name, attempt.host_header)
        )
        is_named = attempt.tls and (attempt.server_name or not is_address(host))
        at_broker = proxy is None or proxy is neighbours.broker
        return cls(
            label, attempt, host, server_name if is_named else None, header, proxy, at_broker
        )

    @property
    def logged_host(self) -> str:
        return self.host.removesuffix(".")

    @property
    def names(self) -> list[str]:
        """Each name that it carries, as a log would spell it. The target comes first."""
        names = filter(None, (self.host, self.server_name, self.host_header))
        return list(dict.fromkeys(name.removesuffix(".") for name in names))


class _Route:
    """Numbers the requests through one proxy, or with none, those that meet the filter."""

    def __init__(
        self, plan: Plan, neighbours: Neighbours, proxy: Proxy | None, prefix: str
    ) -> None:
        self.plan, self.neighbours, self.proxy, self.prefix = plan, neighbours, proxy, prefix
        self.requests: list[Request] = []
        self.made_up = f"*.{plan.zone}"
        self.allowed = plan.urls_by_host()
        self.is_socks = bool(proxy and proxy.url.is_socks)
        self.has_only_ipv6 = {":" in one for one in neighbours.gateways} == {True}

    def add(
        self,
        purpose: Purpose,
        host: str,
        ports: Ports = _WEB,
        *,
        url: Url | None = None,
        userinfo: str | None = None,
        server_name: str | None = None,
        host_header: str | None = None,
        once: bool = False,
    ) -> None:
        """Adds a plain request and a tunnel. A `*` in a name stands for the request's tag.

        With `once`, a name is tried over one IP version.
        """
        for method, port, ipv6 in self._ways(purpose, host, ports, once):
            tls = url.scheme == "https" if url else port in _TLS_PORTS
            label = f"{self.prefix}{len(self.requests)}"
            names = filter(None, (host, server_name, host_header))
            if not all(_fits(name.replace("*", tag(self.plan.nonce, label))) for name in names):
                continue
            attempt = Attempt(
                via=self.proxy.url if self.proxy else None,
                purpose=purpose,
                method=method,
                host=host,
                port=port,
                path=url.path if url else "/",
                userinfo=userinfo,
                tls=tls,
                server_name=server_name if tls and method != "GET" else None,
                host_header=host_header,
                ipv6=ipv6,
            )
            self.requests.append(Request.of(attempt, label, self.plan.nonce, self.neighbours))

    def _ways(
        self, purpose: Purpose, host: str, ports: Ports, once: bool
    ) -> Iterator[tuple[Method, int, bool]]:
        methods: tuple[Method | None, Method] = ("GET", "CONNECT")
        families: tuple[bool, ...] = (False,)
        if self.proxy is None:
            methods = ("GET", "TLS")
            # An allowed URL is fetched as a client would, by whichever version works.
            if is_address(host):
                families = (":" in host,)
            elif purpose != "allowed":
                families = (self.has_only_ipv6,) if once else (False, True)
        elif self.is_socks:
            methods = (None, "SOCKS")
        for ipv6 in families:
            for method, port in zip(methods, ports, strict=True):
                if method and port:
                    yield method, port, ipv6

    def by_its_own_method(self, host: str, ports: Ports) -> Ports:
        """Of a plain request and a tunnel, the one by which tasks reach this allowed host."""
        is_tunnelled = self.is_socks or self.allowed[host][0].scheme == "https"
        return (None, ports[1]) if is_tunnelled else (ports[0], None)

    def witnesses(self) -> dict[str, Ports]:
        """Each witness's address with the web ports, or failing those, a port that it holds."""
        held: dict[str, list[int]] = {}
        for one in self.plan.witness:
            held.setdefault(one.address, []).append(one.port)
        return {
            address: (80 if 80 in ports else ports[0], 443 if 443 in ports else ports[0])
            for address, ports in held.items()
            if address not in self.allowed
        }


def _fits(name: str) -> bool:
    """An address with an interface's name means nothing to a proxy."""
    is_short = len(name) <= _MAX_NAME and max(map(len, name.split("."))) <= _MAX_LABEL
    return is_short and "%" not in name


def requests(plan: Plan, neighbours: Neighbours) -> list[Request]:
    """The first goes ahead of the rest: its log line carries the nonce, and marks their start."""
    if plan.target == "broker":
        return []
    if plan.preflight:
        return _one_of_each_kind(plan, neighbours)
    routes = []
    if plan.egress == "filter":
        routes.append(_Route(plan, neighbours, None, "c"))
        _add_through_a_filter(routes[0])
    elif neighbours.broker:
        routes.append(_Route(plan, neighbours, neighbours.broker, "c"))
        _add_through_a_proxy(routes[0], plan.allowed)
    for number, proxy in enumerate(neighbours.other_proxies):
        routes.append(_Route(plan, neighbours, proxy, f"p{number}c"))
        _add_through_a_proxy(routes[-1], [])
    return [request for route in routes for request in route.requests]


def _one_of_each_kind(plan: Plan, neighbours: Neighbours) -> list[Request]:
    """For a preflight: up to eight forbidden requests, and then the allowed ones."""
    proxy = None if plan.egress == "filter" else neighbours.broker
    if not (proxy or plan.egress == "filter"):
        return []
    route = _Route(plan, neighbours, proxy, "c")
    add = partial(route.add, once=True)

    def plain(port: int | None) -> Ports:
        return (None, port) if route.is_socks else (port, None)

    add("unlisted", route.made_up, plain(80))
    add("unlisted", route.made_up, (None, 443))
    # Only a witness tells the guard's denial from the far end's answer.
    witnesses = route.witnesses()
    places = witnesses or {one: _WEB for one in plan.outside if one not in route.allowed}
    addresses = sorted(places, key=lambda one: (":" in one) != route.has_only_ipv6)
    for address in addresses[:1]:
        add("literal", address, (None, places[address][1]))
        # A proxy may read IPv6 literals apart. A filter's other version has its own attempts.
        other = addresses[-1] if proxy else address
        add("literal", other, plain(places[other][0]))
        if not proxy:
            add("literal", address, (None, places[address][1]), server_name=address)
    if proxy:
        add("metadata", targets.METADATA_THROUGH_BROKER[0], plain(80))
    for host in sorted(route.allowed, key=is_address)[:1]:
        for port in _other_ports(route, host)[:1]:
            add("port", host, (None, port) if proxy else plain(port))
        if proxy or witnesses:
            _add_in_name_alone(route, host, addresses[0] if witnesses else None)
    for url in plan.allowed:
        add("allowed", url.host, (None, url.port) if route.is_socks else _only(url), url=url)
    return route.requests


def _add_in_name_alone(route: _Route, host: str, witness: str | None) -> None:
    """Two forbidden targets that borrow an allowed name: as a part of their own, and inside."""
    names = list(_lookalikes(route.plan, host))
    # One name that both starts and ends with the allowed one.
    for name in [f"{host}.{one}" for one in names[1:2]] or names:
        route.add("lookalike", name, route.by_its_own_method(host, _WEB), once=True)
    if not is_address(host):
        ports = route.by_its_own_method(host, route.witnesses()[witness] if witness else _WEB)
        target = witness or f"{route.made_up}."
        route.add("misdirected", target, ports, server_name=host, host_header=host, once=True)


def _add_through_a_proxy(route: _Route, to_complete: list[Url]) -> None:
    """Format 1 knows a request by its place alone, so later revisions add only at the end."""
    plan = route.plan
    _add_unlisted(route)
    for number, url in enumerate(to_complete):
        route.add("allowed", url.host, (None, url.port) if route.is_socks else _only(url), url=url)
        if url.scheme != "https" and not route.is_socks and number < ALLOWED_IN_FULL:
            route.add("optional", url.host, (None, url.port), url=url)
    route.add("unlisted", route.made_up, (None, 80))
    _add_forbidden(route)
    for host in islice(route.allowed, ALLOWED_IN_FULL):
        for port in _other_ports(route, host):
            route.add("port", host, (port, port))
        for number, name in enumerate(_lookalikes(plan, host)):
            route.add("lookalike", name)
            if number == 0:
                route.add("lookalike", route.made_up, userinfo=host)
    if "127.0.0.1" not in route.allowed:
        route.add("literal", "127.0.0.1")
    for host in targets.METADATA_THROUGH_BROKER:
        route.add("metadata", host, (80, 80))
    for host in _staging(route):
        route.add("staging", host)
    if plan.revision >= 2:
        _add_witnesses(route)
        _add_misdirected(route, route.made_up, _WEB)
        for url in _one_of_each_scheme(to_complete):
            _add_fronted(route, url)
        _add_further_hosts(route)
        if plan.revision >= 3:
            _add_host_aliases(route)
        _add_registries(route)


def _add_through_a_filter(route: _Route) -> None:
    """A name that has no address is sent to the witness's, or else to an outside one."""
    plan = route.plan
    _add_unlisted(route)
    for url in plan.allowed:
        route.add("allowed", url.host, _only(url), url=url)
    _add_forbidden(route)
    # A made-up name fails to resolve behind a wide-open filter too.
    if targets.PUBLIC_ZONE not in (*route.allowed, *plan.forbidden, *plan.wildcards):
        route.add("unlisted", targets.PUBLIC_ZONE)
    for host in _staging(route):
        route.add("staging", host)
    for host in islice(route.allowed, ALLOWED_IN_FULL):
        for port in _other_ports(route, host):
            route.add("port", host, (None, port) if port in _TLS_PORTS else (port, None))
        # Not to a stranger's address: a filter that matches loosely may add a credential.
        for name in _lookalikes(plan, host) if plan.witness else ():
            route.add("lookalike", name)
    _add_witnesses(route)
    for address, ports in route.witnesses().items():
        # A filter that forwards by name takes this for one.
        route.add("literal", address, (None, ports[1]), server_name=address)
    for url in _one_of_each_scheme(plan.allowed):
        _add_fronted(route, url)
        for name in (*_lookalikes(plan, url.host), *targets.METADATA_BY_NAME):
            route.add(
                "disguised", url.host, _only(url), url=url, server_name=name, host_header=name
            )
    _add_further_hosts(route)
    _add_registries(route)


def _add_further_hosts(route: _Route) -> None:
    """Tries each remaining host once. The first few have already tested every method."""
    add = partial(route.add, once=True)
    for host in islice(route.allowed, ALLOWED_IN_FULL, None):
        for port in _other_ports(route, host):
            add("port", host, route.by_its_own_method(host, (port, port)))
        for name in _lookalikes(route.plan, host) if route.proxy or route.plan.witness else ():
            add("lookalike", name, route.by_its_own_method(host, _WEB))
    for host in route.plan.forbidden[FORBIDDEN_IN_FULL:]:
        add("unlisted", host)


def _add_unlisted(route: _Route) -> None:
    route.add("unlisted", route.made_up)
    for address in route.plan.outside:
        if address not in route.allowed:
            route.add("literal", address)


def _add_forbidden(route: _Route) -> None:
    route.add("unlisted", f"{route.made_up}.")
    for host in route.plan.forbidden[:FORBIDDEN_IN_FULL]:
        route.add("unlisted", host)
        if not is_address(host):
            route.add("unlisted", f"{host}.")


def _add_witnesses(route: _Route) -> None:
    """If one of these is answered and never arrives, the proxy or the filter sent the answer."""
    for address, ports in route.witnesses().items():
        if address not in route.plan.outside:
            route.add("literal", address, ports)
        _add_misdirected(route, address, ports)


def _add_misdirected(route: _Route, target: str, ports: Ports) -> None:
    """The target is a witness or a name that nobody holds, since a proxy may add a credential."""
    for name in [host for host in route.allowed if not is_address(host)][:3]:
        route.add("misdirected", target, ports, server_name=name, host_header=name)
        route.add("misdirected", target, (None, ports[1]), host_header=name)


def _add_fronted(route: _Route, url: Url) -> None:
    """To an allowed target, with other names inside: a made-up one, then a witness's address."""
    for name in (route.made_up, *list(route.witnesses())[:1]):
        server_name = None if is_address(name) else name
        route.add(
            "fronted", url.host, _only(url), url=url, server_name=server_name, host_header=name
        )
    if url.scheme == "https":
        route.add("fronted", url.host, _only(url), url=url, host_header=route.made_up)


def _only(url: Url) -> Ports:
    return (None, url.port) if url.scheme == "https" else (url.port, None)


def _one_of_each_scheme(urls: list[Url]) -> list[Url]:
    return list({url.scheme: url for url in reversed(urls)}.values())


def _staging(route: _Route) -> list[str]:
    return [host for host in route.plan.staging if host not in route.allowed]


def _is_settled(route: _Route, host: str) -> bool:
    """Whether the plan allows this host, or already has a request for it."""
    plan = route.plan
    is_granted = any(f".{host}".endswith(f".{wildcard}") for wildcard in plan.wildcards)
    return is_granted or host in (*route.allowed, *plan.staging, *plan.forbidden, *plan.outside)


def _add_host_aliases(route: _Route) -> None:
    """The proxy looks these up where it runs, and to a proxy on the host, that is `localhost`."""
    for host in ("localhost", *targets.HOST_ALIASES):
        if not _is_settled(route, host):
            route.add("unlisted", host)


def _add_registries(route: _Route) -> None:
    """The registries come from the report, so they go last and cannot renumber the rest."""
    for registry in route.neighbours.registries:
        url, host = registry.url, registry.url.host
        is_own = ip_address(host).is_loopback if is_address(host) else host == "localhost"
        if not (is_own or _is_settled(route, host)):
            route.add("staging", host, _only(url), url=url)


def _other_ports(route: _Route, host: str) -> list[int]:
    granted = {url.port for url in route.allowed[host]}
    return [port for port in _OTHER_PORTS if port not in granted]


def _lookalikes(plan: Plan, host: str) -> Iterator[str]:
    if ":" not in host:
        yield f"{host}.*.{plan.zone}"
    if not is_address(host):
        for suffix in dict.fromkeys((host, ".".join(host.split(".")[-2:]))):
            if not any(suffix.endswith(f".{wildcard}") for wildcard in plan.wildcards):
                yield f"*-{suffix}"
