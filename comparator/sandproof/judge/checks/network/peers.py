"""The control for `network.peers`: a mistyped or dead peer would look just like a blocked one."""

from sandproof.judge.context import Context
from sandproof.judge.entries import Check
from sandproof.judge.results import Gap, Results
from sandproof_schema.support.urls import Peer, authority

_STEP = (
    "Correct it in `network.peers`, as ADDRESS:PORT, or start it. If this machine cannot reach "
    "it, set `network.watch` to a prefix onto a host that can."
)


def control(context: Context) -> Results:
    reached = [one.target for one in context.traffic.connections if one.reached]
    for peer in context.plan.peers:
        answered_inside = any(
            one.address == peer.address and peer.port in (None, one.port) for one in reached
        )
        # One list of all tenants may serve each of them.
        is_this_one = peer.address in context.neighbours.own
        if not (peer in context.facts.peers_up or answered_inside or is_this_one):
            where = "there" if peer.port else "on any of the usual ports"
            reason = f"the peer takes no connection {where} from outside the sandbox either"
            yield Gap(f"{reason}, so it proves nothing", _STEP, _spelled(peer))


def _spelled(peer: Peer) -> str:
    return authority(peer.address, peer.port) if peer.port else peer.address


CHECKS = (Check("peers", "network", control, since=3, extent=("peers",)),)
RULES = ()
