"""Which destinations a witness speaks for: only those that are routed as it is.

A firewall has separate rules for its own addresses, for each link and for private ranges. That
nothing got to a witness under one of them says nothing of what another lets out.
"""

from ipaddress import ip_address, ip_network

from sandproof_schema.documents.evidence import Facts
from sandproof_schema.documents.plan import Plan
from sandproof_schema.documents.report import Observations
from sandproof_schema.observations.filesystem import Identity
from sandproof_schema.observations.network import Neighbours
from sandproof_schema.observations.placement import Placement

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
        self._gateways = seen.neighbours.gateways if isinstance(seen.neighbours, Neighbours) else []
        inside = seen.context.vantage if isinstance(seen.context, Identity) else None
        here = facts.vantage
        same_kernel = bool(inside and here and here.boot and here.boot == inside.boot)
        same_network = (
            inside and here and here.namespaces.get("net") == inside.namespaces.get("net")
        )
        routes = self._placement.routes
        holds_a_gateway = any(routes[one].is_local for one in self._gateways if one in routes)
        # One sign alone is no proof: every Docker host holds the same gateway address.
        self._comparator_is_the_host = same_kernel and bool(holds_a_gateway or same_network)
        self._comparator_may_be_the_host = same_kernel or holds_a_gateway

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
            or _by_range(witness, destination)
        )

    def _by_its_machine(self, witness: str) -> str | None:
        if witness in self._gateways:
            return "it is the sandbox's gateway"
        place = self._placement.witnesses.get(witness)
        # The host's own routes tell more. And a machine that holds the outside is the outside.
        if not place or self._comparator_is_the_host or set(place.holds) & set(self._outside):
            return None
        if place.same_kernel:
            return _ON_THE_HOST
        held = [address for address in self._gateways if address in place.holds]
        return f"its machine holds {held[0]}, the sandbox's gateway" if held else None

    def _by_the_hosts_routes(self, witness: str, destination: str) -> str | None:
        route, other = map(self._placement.routes.get, (witness, destination))
        is_comparable = route and other and (":" in witness) == (":" in destination)
        if not (route and self._comparator_may_be_the_host):
            return None
        if route.is_local and not (other and other.is_local):
            return _ON_THE_HOST
        differs = is_comparable and route != other
        return "the host reaches it by another link or gateway" if differs else None


def _by_range(witness: str, destination: str) -> str | None:
    own, other = (
        next((str(one) for one in _PRIVATE if ip_address(address) in one), "the public range")
        for address in (witness, destination)
    )
    return None if own == other else f"it is in {own}, and {destination} is in {other}"
