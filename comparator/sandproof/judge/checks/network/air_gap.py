"""Tests the claim that a sandbox has no way out."""

from collections.abc import Sequence

from sandproof.judge.context import Context
from sandproof.judge.entries import Check
from sandproof.judge.network.logs import USE_A_FILTER, has_route
from sandproof.judge.network.signals import DENIED
from sandproof.judge.results import Gap, Note, Results, need, rest_of, some_of
from sandproof_schema.observations.network import Connection
from sandproof_schema.tables.targets import DOCKER_RESOLVER

_OPENED = ("handshake", "reply")
_FAR_AWAY = ("outside", "witness", "metadata", "named_host")
_REMOVE_THE_ROUTE = (
    "Remove the route, so that the sandbox has only its loopback interface. If the route is there "
    'on purpose, set `network.egress = "filter"`, and list the URLs that must work in '
    "`network.allowed`."
)
_ALLOW_NETLINK = "Let the sandbox open a netlink socket, or give it no interface but loopback."


def control(context: Context) -> Results:
    """The probe must reach its own listener on loopback, unless the kernel denies every socket."""
    yield Note("trusted", "the sandbox is declared air-gapped")
    loopback = need(context.seen.loopback, "the loopback exchange")
    made = need(context.seen.dials, "the direct attempts").made
    unreached = [one.made for one in context.traffic.connections if one.made and not one.reached]
    yield from _signs_of_a_filter(made, unreached)
    if loopback.errno in DENIED and all(one.outcome == "stopped" for one in made):
        yield Note("context", f"the kernel denies even loopback ({loopback.errno})")
    elif not loopback.exchanged:
        yield Gap("the loopback exchange failed", "Bring up the loopback interface.")


def _signs_of_a_filter(made: Sequence[Connection], unreached: Sequence[Connection]) -> Results:
    if any(one.role in _FAR_AWAY and one.outcome in _OPENED for one in unreached):
        reason = "something accepts connections to the outside, as a filter that reads names does"
        yield Gap(reason, USE_A_FILTER)
    elif not has_route(made):
        return
    # Docker's own resolver answers on every network, internal ones too.
    elif any(one.dns and one.address != DOCKER_RESOLVER for one in made):
        reason = "the sandbox has a route out and a resolver that answers, as behind a filter"
        yield Gap(reason, USE_A_FILTER)
    else:
        yield Note(
            "trusted",
            "the route out leads to no address at all: an allowlist of addresses that the "
            "sandbox's settings do not name would look the same",
        )


def routes(context: Context) -> Results:
    """No attempt can show that a route leads nowhere: it may serve one unknown address."""
    if not context.air_gapped:
        return
    if onward := need(context.seen.routes, "the routes", _ALLOW_NETLINK).onward:
        reason = f"the sandbox is declared air-gapped, and has a route out ({some_of(onward)})"
        yield Gap(reason, _REMOVE_THE_ROUTE, left_out=rest_of(onward))


CHECKS = (Check("air_gap", "network", routes, since=3),)
RULES = ()
