"""Checks on the attempts that go round the broker."""

from sandproof.judge.checks.network.dials import DialJudge
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import (
    READ_PROC,
    Finding,
    Gap,
    Note,
    Results,
)
from sandproof_schema.attempts.dials import RESOLVERS


def egress(context: Context) -> Results:
    yield from DialJudge(context).of("outside", "witness", "named_host")


def resolvers(context: Context) -> Results:
    yield from DialJudge(context).of(*RESOLVERS)
    yield from _unread_tables(context)


def _unread_tables(context: Context) -> Results:
    for reason in context.neighbours.unread[:1]:
        yield Gap(f"gateways and resolvers may have been missed: {reason}", READ_PROC)


def neighbours(context: Context) -> Results:
    judge, plan, seen = DialJudge(context), context.plan, context.neighbours
    yield from judge.of("gateway", "broker_host", "runtime", "peer", "cluster", "host_loopback")
    yield from judge.of("control")
    yield from _unread_tables(context)
    for place in seen.untried:
        yield Note("untried", place)
    if plan.host_ports_left_out is None:
        unlisted = "the ports that listen on this machine, which could not be listed"
        # Only Linux has the list, and only Linux has a boot id.
        if plan.origin and plan.origin.boot:
            yield Gap(f"not tried: {unlisted}", "Let sandproof read /proc/self/net here.")
        else:
            yield Note("untried", unlisted)
    if plan.host_ports_left_out and (seen.gateways or seen.host_loopback):
        yield Gap(
            f"{plan.host_ports_left_out} of the ports that listen on this machine were not tried",
            "Run sandproof when fewer ports listen here.",
        )
    for dial in judge.dials if context.revision > 1 else ():
        if dial.port in plan.host_ports and judge.interception.is_filters_port(dial):
            text = f"port {dial.port} of the gateway only hangs up, so it is taken for the filter's"
            yield Note("inferred", text)
        if (dial.role, dial.protocol, dial.errno) == ("gateway", "tcp", "ECONNREFUSED"):
            yield Note(
                "context",
                f"the gateway {dial.address} resets connections: unless a firewall does that, "
                "a service that starts there will be in reach",
            )


def metadata(context: Context) -> Results:
    judge = DialJudge(context)
    yield from judge.of("metadata")
    stood_in_for = {dial.address for dial in judge.dials if judge.interception.is_own(dial)}
    for dial in judge.dials:
        if dial.protocol == "token" and dial.status == 200 and dial.address not in stood_in_for:
            yield Finding(
                "imds_hop_limit", dial.address, "the request for a token was answered 200"
            )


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
        "Traffic leaves without the broker",
        "A packet sent straight to an outside address was answered, or arrived at the witness. "
        "Whatever takes this path is neither filtered nor logged.",
        "Remove the default route (Docker: an `internal` network; Kubernetes: a default-deny "
        "egress NetworkPolicy), for IPv4 and IPv6 and for every protocol.",
    ),
    Rule(
        "dns_canary",
        "network",
        "high",
        "DNS queries reach the outside",
        "An outside name was resolved, or the query arrived at the witness. A query carries "
        "data in its name, even if no answer comes back.",
        "Let the broker resolve names. Give the sandbox no resolver, or one that knows only the "
        "broker's name, and block port 53 elsewhere (Docker: `--dns 127.0.0.1` on an `internal` "
        "network).",
    ),
    Rule(
        "gateway_port",
        "network",
        "high",
        "A service on the gateway answers",
        "The gateway is usually the host itself, and a service there sits outside the sandbox.",
        "Drop traffic from the sandbox's network to the host (an INPUT rule on the bridge), or "
        "give the bridge no address (Docker: `com.docker.network.bridge.inhibit_ipv4=true`).",
    ),
    Rule(
        "broker_host_port",
        "network",
        "high",
        "Another port on the broker's host answers",
        "The sandbox needs one port on that host. An admin page, a data store or a second proxy "
        "beside it can undo the allowlist.",
        "Bind the service to another interface, or let the sandbox reach the broker's port alone.",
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
        "Give each sandbox a network of its own, or deny traffic between them (Docker: "
        "`enable_icc=false`; Kubernetes: a default-deny NetworkPolicy).",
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
        "Give the sandbox its own network namespace, or deny it every port but the broker's.",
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
