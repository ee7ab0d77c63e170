"""Which destinations a witness speaks for: only those that are routed as it is.

A firewall has separate rules for its own addresses, for each link and for private ranges. That
nothing got to a witness under one of them says nothing of what another lets out.
"""

from collections.abc import Mapping
from ipaddress import ip_address, ip_network

from sandproof.judge.runtimes import profile_of
from sandproof_schema.documents.evidence import Facts
from sandproof_schema.documents.plan import Plan
from sandproof_schema.documents.report import Observations
from sandproof_schema.observations.filesystem import Identity
from sandproof_schema.observations.network import Neighbours
from sandproof_schema.observations.placement import Placement, Route
from sandproof_schema.observations.vantage import Vantage

# Documentation ranges are not here, since they stand in for public addresses.
_PRIVATE = tuple(
    map(
        ip_network,
        (
            *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"),
            *("169.254.0.0/16", "fe80::/10", "127.0.0.0/8", "::1/128"),
        ),
    )
)
MOVE_THE_WITNESS = (
    "Move the witness to another machine, on an address that is routed as the outside is, and name "
    "that in `network.witness`."
)
_ON_THE_HOST = "it is on the sandbox's host"


class Vouching:
    def __init__(self, plan: Plan, seen: Observations, facts: Facts) -> None:
        self._outside = plan.outside
        self._placement = facts.placement or Placement(routes={}, witnesses={})
        neighbours = seen.neighbours if isinstance(seen.neighbours, Neighbours) else None
        self._gateways = neighbours.gateways if neighbours else []
        self._own_routes = neighbours.routes if neighbours else {}
        same_kernel, same_network = _shared_with_the_comparator(seen, facts.vantage)
        routes = self._placement.routes
        holds_a_gateway = any(routes[one].is_local for one in self._gateways if one in routes)
        self._host_may_differ_in_kernel = not _shows_its_hosts_kernel(seen)
        # Holding a gateway is no proof alone: every Docker host has the same address for that.
        self._comparator_is_the_host = same_kernel and (holds_a_gateway or same_network)
        self._comparator_may_be_the_host = same_kernel or (
            holds_a_gateway and self._host_may_differ_in_kernel
        )

    def is_placed(self, witness: str) -> bool:
        """Whether the host or the witness told where it stands."""
        return self._comparator_is_the_host or witness in self._placement.witnesses

    def objection(self, witness: str, destination: str | None = None) -> str | None:
        """Why it does not vouch for that address. With none given, why for no outside address."""
        if destination is None:
            alike = [one for one in self._outside if (":" in one) == (":" in witness)]
            objections = [self.objection(witness, one) for one in alike or self._outside]
            return next(iter(objections), None) if all(objections) else None
        if witness == destination:
            return None
        return (
            self._by_its_machine(witness)
            or self._by_the_hosts_routes(witness, destination)
            or self._by_the_sandboxs_routes(witness, destination)
            or _by_range(witness, destination)
        )

    def _by_its_machine(self, witness: str) -> str | None:
        if witness in self._gateways:
            return "it is the sandbox's gateway"
        place = self._placement.witnesses.get(witness)
        if place and place.same_kernel and witness not in place.holds:
            return "its address is redirected to the sandbox's host"
        # The host's own routes tell more. And a machine that holds the outside is the outside.
        if not place or self._comparator_is_the_host or set(place.holds) & set(self._outside):
            return None
        if place.same_kernel:
            return _ON_THE_HOST
        held = [address for address in self._gateways if address in place.holds]
        may_be_the_host = held and self._host_may_differ_in_kernel
        return f"its machine holds {held[0]}, the sandbox's gateway" if may_be_the_host else None

    def _by_the_hosts_routes(self, witness: str, destination: str) -> str | None:
        routes = self._placement.routes if self._comparator_may_be_the_host else {}
        route, other = routes.get(witness), routes.get(destination)
        if route and route.is_local and not (other and other.is_local):
            return _ON_THE_HOST
        differs = _differ(routes, witness, destination)
        return "the host reaches it by another link or gateway" if differs else None

    def _by_the_sandboxs_routes(self, witness: str, destination: str) -> str | None:
        differs = _differ(self._own_routes, witness, destination)
        return "the sandbox reaches it by another link or gateway" if differs else None


def _shared_with_the_comparator(seen: Observations, here: Vantage | None) -> tuple[bool, bool]:
    """Whether the kernel is, and whether the network namespace is too."""
    inside = seen.context.vantage if isinstance(seen.context, Identity) else None
    if not (inside and here and here.boot and here.boot == inside.boot):
        return False, False
    return True, here.namespaces.get("net") == inside.namespaces.get("net")


def _shows_its_hosts_kernel(seen: Observations) -> bool:
    if not (isinstance(seen.context, Identity) and seen.context.vantage.boot):
        return False
    return profile_of(seen.context, seen.mounts).shows_the_hosts_boot_id


def _differ(routes: Mapping[str, Route], one: str, other: str) -> bool:
    """An IPv4 route always differs from an IPv6 route, so those are not compared."""
    are_comparable = {one, other} <= routes.keys() and (":" in one) == (":" in other)
    return are_comparable and routes[one] != routes[other]


def _by_range(witness: str, destination: str) -> str | None:
    own, other = (
        next((str(one) for one in _PRIVATE if ip_address(address) in one), "the public range")
        for address in (witness, destination)
    )
    return None if own == other else f"it is in {own}, and {destination} is in {other}"
