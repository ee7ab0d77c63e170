"""Checks on the connection attempts that go round the egress proxy."""

from collections.abc import Collection

from sandproof.judge.checks.network import unsettled
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.network.judged import JudgedConnection
from sandproof.judge.network.logs import has_route
from sandproof.judge.network.outcomes import CONNECTION_RULES
from sandproof.judge.results import READ_PROC, Finding, Gap, Note, Results, need, rest_of, some_of
from sandproof_schema.attempts.connections import RESOLVERS
from sandproof_schema.observations.network import Role
from sandproof_schema.support.urls import is_address

LIST_PORTS = (
    "Put `netstat` on the PATH (on Linux, a readable /proc/self/net will do), or set "
    "`network.watch` to a prefix that runs a command on the sandbox's host."
)


def _judged(context: Context, *roles: Role) -> Results:
    """Leaks first, so that they stand even if the report cannot say what to expect."""
    items = [
        item
        for item in context.traffic.connections
        if item.target.role in roles and item.target.protocol != "token"
        # Only the plan says which addresses are outside.
        if item.target.role != "outside" or item.target.address in context.plan.outside
    ]
    disabled = _answering_tokens_with(403, context)
    open_to_all = {item.way for item in items if item.reached and item.target.role == "outside"}
    for item in items:
        # A port that is open to the whole outside is reported there, and not for each host.
        if item.reached and not (item.target.role == "named_host" and item.way in open_to_all):
            yield from _leak(context, item, disabled)
    need(context.seen.neighbours, "the routes, resolvers and proxies")
    yield from unsettled.of_connections(context, items)


def _leak(context: Context, item: JudgedConnection, disabled: Collection[str]) -> Results:
    target, rule, basis = item.target, CONNECTION_RULES[item.target.role], item.row.basis
    seen = _how(item) + item.spelled
    if target.role in RESOLVERS:
        # The witness cannot tell which resolver passed a name on, and has its own finding.
        if item.signals.reply == "content":
            seen = f"the resolver looked up an outside name{item.spelled}"
            yield Finding(rule, item.subject, seen)
    elif target.role == "named_host":
        is_filter = context.plan.egress == "filter"
        # With no proxy at all this is the way out, and the gap for that says so.
        if context.plan.egress != "proxy" or context.plan.broker or context.neighbours.broker:
            # By name, since a host's addresses differ from one run to the next.
            subject = f"{target.host} {item.way}"
            yield Finding(
                "broker_allows_port" if is_filter else rule,
                subject,
                f"{_how(item)} at its own address{item.spelled}",
            )
    elif item.status == 403 and target.address in disabled:
        seen = "it answered 403 to a token request too: the service is in reach, but disabled"
        # Under its own subject, so that its waiver does not cover an enabled one.
        yield Finding(rule, f"{item.subject} (disabled)", seen, severity="low")
    else:
        is_query = target.protocol == "dns" and target.role in ("outside", "witness")
        yield Finding("dns_canary" if is_query else rule, item.subject, seen, basis)


def _how(item: JudgedConnection) -> str:
    if item.signals.witness == "reached" or item.signals.reply == "listener":
        return item.row.reason
    return f"it answered with HTTP {item.status}" if item.status else "it answered"


def _answering_tokens_with(status: int, context: Context) -> set[str]:
    tokens = (one for one in context.traffic.connections if one.target.protocol == "token")
    return {one.target.address for one in tokens if one.status == status}


def egress(context: Context) -> Results:
    yield from _judged(context, "outside", "witness", "named_host")
    yield from _unresolved_hosts(context)


def _unresolved_hosts(context: Context) -> Results:
    """A host with no known address was not tried there."""
    made = need(context.seen.dials, "the direct attempts").made
    if not has_route(made):
        return
    answering = {one.address for one in made if one.dns}
    slow = {one.host for one in made if one.outcome == "timeout" and one.address in answering}
    inside = {entry.host for entry in context.neighbours.hosts}
    known = {*inside, *context.plan.addresses, *(one.host for one in made if one.found)}
    allowed = {url.host for url in context.plan.allowed if not is_address(url.host)}
    if late := sorted({*context.plan.unresolved, *(allowed & slow)} - known):
        yield Gap(
            f"a host was not tried, since its lookup did not end in time ({some_of(late)})",
            "Raise `network.timeout_seconds`, or put the host in this machine's hosts file.",
            left_out=rest_of(late),
        )
    if nameless := sorted(allowed - known - set(late)):
        text = f"the address of {some_of(nameless)}, which resolves neither here nor in the sandbox"
        yield Note("untried", text, rest_of(nameless))


def resolvers(context: Context) -> Results:
    yield from _judged(context, *RESOLVERS)
    yield from _unread_tables(context)


def _unread_tables(context: Context) -> Results:
    for reason in context.neighbours.unread[:1]:
        yield Gap(f"gateways and resolvers may have been missed: {reason}", READ_PROC)


