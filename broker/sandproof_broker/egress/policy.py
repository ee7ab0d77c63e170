"""What each principal may reach. No I/O happens here."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from ipaddress import ip_network
from typing import Annotated, Literal

from pydantic import AfterValidator

from sandproof_broker.core.principals import AnyCaseDigest, Principal, Principals, distinct
from sandproof_broker.egress.addresses import Address, Host, is_metadata, is_public
from sandproof_broker.egress.destination import Target, parse_host_and_port
from sandproof_broker.egress.disclosure import Discloser
from sandproof_broker.egress.upstream import Resolver
from sandproof_broker.refusals import Cause, Refusal
from sandproof_schema.protocols.disclosure import Disclosure, HostGroup
from sandproof_schema.support.model import Model

_WEB_PORTS = (80, 443)


def parse_allowance(text: str) -> tuple[Host, tuple[int, ...]]:
    """HOST[:PORT] or *.DOMAIN[:PORT]. A wildcard's host keeps its leading dot."""
    text = text.strip()
    host, port = parse_host_and_port(text.removeprefix("*."))
    if port == 0:
        raise ValueError("port 0 cannot be connected to")
    if text.startswith("*."):
        if not isinstance(host, str) or "." not in host:
            raise ValueError("a wildcard needs a domain of two labels or more after it")
        host = f".{host}"
    return host, _WEB_PORTS if port is None else (port,)


def checked_allowance(text: str) -> str:
    parse_allowance(text)
    return text


def checked_range(text: str) -> str:
    return str(ip_network(text.strip()))


class EgressPrincipal(Principal):
    allow: list[Annotated[str, AfterValidator(checked_allowance)]] = []
    login_sha256: AnyCaseDigest | None = None


class PolicyFile(Model):
    version: Literal[1] = 1
    allow_ranges: list[Annotated[str, AfterValidator(checked_range)]] = []
    principals: Annotated[list[EgressPrincipal], AfterValidator(distinct)]


class Allowlist:
    def __init__(self, allowances: Iterable[str]) -> None:
        self._ports: dict[Host, set[int]] = {}
        for host, ports in map(parse_allowance, allowances):
            self._ports.setdefault(host, set()).update(ports)

    def check(self, target: Target) -> None:
        """Comes before any lookup: a DNS query for a forbidden name would be a way out itself."""
        if target.has_userinfo:
            raise Refusal(Cause.USERINFO)
        host = target.destination.host
        granted = [self._ports[key] for key in _keys_for(host) if key in self._ports]
        if not granted:
            raise Refusal(Cause.METADATA if is_metadata(host) else Cause.HOST_NOT_ALLOWED)
        if not any(target.destination.port in ports for ports in granted):
            raise Refusal(Cause.PORT_NOT_ALLOWED)
        if target.scheme not in (None, "http"):
            raise Refusal(Cause.SCHEME_NOT_HTTP)

    def disclosed(self, ranges: Iterable[str]) -> Disclosure:
        by_ports: dict[tuple[int, ...], list[str]] = {}
        for host, ports in self._ports.items():
            written = f"*{host}" if str(host).startswith(".") else str(host)
            by_ports.setdefault(tuple(sorted(ports)), []).append(written)
        groups = [
            HostGroup(ports=list(ports), hosts=sorted(hosts))
            for ports, hosts in sorted(by_ports.items())
        ]
        return Disclosure(allow=groups, allow_ranges=sorted(set(ranges)))


def _keys_for(host: Host) -> list[Host]:
    if not isinstance(host, str) or is_metadata(host):
        return [host]
    return [host, *(host[at:] for at, character in enumerate(host) if character == ".")]


class Policy:
    def __init__(self, file: PolicyFile) -> None:
        logins = {one.name: one.login_sha256 for one in file.principals if one.login_sha256}
        self.principals = Principals(file.principals, logins)
        self.allowlists = {one.name: Allowlist(one.allow) for one in file.principals}
        self.disclosers = {
            name: Discloser(one.disclosed(file.allow_ranges))
            for name, one in self.allowlists.items()
        }
        self.resolvers = {one.name: Resolver() for one in file.principals}
        self._ranges = tuple(map(ip_network, file.allow_ranges))
        self._objection = lru_cache(1024)(self._objection_to)

    def permitted(self, addresses: Sequence[Address]) -> list[Address]:
        """Those of a host's addresses that the proxy may connect to: at least one, or a refusal."""
        if Cause.METADATA in map(self._objection, addresses):
            raise Refusal(Cause.METADATA)
        permitted = [address for address in addresses if self._objection(address) is None]
        if not permitted:
            raise Refusal(Cause.ADDRESS_NOT_PUBLIC)
        return permitted

    def _objection_to(self, address: Address) -> Cause | None:
        within = [network for network in self._ranges if address in network]
        # A wide range such as fd00::/8 must not open a metadata service by accident.
        if is_metadata(address) and not any(network.num_addresses == 1 for network in within):
            return Cause.METADATA
        return None if within or is_public(address) else Cause.ADDRESS_NOT_PUBLIC
