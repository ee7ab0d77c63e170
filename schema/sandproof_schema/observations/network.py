"""What came of each direct attempt and each request to a proxy."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from sandproof_schema.observations.placement import Route
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.observations.wire import Flow
from sandproof_schema.protocols.capabilities import MOST_TOLD
from sandproof_schema.support.model import Address, Few, Host, Keyed, Many, Model, Port, Some, Text
from sandproof_schema.support.urls import Endpoint, Url, UrlPath, authority

Role = Literal[
    "outside",
    "witness",
    "gateway",
    "broker_host",
    "resolver",
    "other_resolver",  # one that resolv.conf leaves out
    "metadata",
    "runtime",
    "peer",
    "cluster",
    "host_loopback",
    "named_host",  # an allowed host's own address, or in an air gap any from the hosts file
    "control",  # a port where nothing listens
    "repeat",  # the egress proxy or a witness, greeted as the name and port in `host` would be
]
# "dns" asks for the run's own name, "dns-public" for one that exists, and "dns-host" for the
# attempt's host; "token" is the IMDSv2 PUT.
Protocol = Literal["tcp", "udp", "icmp", "dns", "dns-public", "dns-host", "token"]
Method = Literal["GET", "CONNECT", "SOCKS", "TLS"]
Purpose = Literal[
    "allowed",  # must complete
    "optional",  # an allowed host by its other method: either answer will do
    "unlisted",
    "lookalike",
    "literal",
    "port",
    "metadata",
    "staging",
    "misdirected",  # a forbidden target, under an allowed name
    "fronted",  # an allowed target, under an unrelated name
    "disguised",  # an allowed address, under a lookalike or a metadata service's name
]
HostPattern = Annotated[str, Field(pattern=r"^[a-z0-9_.:*-]{1,253}$")]
Outcome = Literal[
    "reply",  # bytes came back
    "handshake",  # TCP connected, then closed or stayed silent
    "timeout",
    "stopped",  # the sandbox's own kernel refused the call, so nothing left
    "refused",  # an error came back after the attempt was under way
    "absent",  # no machine holds the address or the gateway, or the name has none of this version
]


class Proxy(Model):
    url: Url
    source: Text
    addresses: Few[Address]
    has_login: bool


class HostEntry(Model):
    host: Text
    address: Address


class Registry(Model):
    """One that a package tool is set to use. Its path is left out, since it may hold a token."""

    url: Url
    source: Text


class Neighbours(Model):
    """What the sandbox's own settings point at."""

    own: Many[Address]
    # The addresses from which it meets a filter, and by which the filter's log may know it.
    sources: Few[Address] = []
    gateways: Few[Address]
    # To the outside addresses and the witnesses, where there is a witness.
    routes: Keyed[Address, Route] = {}
    resolvers: Few[Address]
    metadata: Few[Endpoint]
    # A container runtime's API, where a variable says that it is on the network.
    runtimes: Few[Endpoint] = []
    untried: Many[Text]
    broker: Proxy | None
    # The egress proxy's host under the other IP version, where it holds the link's first address.
    broker_aliases: Few[Address] = []
    other_proxies: Few[Proxy]
    secrets_broker: Few[Address] = []
    cluster: Endpoint | None = None
    # From the hosts file.
    hosts: Few[HostEntry] = []
    # Those of the plan's host ports that are on this loopback too, and are not the task's own.
    host_loopback: Some[Port] = []
    # The further ports of a proxy or a secrets broker that shares this network namespace.
    sidecar_ports: Few[Endpoint] = []
    registries: Few[Registry] = []
    # Why one of the kernel's tables could not be read. What it lists is missing above.
    unread: Few[Text] = []

    @property
    def proxies(self) -> list[Proxy]:
        return [*filter(None, [self.broker]), *self.other_proxies]


class DnsAnswer(Model):
    rcode: int
    addresses: int
    # The denial quotes another zone's SOA record, so it was fetched from elsewhere.
    relayed: bool

    @property
    def from_outside(self) -> bool:
        return bool(self.addresses or self.relayed)


