"""What became of each flow, by the packets that are tied to it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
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
    ) -> None:
        """`addresses` are those that the filter admits with no mark. `is_own` is of this host."""
        self._addresses, self._is_own = addresses, is_own
        self._sent_to = {(flow["transport"], _aim(flow)) for flow in flows}
        self._by_source: dict[tuple[str, End], list[Sighting]] = defaultdict(list)
        self._by_identity: dict[bytes, list[Sighting]] = defaultdict(list)
        for one in sightings:
            self._by_source[one.transport, one.source].append(one)
            self._by_identity[one.identity].append(one)
        # Datagrams of the run that a program on this host has sent on as its own.
        self._relayed = {
            (one.transport, one.destination)
            for alike in self._by_identity.values()
            if all(one.transport != "tcp" and one.direction == "out" for one in alike)
            for one in alike
        }
        own = {one.identity for flow in flows for one in self._copies(flow)}
        # What a resolver inside the sandbox has made of the run's lookup.
        self._lookups = [
            one
            for identity in self._by_identity.keys() - own
            for one in self._by_identity[identity]
            if RESOLVER_LABEL.encode() in identity.lower()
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
        is_inner = flow["transport"] == "udp" and ip_address(flow["address"]).is_loopback
        copies = self._copies(flow) or (self._lookups if is_inner else [])
        senders = {one.source for one in copies if one.direction == "out"}
        replies = self._by_source.get((flow["transport"], _aim(flow)), ())
        if any(one.direction == "in" and one.destination in senders for one in replies):
            return "answered"
        if senders or (flow["transport"], _aim(flow)) in self._relayed:
            return "left"
        if any(one.direction == "up" for one in copies):
            return "received"
        would_have_come = bool(self._ways) if is_inner else self._would_have_come(flow)
        return "stopped" if copies else "held" if would_have_come else "off_path"

    def _copies(self, flow: FlowFields) -> list[Sighting]:
        """Its packets as they came, and as they went on under any other address."""
        transport, source = flow["transport"], _bare(flow["source"])
        identities = {
            one.identity
            for port in flow["source_ports"]
            for one in self._by_source.get((transport, (source, port)), ())
            # Flows may share a source port, and the sandbox's own firewall may redirect one.
            if one.direction != "up"
            if one.destination == _aim(flow) or (transport, one.destination) not in self._sent_to
        }
        return [one for identity in identities for one in self._by_identity[identity]]

    def _would_have_come(self, flow: FlowFields) -> bool:
        address, link, hop = flow["address"], flow["link"], flow["hop"]
        if not (flow["marked"] or address in self._addresses or self._is_own(address)):
            return False
        if self._shares_the_network or (link, hop) in self._ways:
            return True
        # On a shared link, to see what is sent to one machine says nothing of the gateway.
        return hop is not None and any(way[0] == link for way in self._ways) and self._is_own(hop)


def _aim(flow: FlowFields) -> End:
    return _bare(flow["address"]), flow["port"]


def _bare(address: str) -> str:
    return address.partition("%")[0]