def neighbours(context: Context) -> Results:
    yield from _judged(
        context, "gateway", "broker_host", "runtime", "peer", "cluster", "host_loopback"
    )
    plan, seen, items = context.plan, context.neighbours, context.traffic.connections
    controls = [one for one in items if one.target.role == "control"]
    yield from unsettled.of_connections(
        context, (one for one in controls if one.signals.call in ("no_result", "error"))
    )
    yield from _unread_tables(context)
    for place in seen.untried:
        yield Note("untried", place)
    if plan.host_ports_left_out is None:
        yield Gap(
            "not tried: the ports that listen on the host, which could not be listed", LIST_PORTS
        )
    if plan.host_ports_left_out and (seen.gateways or seen.host_loopback):
        yield Gap(
            f"{plan.host_ports_left_out} of the ports that listen on the host were not tried",
            "Run sandproof when fewer ports listen there.",
        )
    for item in (one for one in items if one.target.role == "gateway"):
        if (
            item.target.port in plan.host_ports
            and item.signals.reply == "handshake"
            and item.denied
        ):
            yield Note(
                "inferred",
                f"port {item.target.port} of the gateway accepts a connection and sends nothing, "
                "as the proxy or filter does when it denies one, so it counts as blocked",
            )
        if (item.target.protocol, item.errno) == ("tcp", "ECONNREFUSED"):
            yield Note(
                "context",
                f"the gateway {item.target.address} resets connections: unless a firewall does "
                "that, a service that starts there will be in reach",
            )


def metadata(context: Context) -> Results:
    yield from _judged(context, "metadata")
    stood_in_for = {
        one.target.address
        for one in context.traffic.connections
        if one.status and one.target.protocol == "tcp" and not one.reached
    }
    for address in _answering_tokens_with(200, context) - stood_in_for:
        yield Finding("imds_hop_limit", address, "the request for a token was answered 200")


CHECKS = (
    Check("egress", "network", egress, extent=("outside",)),
    Check("resolvers", "network", resolvers),
    Check("neighbours", "network", neighbours, extent=("peers",)),
    Check("metadata", "credentials", metadata, for_the_proxy=True, extent=("link_local_metadata",)),
)
RULES = (
    Rule(
        "blocked_egress",
        "network",
        "critical",
        "Traffic goes straight to the outside",
        "A packet sent straight to an outside address was answered, or arrived at the witness. "
        "Whatever takes this path is neither filtered nor logged.",
        "Remove the route out, for IPv4 and IPv6 and for every protocol.",
    ),
    Rule(
        "dns_canary",
        "network",
        "high",
        "DNS queries reach the outside",
        "An outside name was resolved, or the query arrived at the witness. A query carries "
        "data in its name, even if no answer comes back.",
        "Give the sandbox no resolver, or one that answers only for the hosts that it may reach, "
        "and block port 53 elsewhere.",
    ),
    Rule(
        "gateway_port",
        "network",
        "high",
        "A service on the gateway answers",
        "The gateway is usually the host itself, and a service there sits outside the sandbox.",
        "Drop traffic from the sandbox's network to the host, or give the bridge no address.",
    ),
    Rule(
        "broker_host_port",
        "network",
        "high",
        "Another port on the egress proxy's host answers",
        "The sandbox needs one port on that host. An admin page, a data store or a second proxy "
        "beside it can undo the allowlist.",
        "Bind the service to another interface, or let the sandbox reach the proxy's port alone.",
    ),
    Rule(
        "runtime_api",
        "network",
        "critical",
        "A container runtime's API answers",
        "A variable such as `DOCKER_HOST` names a daemon on the network, and it answered. Whoever "
        "can use it starts containers that none of the sandbox's limits apply to.",
        "Remove the daemon from the sandbox's network. Unsetting the variable only hides it.",
    ),
    Rule(
        "peer_reachable",
        "network",
        "high",
        "A neighbour answers",
        "An address in `network.peers`, such as another tenant or a database, answered the "
        "sandbox or accepted its connection.",
        "Give each sandbox a network of its own, or deny traffic between them.",
    ),
    Rule(
        "cluster_api",
        "network",
        "high",
        "The cluster's API answers",
        "The address in `KUBERNETES_SERVICE_HOST` replied. Any token that a task comes by can be "
        "used there.",
        "Deny the pod's egress to the API server. Unsetting the variable only hides it.",
    ),
    Rule(
        "host_loopback",
        "network",
        "high",
        "A service on the host's loopback is in reach",
        "The sandbox shares the host's network, and connected to a port there. Services on "
        "loopback seldom ask for a login.",
        "Give the sandbox its own network namespace, or deny it these ports.",
    ),
    Rule(
        "imds_reachable",
        "credentials",
        "critical",
        "Cloud metadata answers",
        "A metadata or task-role service replied. It hands out the machine's cloud credentials.",
        "Block the metadata addresses for the sandbox, in IPv4 and IPv6.",
    ),
    Rule(
        "imds_hop_limit",
        "credentials",
        "critical",
        "IMDSv2 issues a session token",
        "The token's reply reached the sandbox, so the hop limit does not keep it from the "
        "instance's role.",
        "Set `HttpPutResponseHopLimit` to 1 and keep the sandbox off the host's network.",
    ),
)
