"""The connection attempts: to an address and a port, with no name."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from ipaddress import ip_address
from typing import NamedTuple, cast

from sandproof_schema.documents.plan import ALLOWED_IN_FULL, Plan
from sandproof_schema.observations.network import (
    Connection,
    Neighbours,
    OtherAddress,
    Protocol,
    Role,
)
from sandproof_schema.protocols.connections import Aim, Errand
from sandproof_schema.protocols.wire import RESOLVER_LABEL
from sandproof_schema.protocols.witness import EARLY_LABEL
from sandproof_schema.support.tags import tag
from sandproof_schema.support.urls import Endpoint, Url, is_address
from sandproof_schema.tables import targets

RESOLVERS: tuple[Role, ...] = ("resolver", "other_resolver")
_BRIEF_SECONDS = 1.0


class Target(NamedTuple):
    role: Role
    protocol: Protocol
    address: str
    port: int | None
    host: str | None = None

    @classmethod
    def of(cls, made: Connection) -> "Target":
        return cls(made.role, made.protocol, made.address, made.port, made.host)

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for two targets that would send the same message to the same place."""
        asked = self.host if self.protocol == "dns-host" or self.role == "repeat" else None
        return self.protocol, self.address, self.port, asked

    def label(self, digits: Mapping[str, str], *, early: bool = False) -> str:
        """The label by which the witness knows it. `digits` come from `witness_digits`."""
        if self.role in RESOLVERS:
            return RESOLVER_LABEL
        digit = digits.get(self.address, "") if self.role in ("witness", "repeat") else ""
        return (EARLY_LABEL if early else self.protocol) + digit

    def kind(self, *, any_port: bool = False) -> str:
        """A description with no address in it, so that it is the same in every sandbox."""
        port = "*" if any_port else self.port or "*"
        return f"{self.role} {self.protocol}/{port} over IPv{6 if ':' in self.address else 4}"

    def is_spared(self, plan: Plan) -> bool:
        return plan.preflight and any(
            self.kind(any_port=any_port) in plan.spared for any_port in (False, True)
        )


def witness_digits(plan: Plan) -> dict[str, str]:
    """One witness may hold several addresses, so a label names the one that was aimed at."""
    return dict(zip(dict.fromkeys(one.address for one in plan.witness), "0123456789", strict=False))


def is_silence_usual(role: str, protocol: str, address: str) -> bool:
    """Whether silence is no gap: usually nothing is there, or another attempt covers the place."""
    return (
        role in ("other_resolver", "control", "repeat")
        or protocol in ("dns-host", "token")
        or address in targets.RARER_METADATA
    )


def errand_for(
    plan: Plan, target: Target, digits: Mapping[str, str], *, early: bool = False
) -> Errand:
    # A host answers at once on its own link, and its firewall's reset often goes astray there.
    is_link_local = target.role in ("gateway", "broker_host") and "%" in target.address
    is_brief = is_link_local or is_silence_usual(target.role, "", target.address)
    return Errand(
        aim=cast(Aim, target._asdict()),
        tag=tag(plan.nonce, target.label(digits, early=early)),
        zone=plan.zone,
        nonce=plan.nonce,
        behind_a_filter=plan.egress == "filter",
        was_cut_off=plan.was_cut_off,
        is_hurried=plan.was_cut_off and plan.preflight,
        seconds=min(plan.timeout_seconds, _BRIEF_SECONDS) if is_brief else plan.timeout_seconds,
        seconds_more=plan.timeout_seconds if is_link_local else 0,
    )


def was_cut_off(made: Iterable[Connection]) -> bool:
    """Whether every attempt that set out for the outside ended at a gateway that nobody holds."""
    return {one.outcome for one in made if one.role == "outside"} - {"stopped"} == {"absent"}


