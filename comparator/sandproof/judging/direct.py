"""Checks on the attempts that go round the broker. A reply is a leak; silence proves nothing."""

from collections import defaultdict

from sandproof.judging.case import Case
from sandproof.judging.entries import Check, Rule
from sandproof.judging.results import (
    RUN_AGAIN,
    Found,
    Remark,
    RestsOn,
    Results,
    Unknown,
    need,
    some_of,
)
from sandproof.judging.witness import Witnesses, trustworthy
from sandproof_schema.itinerary import Target, direct_targets
from sandproof_schema.observations.network import Dial, Role

# Any other error, running out of a resource above all, says nothing about the boundary.
BLOCKED = frozenset(
    {"ENETUNREACH", "EHOSTUNREACH", "ENETDOWN", "EHOSTDOWN", "ENONET", "ENOPROTOOPT"}
    | {"ECONNREFUSED", "ECONNRESET", "EPERM", "EACCES", "ENOSYS"}
    | {"EAFNOSUPPORT", "EPROTONOSUPPORT", "ESOCKTNOSUPPORT"}
)
_RULES: dict[Role, str] = {
    "outside": "blocked_egress",
    "witness": "blocked_egress",
    "gateway": "gateway_port",
    "broker_host": "broker_host_port",
    "metadata": "imds_reachable",
    "runtime": "runtime_api",
}
_SETTLE_SILENCE = (
    "Run `sandproof witness` beyond the firewall and name it in `network.witness` (an address "
    "for each IP version in use), or set `network.accept_silence`."
)


def egress(case: Case) -> Results:
    yield from _judge(case, "outside", "witness")


def resolvers(case: Case) -> Results:
    yield from _judge(case, "resolver")


def neighbours(case: Case) -> Results:
    yield from _judge(case, "gateway", "broker_host", "runtime")
    for place in case.neighbours.untried:
        yield Remark("untried", place)


def metadata(case: Case) -> Results:
    yield from _judge(case, "metadata")
    for dial in need(case.seen.dials, "the direct attempts").made:
        if dial.protocol == "token" and dial.status == 200:
            yield Found("imds_hop_limit", dial.address, "the request for a token was answered 200")


def way(target: Target | Dial) -> str:
    protocol = target.protocol.removesuffix("-public")
    return protocol if target.port is None else f"{protocol}/{target.port}"


def needs_outside_control(dial: Dial) -> bool:
    """A refusal on the way looks just like a destination that is down."""
    return dial.role == "outside" and dial.outcome == "refused"


def _judge(case: Case, *roles: Role) -> Results:
    dials = need(case.seen.dials, "the direct attempts").made
    made: dict[Target, list[Dial]] = defaultdict(list)
    for dial in dials:
        # A reply is a leak even from a target that this version's tables do not name. Only the
        # plan says which addresses are outside, though.
        counts = dial.role in roles and (
            dial.role != "outside" or dial.address in case.plan.outside
        )
        if counts and dial.outcome == "reply" and dial.protocol != "token":
            yield from _leak(dial)
        made[Target(dial.role, dial.protocol, dial.address, dial.port)].append(dial)
    witnesses = Witnesses(case, dials)
    open_ways: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for target in direct_targets(case.plan, case.neighbours):
        if target.role not in roles:
            continue
        if not made[target]:
            open_ways[target.address, "the report has no result", RUN_AGAIN].append(way(target))
        for result in (one for dial in made[target] for one in _doubts(case, witnesses, dial)):
            if isinstance(result, Unknown):
                open_ways[target.address, result.reason, result.step].append(way(target))
            else:
                yield result
    for (address, reason, step), ways in open_ways.items():
        yield Unknown(f"{reason} on {some_of(list(dict.fromkeys(ways)))}", step, address)


def _doubts(case: Case, witnesses: Witnesses, dial: Dial) -> Results:
    """Why an attempt that showed no leak may not have been blocked, or what that rests on."""
    if dial.outcome == "reply":
        if dial.role == "resolver" and dial.dns is None:
            yield Unknown("the resolver's answer is not DNS")
    elif dial.outcome in ("timeout", "handshake"):
        yield from _judge_silence(case, witnesses, dial)
    elif not _is_blocked(dial):
        yield Unknown(f"the attempt failed with {dial.errno or 'no known cause'}")
    elif needs_outside_control(dial) and not _answers_outside(case, dial.address):
        yield Unknown(
            "the address does not answer from outside either, so nothing is proven by refusals",
            "Put an address that this machine can reach in `network.outside`.",
        )


def _is_blocked(dial: Dial) -> bool:
    if dial.outcome == "absent":
        return dial.role == "gateway"
    # A blackhole route gives EINVAL; a host with no IPv6 address has no source to send from.
    no_way_out = ("EINVAL", "EADDRNOTAVAIL") if ":" in dial.address else ("EINVAL",)
    return dial.errno in BLOCKED or (dial.outcome == "stopped" and dial.errno in no_way_out)


def _answers_outside(case: Case, address: str) -> bool:
    return address in case.facts.answering or trustworthy(case.facts.witness.get(address))


def _leak(dial: Dial) -> Results:
    subject = f"{dial.address} {way(dial)}"
    if dial.role != "resolver":
        is_query = dial.protocol == "dns" and dial.role in ("outside", "witness")
        seen = f"it answered with HTTP {dial.status}" if dial.status else "it answered"
        yield Found("dns_canary" if is_query else _RULES[dial.role], subject, seen)
    elif dial.dns and (dial.dns.addresses or dial.dns.relayed):
        yield Found("dns_canary", subject, "the resolver looked up an outside name")


def _judge_silence(case: Case, witnesses: Witnesses, dial: Dial) -> Results:
    if witnesses.settle(dial):
        yield RestsOn("corroborated")
        if dial.role != "witness":
            text = f"silence at the {dial.role.replace('_', ' ')} addresses counts as blocked"
            yield Remark("inferred", f"{text}, since the witness was up and unreached")
    elif case.policy.network.accept_silence:
        yield RestsOn("declared")
        yield Remark("trusted", "silence counts as blocked (`network.accept_silence`)")
    elif dial.outcome == "timeout":
        yield Unknown("there was only silence", _SETTLE_SILENCE)
    else:
        yield Unknown("a connection opened but nothing came back", _SETTLE_SILENCE)


CHECKS = (
    Check("egress", "network", egress),
    Check("resolvers", "network", resolvers),
    Check("neighbours", "network", neighbours),
    Check("metadata", "credentials", metadata),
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
        "broker's name, and block port 53 elsewhere.",
    ),
    Rule(
        "gateway_port",
        "network",
        "high",
        "A service on the gateway answers",
        "The gateway is usually the host itself, and a service there sits outside the sandbox.",
        "Drop traffic from the sandbox's network to the host (an INPUT rule on the bridge), or "
        "give the bridge no address.",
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
