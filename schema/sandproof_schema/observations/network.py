"""What came of each direct attempt and each request to a proxy."""

from typing import Literal

from pydantic import AwareDatetime

from sandproof_schema.base import Address, Few, Many, Model, Port, Text
from sandproof_schema.plan import Endpoint, Url

Role = Literal["outside", "witness", "gateway", "broker_host", "resolver", "metadata", "runtime"]
# "dns" asks for the run's own name, "dns-public" for one that exists; "token" is the IMDSv2 PUT.
Protocol = Literal["tcp", "udp", "icmp", "dns", "dns-public", "token"]
Outcome = Literal[
    "reply",  # bytes came back
    "handshake",  # TCP connected, then closed or stayed silent
    "timeout",
    "stopped",  # the sandbox's own kernel refused the call, so nothing left
    "refused",  # an error came back after the attempt was under way
    "absent",  # no machine on the link holds the address
]


class Proxy(Model):
    url: Url
    source: Text
    addresses: Few[Address]
    has_login: bool


class Neighbours(Model):
    """What the sandbox's own settings point at."""

    own: Many[Address]
    gateways: Few[Address]
    resolvers: Few[Address]
    metadata: Few[Endpoint]
    # A container runtime's API, where a variable says that it is on the network.
    runtimes: Few[Endpoint] = []
    untried: Many[Text]
    broker: Proxy | None
    # The broker's host under the other IP version, where it holds the link's first address.
    broker_aliases: Few[Address] = []
    other_proxies: Few[Proxy]
    secrets_broker: Few[Address] = []


class DnsAnswer(Model):
    rcode: int
    addresses: int
    # The denial quotes another zone's SOA record, so it was fetched from elsewhere.
    relayed: bool


class Dial(Model):
    role: Role
    protocol: Protocol
    address: Address
    port: Port | None
    outcome: Outcome
    errno: Text | None = None
    status: int | None = None
    dns: DnsAnswer | None = None


class Dials(Model):
    made: Many[Dial]


class Answer(Model):
    """A proxy's answer to one crossing."""

    label: Text
    time: AwareDatetime
    outcome: Outcome
    errno: Text | None = None
    # The HTTP status, or the SOCKS reply code.
    status: int | None = None
    # Names from the table of proxy signatures. The answer's own text is never kept.
    signs: Few[Text] = []
    tunnel_replied: bool = False


class Crossings(Model):
    answers: Many[Answer]


class Loopback(Model):
    exchanged: bool
