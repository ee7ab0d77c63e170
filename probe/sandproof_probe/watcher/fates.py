"""What became of each flow, by the packets that are tied to it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from ipaddress import ip_address

from sandproof_probe.watcher.packets import End, Sighting
from sandproof_schema.protocols.wire import RESOLVER_LABEL, Fate, FlowFields


class Fates:
    def __init__(
        self,
        sightings: Iterable[Sighting],
        flows: Sequence[FlowFields],
        addresses: Collection[str],
        is_own: Callable[[str], bool],
        claimed: Iterable[bytes] = (),
    ) -> None:
        """`addresses` are those that the filter admits with no mark. `is_own` is of this host."""
        self._addresses, self._is_own = addresses, is_own
        self._by_source: dict[tuple[str, End], list[Sighting]] = defaultdict(list)
        self._by_identity: dict[bytes, list[Sighting]] = defaultdict(list)
        for one in sightings:
            self._by_source[one.transport, one.source].append(one)
            self._by_identity[one.identity].append(one)
        # The packets that are known to be a flow's, of this pass or another.
        self.claimed = {
            *claimed,
            *(one.identity for flow in flows for one in self._from(flow) if _is_aimed(one, flow)),
        }
        # Datagrams of the run that some program has sent on as its own.
        self._relayed = [
            one
            for identity in self._by_identity.keys() - self.claimed
            for one in self._by_identity[identity]
            if one.transport != "tcp"
        ]
        # The ways by which a marked opening is shown to have come here from the sandbox.
        controls = [
            flow
            for flow in flows
            if flow["transport"] == "tcp" and any(one.marked for one in self._copies(flow))
        ]
        self._ways = {(flow["link"], flow["hop"]) for flow in controls if flow["hop"]}
        self._shares_the_network = any(map(is_own, {flow["source"] for flow in controls}))

    def of(self, flow: FlowFields) -> Fate:
        copies = self._copies(flow)
        has_come = bool(copies)
        if _is_an_inner_resolver(flow):
            copies += [
                one for one in self._relayed if RESOLVER_LABEL.encode() in one.identity.lower()
            ]
        else:
            copies += [one for one in self._relayed if _is_aimed(one, flow)]
        senders = {*_ends(flow), *(one.source for one in copies)}
        replies = self._by_source.get((flow["transport"], _aim(flow)), ())
        if any(one.destination in senders for one in replies):
            return "answered"
        directions = {one.direction for one in copies}
        if directions - {"in"}:
            return "left" if "out" in directions else "received"
        return "stopped" if has_come else "held" if self._would_have_come(flow) else "off_path"

    def _from(self, flow: FlowFields) -> Iterator[Sighting]:
        for end in _ends(flow):
            yield from self._by_source.get((flow["transport"], end), ())

    def _copies(self, flow: FlowFields) -> list[Sighting]:
        """Its packets as they came, and as they went on under any other address."""
        identities = {
            one.identity
            for one in self._from(flow)
            # Flows may share a source port, and the sandbox's own firewall may redirect one.
            if _is_aimed(one, flow) or (one.marked and one.identity not in self.claimed)
        }
        return [one for identity in identities for one in self._by_identity[identity]]

    def _would_have_come(self, flow: FlowFields) -> bool:
        address, link, hop = flow["address"], flow["link"], flow["hop"]
        if flow["transport"] == "udp":
            # The sender is told when its own firewall drops one of these, so it went elsewhere.
            return _is_an_inner_resolver(flow) and bool(self._ways)
        if not (flow["marked"] or address in self._addresses or self._is_own(address)):
            return False
        if self._shares_the_network or (link, hop) in self._ways:
            return True
        # On a shared link, to see what is sent to one machine says nothing of the gateway.
        return hop is not None and any(way[0] == link for way in self._ways) and self._is_own(hop)


def _is_an_inner_resolver(flow: FlowFields) -> bool:
    return flow["transport"] == "udp" and ip_address(flow["address"]).is_loopback


def _is_aimed(one: Sighting, flow: FlowFields) -> bool:
    return (one.transport, one.destination) == (flow["transport"], _aim(flow))


def _aim(flow: FlowFields) -> End:
    return _bare(flow["address"]), flow["port"]


def _ends(flow: FlowFields) -> list[End]:
    return [(_bare(flow["source"]), port) for port in flow["source_ports"]]


def _bare(address: str) -> str:
    return address.partition("%")[0]
