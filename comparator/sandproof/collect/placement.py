"""Gathers what shows whether a witness stands beyond the sandbox's host."""

from sandproof.collect import witness
from sandproof_schema.documents.plan import Plan
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.filesystem import Identity
from sandproof_schema.observations.network import Answers, Connections, Neighbours
from sandproof_schema.observations.placement import Placement, Route
from sandproof_schema.support.routes import route_to


def placement(plan: Plan, report: Report) -> Placement | None:
    """No packet goes to an address that the report names: only the kernel is asked about it."""
    if not plan.witness:
        return None
    seen = report.observations
    gateways = seen.neighbours.gateways if isinstance(seen.neighbours, Neighbours) else []
    # A link-local gateway is known by an interface that only the sandbox has.
    gateways = [address for address in gateways if "%" not in address]
    tried = [
        *(seen.dials.made if isinstance(seen.dials, Connections) else ()),
        *(seen.crossings.answers if isinstance(seen.crossings, Answers) else ()),
        *plan.witness,
    ]
    addresses = {*gateways, *plan.outside, *(one.address for one in tried if one.address)}
    routes = {address: route_to(address) for address in sorted(addresses) if "%" not in address}
    boot = seen.context.vantage.boot if isinstance(seen.context, Identity) else None
    return Placement(
        routes={address: Route(**route._asdict()) for address, route in routes.items() if route},
        witnesses=witness.places(plan, boot, [*plan.outside, *gateways]),
    )