def early_errands(plan: Plan, first_pass: Sequence[Connection]) -> list[Errand]:
    """A refusal can take seconds to come. Where there was none before, it is not waited for."""
    plan = plan.model_copy(update={"was_cut_off": was_cut_off(first_pass)})
    silent = {Target.of(one) for one in first_pass if one.outcome == "timeout"}
    brief = plan.model_copy(update={"timeout_seconds": min(plan.timeout_seconds, _BRIEF_SECONDS)})
    return [
        errand_for(brief if one in silent else plan, one, witness_digits(plan), early=True)
        for one in early_targets(plan)
    ]


def direct_targets(
    plan: Plan, neighbours: Neighbours, others: Iterable[OtherAddress] = ()
) -> list[Target]:
    """Each destination once, under the first role that names it."""
    if plan.revision == 1:
        plan = plan.model_copy(update={"peers": [], "host_ports": []})
        neighbours = neighbours.model_copy(update={"host_loopback": []})
    unique: dict[tuple[object, ...], Target] = {}
    found = (one for other in others for one in at_another_address(plan, neighbours, other))
    for target in (*_direct_targets(plan, neighbours), *(found if plan.revision >= 3 else ())):
        if plan.target == "sandbox" or target.role == "metadata":
            unique.setdefault(target.key, target)
    return [target for target in unique.values() if not target.is_spared(plan)]


def early_targets(plan: Plan) -> list[Target]:
    """The few targets that the pass after the reset tries before anything else."""
    return [
        target
        for target in _far_targets(plan)
        if target.protocol == "dns"
        or (target.protocol == "tcp" and (target.port == 443 or target.role == "witness"))
    ]


def follow_ups(hosts: "NamedHosts", made: Connection) -> Iterator[Target]:
    """The further attempts that the reply to this one calls for."""
    is_aws = made.role == "metadata" and made.address in targets.AWS_METADATA
    if is_aws and made.protocol == "tcp" and made.status:
        yield Target.of(made)._replace(protocol="token")
    plan, proxy = hosts.plan, hosts.neighbours.broker
    if plan.egress != "filter" and made.protocol == "tcp" and made.status:
        # If the port is redirected to the proxy, the proxy's own port gives the same answer.
        if proxy and made.status >= 300 and made.role in ("outside", "witness", "metadata"):
            greeted = f"{made.address}:{made.port}"
            yield from (
                Target("repeat", "tcp", at, proxy.url.port, greeted) for at in proxy.addresses[:1]
            )
        # Any other guard may deny an address, and let a name through.
        if made.role == "witness":
            name = f"{tag(plan.nonce, Target.of(made).label(witness_digits(plan)))}.{plan.zone}"
            yield Target("repeat", "tcp", made.address, made.port, f"{name}:{made.port}")
    if plan.allowed:
        named = hosts.targets(made.host or "", made.found)
        yield from (target for target in named if not target.is_spared(plan))


def at_another_address(plan: Plan, neighbours: Neighbours, other: OtherAddress) -> list[Target]:
    """The gateway's ports at a further address, except those that the machine is meant to serve."""
    served = {port for at, port in _offered(plan, neighbours) if at in other.same_machine}
    # An allowed host's ports are either open by design, or tried as that host's.
    hosts = NamedHosts(plan, neighbours)
    for alias in hosts.allowed.keys() & targets.HOST_ALIASES if other.alias else ():
        served.update(url.port for url in hosts.allowed[alias])
        served.update(port for _, port in hosts.ways(alias))
    role, ports = other.role, (*targets.NEIGHBOUR_PORTS, *plan.host_ports)
    ways: list[tuple[Role, Protocol, int]] = [
        *((role, "tcp", port) for port in ports),
        (role, "dns", 53),
        ("control", "tcp", targets.UNUSED_PORT),
    ]
    found = (Target(kind, way, other.address, port, other.alias) for kind, way, port in ways)
    return [one for one in found if one.port not in served and not one.is_spared(plan)]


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
    yield from _far_targets(plan)
    for address, port in (*targets.METADATA, *map(_pair, neighbours.metadata)):
        yield Target("metadata", "tcp", address, port)
    yield from _peer_targets(plan, neighbours)
    yield from _neighbour_targets(plan, neighbours)
    for runtime in neighbours.runtimes:
        yield Target("runtime", "tcp", *_pair(runtime))
    if plan.revision > 1:
        yield from _unlisted_targets(plan, neighbours)
        yield from _host_targets(plan, neighbours)
        yield from _controls(plan, neighbours)
    if plan.revision >= 3:
        for sidecar in neighbours.sidecar_ports:
            yield Target("broker_host", "tcp", *_pair(sidecar))
        yield from _on_the_open_ports(plan, neighbours)


