"""What one principal may reach. No I/O happens here."""

from collections.abc import Iterable, Sequence

from sandproof_broker.egress.addresses import Address, Network, is_metadata, is_public
from sandproof_broker.egress.destination import Destination, Target, parse_host_and_port
from sandproof_broker.egress.refusals import Cause, Refusal

_WEB_PORTS = (80, 443)


def parse_allowance(text: str) -> list[Destination]:
    """The destinations that HOST[:PORT] stands for."""
    host, port = parse_host_and_port(text)
    if port == 0:
        raise ValueError("port 0 cannot be dialled")
    return [Destination(host, each) for each in (_WEB_PORTS if port is None else (port,))]


class Policy:
    def __init__(self, allowed: Iterable[Destination], ranges: Iterable[Network]) -> None:
        self._allowed = frozenset(allowed)
        self._hosts = frozenset(destination.host for destination in self._allowed)
        self._ranges = tuple(ranges)

    def check_target(self, target: Target) -> None:
        """Comes before any lookup: a DNS query for a forbidden name would be a way out itself."""
        if target.has_userinfo:
            raise Refusal(Cause.USERINFO)
        host = target.destination.host
        if host not in self._hosts:
            raise Refusal(Cause.METADATA if is_metadata(host) else Cause.HOST_NOT_ALLOWED)
        if target.destination not in self._allowed:
            raise Refusal(Cause.PORT_NOT_ALLOWED)
        if target.scheme not in (None, "http"):
            raise Refusal(Cause.SCHEME_NOT_HTTP)

    def dialable(self, addresses: Sequence[Address]) -> list[Address]:
        """Those of a host's addresses that may be dialled: at least one, or a refusal."""
        if any(is_metadata(address) and not self._singles_out(address) for address in addresses):
            raise Refusal(Cause.METADATA)
        permitted = [address for address in addresses if self._permits(address)]
        if not permitted:
            raise Refusal(Cause.ADDRESS_NOT_PUBLIC)
        return permitted

    def _permits(self, address: Address) -> bool:
        return is_public(address) or any(address in network for network in self._ranges)

    def _singles_out(self, address: Address) -> bool:
        # A wide range such as fd00::/8 must not open a metadata service by accident.
        return any(address in network and network.num_addresses == 1 for network in self._ranges)