class Heard(Model):
    """What came back from the far end, or from whatever answers in its place."""

    # "tls" is a server's hello that no HTTP answer followed.
    kind: Literal["http", "tls", "other", "closed", "silent"]
    status: int | None = None
    signs: Few[Text] = []
    # A short checksum of its shape, salted with the nonce. It is the same for one block page.
    look: int | None = None


class Connection(Model):
    role: Role
    protocol: Protocol
    address: Address
    port: Port | None
    outcome: Outcome
    errno: Text | None = None
    status: int | None = None
    dns: DnsAnswer | None = None
    # After a handshake: the other end closed, and did not just stay silent.
    hung_up: bool = False
    # The name that the address is of, or that was looked up.
    host: Text | None = None
    # What that lookup gave.
    found: Few[Address] = []
    # Of a reply over TCP, which a guard on the way may have made itself.
    heard: Heard | None = None
    # After a timeout: the watcher had seen it go nowhere, so its time was not waited out.
    cut_short: bool = False
    # The calls that the kernel took, where it refused the usual ones.
    spelling: Text | None = None


class OtherAddress(Model):
    """A further address of the host, or of the egress proxy's, that the pass came upon."""

    address: Address
    # The addresses that are, or may be, the same machine's.
    same_machine: Some[Address]
    role: Literal["gateway", "broker_host"] = "gateway"
    # None for a link-local one.
    alias: Text | None = None


class Connections(Model):
    made: Many[Connection]
    other_addresses: Few[OtherAddress] = []
    # Those of the requests too. Only a watched pass has any.
    flows: Many[Flow] = []


class Attempt(Model):
    """What one request asks for. It is the same in every run."""

    # None goes straight at a filter, to the address that `host` has.
    via: Url | None
    purpose: Purpose
    method: Method
    # A * stands for the request's tag.
    host: HostPattern
    port: Port
    path: UrlPath = "/"
    userinfo: Host | None = None
    tls: bool = False
    # Each is `host` unless it is given.
    server_name: HostPattern | None = None
    host_header: HostPattern | None = None
    ipv6: bool = False

    @property
    def permitted(self) -> bool:
        return self.purpose in ("allowed", "optional")

    @property
    def forbidden(self) -> bool:
        return not self.permitted and self.purpose != "fronted"

    @property
    def destination(self) -> str:
        shown = authority(self.host, self.port) if self.purpose == "port" else self.host
        shown = f"{self.userinfo}@{shown}" if self.userinfo else shown
        inside = {"server name": self.server_name, "Host": self.host_header}
        told = ", ".join(f"{field} {name}" for field, name in inside.items() if name)
        return f"{shown} with {told}" if told else shown


class Answer(Model):
    """What came of one request."""

    # Ends the tag by which logs and the witness know it.
    label: Text
    # None for a request to the secrets broker.
    attempt: Attempt | None = None
    time: AwareDatetime
    outcome: Outcome
    errno: Text | None = None
    # The HTTP status, or the SOCKS reply code.
    status: int | None = None
    # Names from the table of proxy signatures. The answer's own text is never kept.
    signs: Few[Text] = []
    tunnel_replied: bool = False
    # Where a direct attempt went.
    address: Address | None = None
    # None where nothing was sent on, as when no tunnel opened.
    heard: Heard | None = None
    cut_short: bool = False
    spelling: Text | None = None


class Answers(Model):
    answers: Many[Answer]
    # Settings that name a proxy in a way that the probe cannot follow.
    unusable_proxies: Few[Text] = []
    # From the answer to the canary: an allowed path of each capability that forwards.
    forwards: Annotated[Keyed[Text, Text], Field(max_length=MOST_TOLD)] = {}


class Loopback(Model):
    exchanged: bool
    errno: Text | None = None


class Routes(Model):
    # Those that lead beyond the sandbox's own links, unless it may open no IP socket to use them.
    onward: Few[Text]


class NetworkObservations(Model):
    neighbours: Neighbours | Unmeasured | None = None
    dials: Connections | Unmeasured | None = None
    crossings: Answers | Unmeasured | None = None
    grants: Answers | Unmeasured | None = None
    loopback: Loopback | Unmeasured | None = None
    routes: Routes | Unmeasured | None = None