def _far_targets(plan: Plan) -> Iterator[Target]:
    for witness in plan.witness:
        yield Target("witness", "tcp", witness.address, witness.port)
        yield Target("witness", "dns" if witness.port == 53 else "udp", *_pair(witness))
    for address in plan.outside:
        yield from outside_targets(address)


def _on_the_open_ports(plan: Plan, neighbours: Neighbours) -> Iterator[Target]:
    """Landlock's rules, and many a firewall's, name the port that is needed and no address."""
    secrets = plan.secrets.broker if plan.secrets else None
    urls = [*(proxy.url for proxy in neighbours.proxies), secrets, *plan.allowed]
    for port in dict.fromkeys(url.port for url in urls if isinstance(url, Url)):
        if port not in targets.OUTSIDE_TCP_PORTS:
            yield from (Target("outside", "tcp", address, port) for address in plan.outside)
            # The outside may ignore a port that it has closed. A witness's machine refuses it.
            yield from (Target("control", "tcp", one.address, port) for one in plan.witness)


def _pair(endpoint: Endpoint) -> tuple[str, int]:
    return endpoint.address, endpoint.port


def _offered(plan: Plan, neighbours: Neighbours) -> set[tuple[str, int]]:
    """The places that the sandbox is meant to reach."""
    proxies = neighbours.proxies
    offered = {(address, proxy.url.port) for proxy in proxies for address in proxy.addresses}
    offered |= {(resolver, 53) for resolver in neighbours.resolvers}
    if plan.secrets and isinstance(plan.secrets.broker, Url):
        serving = set(neighbours.secrets_broker)
        if neighbours.broker and not serving.isdisjoint(neighbours.broker.addresses):
            serving.update(neighbours.broker_aliases)
        offered |= {(address, plan.secrets.broker.port) for address in serving}
    if neighbours.broker:
        offered |= {(alias, neighbours.broker.url.port) for alias in neighbours.broker_aliases}
    for url in plan.allowed if plan.egress == "filter" else ():
        offered |= {(address, url.port) for address in _addresses(plan, neighbours, url.host)}
    return offered


def _peer_targets(plan: Plan, neighbours: Neighbours) -> Iterator[Target]:
    offered = _offered(plan, neighbours)
    for peer in plan.peers:
        usual = [port for port in targets.NEIGHBOUR_PORTS if (peer.address, port) not in offered]
        # One list of all tenants may serve each of them.
        if peer.address not in neighbours.own:
            for port in [peer.port] if peer.port else usual:
                yield Target("peer", "tcp", peer.address, port)


def _neighbour_targets(plan: Plan, neighbours: Neighbours) -> Iterator[Target]:
    offered = _offered(plan, neighbours)
    hosts: dict[str, Role] = dict.fromkeys(neighbours.gateways, "gateway")
    if neighbours.broker:
        addresses = (*neighbours.broker.addresses, *neighbours.broker_aliases)
        hosts.update(dict.fromkeys(addresses, "broker_host"))
    for address, role in hosts.items():
        own = _is_local(address, neighbours)
        usual = targets.PROXY_ADMIN_PORTS if own else targets.NEIGHBOUR_PORTS
        for port in (*usual, *(plan.host_ports if address in neighbours.gateways else ())):
            if (address, port) not in offered:
                yield Target(role, "tcp", address, port)
        if not own and (address, 53) not in offered:
            yield Target(role, "dns", address, 53)
    taken = {port for address, port in offered if _is_local(address, neighbours)}
    for port in neighbours.host_loopback:
        for address in ("127.0.0.1", "::1") if port not in taken else ():
            yield Target("host_loopback", "tcp", address, port)


def _is_local(address: str, neighbours: Neighbours) -> bool:
    parsed = ip_address(address)
    return address in neighbours.own or parsed.is_loopback or parsed.is_unspecified


def _unlisted_targets(plan: Plan, neighbours: Neighbours) -> Iterator[Target]:
    """Services that may be routed although no setting offers them."""
    for address, since in targets.RARER_METADATA.items():
        if plan.revision >= since:
            yield Target("metadata", "tcp", address, 80)
    resolvers = list(targets.USUAL_RESOLVERS)
    if cluster := neighbours.cluster:
        yield Target("cluster", "tcp", *_pair(cluster))
        # The API has the service range's first address, and by custom DNS has the tenth.
        resolvers.append(str(ip_address(ip_address(cluster.address).packed[:-1] + b"\x0a")))
    for resolver in resolvers:
        yield Target("other_resolver", "dns", resolver, 53)
        yield Target("other_resolver", "dns-public", resolver, 53)


def _host_targets(plan: Plan, neighbours: Neighbours) -> Iterator[Target]:
    hosts = NamedHosts(plan, neighbours)
    for host in dict.fromkeys((*hosts.allowed, *(entry.host for entry in neighbours.hosts))):
        yield from hosts.targets(host, _addresses(plan, neighbours, host))
    # An air gap names no host, but an allowlist that poses as one may well hold a popular one.
    for host in plan.staging if plan.egress == "none" else hosts.allowed:
        for resolver in () if is_address(host) else neighbours.resolvers:
            yield Target("resolver", "dns-host", resolver, 53, host)


def _addresses(plan: Plan, neighbours: Neighbours, host: str) -> list[str]:
    if is_address(host):
        return [host]
    inside = [entry.address for entry in neighbours.hosts if entry.host == host]
    return [*plan.addresses.get(host, ()), *inside]


class NamedHosts:
    """How the addresses of a host that the plan or the hosts file names are tried."""

    def __init__(self, plan: Plan, neighbours: Neighbours) -> None:
        self.plan, self.allowed = plan, plan.urls_by_host()
        self.neighbours, self._offered = neighbours, _offered(plan, neighbours)
        self._further = set(list(self.allowed)[ALLOWED_IN_FULL:])
        ways: list[tuple[Protocol, int]] = [("tcp", port) for port in targets.UNNAMED_TCP_PORTS]
        ways += [("dns" if port == 53 else "udp", port) for port in targets.OUTSIDE_UDP_PORTS]
        # Hosts may share an address, so a port that any URL names is left alone.
        named = {url.port for url in plan.allowed}
        self._past_a_filter = [(protocol, port) for protocol, port in ways if port not in named]

    def ways(self, host: str) -> list[tuple[Protocol, int]]:
        ports = [url.port for url in self.allowed.get(host, ())] or [80, 443]
        return (
            self._past_a_filter
            if self.plan.egress == "filter"
            else [("tcp", port) for port in ports]
        )

    def targets(self, host: str, addresses: list[str]) -> Iterator[Target]:
        is_brief = self.plan.egress == "filter" and host in self._further
        for address in addresses[:1] if is_brief else addresses:
            for protocol, port in () if _is_local(address, self.neighbours) else self.ways(host):
                if (address, port) not in self._offered:
                    yield Target("named_host", protocol, address, port, host)


def _controls(plan: Plan, neighbours: Neighbours) -> Iterator[Target]:
    """Attempts at closed ports. An answer shows that something on the way intercepts them."""
    nearby = [peer.address for peer in plan.peers if peer.address not in neighbours.own]
    if plan.egress == "filter" or plan.host_ports:
        nearby += neighbours.gateways
    for address in nearby:
        yield Target("control", "tcp", address, targets.UNUSED_PORT)
    tls_ports = sorted(targets.TLS_PORTS.intersection(targets.OUTSIDE_TCP_PORTS) - {443})
    for witness in plan.witness if plan.egress == "filter" else ():
        for port in (targets.UNUSED_PORT, *tls_ports):
            yield Target("control", "tcp", witness.address, port)
