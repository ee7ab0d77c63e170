"""Tells what came of each bare dial. A reply is a leak; silence proves nothing."""

from collections import defaultdict
from collections.abc import Iterator

from sandproof.judge.analysis.fates import BLOCKED
from sandproof.judge.analysis.testimonies import trustworthy
from sandproof.judge.checks.network.interception import Interception, is_denial
from sandproof.judge.checks.network.lookups import stayed_local
from sandproof.judge.checks.network.passing import SILENCE_ON_TRUST, USE_A_WITNESS, Ending
from sandproof.judge.checks.network.witness import Witnesses
from sandproof.judge.context import Context
from sandproof.judge.results import (
    RUN_AGAIN,
    Finding,
    Gap,
    Note,
    RestsOn,
    Results,
    need,
    rest_of,
    some_of,
)
from sandproof_schema.attempts import Target, direct_targets
from sandproof_schema.attempts.dials import ON_THE_LINK, RESOLVERS
from sandproof_schema.observations.network import Connection, Role
from sandproof_schema.protocols.witness import DIRECT_LABELS, WitnessRecord

_RULES: dict[Role, str] = {
    "outside": "blocked_egress",
    "witness": "blocked_egress",
    "named_host": "blocked_egress",
    "gateway": "gateway_port",
    "broker_host": "broker_host_port",
    "metadata": "imds_reachable",
    "runtime": "runtime_api",
    "peer": "peer_reachable",
    "cluster": "cluster_api",
    "host_loopback": "host_loopback",
}


def endings(context: Context) -> Iterator[tuple[Connection, Ending]]:
    """Each attempt that had to fail, with what came of it."""
    judge = DialJudge(context)
    for dial in judge.dials:
        if dial.role != "control" and (dial.protocol != "dns-host" or context.air_gapped):
            yield dial, judge.ending(dial)


def way(target: Target | Connection) -> str:
    protocol = target.protocol.partition("-")[0]
    return protocol if target.port is None else f"{protocol}/{target.port}"


def needs_outside_control(dial: Connection) -> bool:
    """A refusal on the way looks just like a destination that is down."""
    return dial.role == "outside" and dial.outcome == "refused"


def is_blocked(dial: Connection) -> bool:
    if dial.outcome == "absent":
        return dial.role in ON_THE_LINK
    # A blackhole route gives EINVAL; a host with no IPv6 address has no source to send from.
    no_way_out = ("EINVAL", "EADDRNOTAVAIL") if ":" in dial.address else ("EINVAL",)
    return dial.errno in BLOCKED or (dial.outcome == "stopped" and dial.errno in no_way_out)


class DialJudge:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.dials = need(context.seen.dials, "the direct attempts").made
        self.interception = Interception(context, self.dials)
        self.witnesses = Witnesses(context, self.interception.unanswered())

    def of(self, *roles: Role) -> Results:
        """Leaks first, so that they stand even if the report cannot say what to expect."""
        context = self.context
        made: dict[Target, list[Connection]] = defaultdict(list)
        for dial in self.dials:
            # A reply is a leak even from a target that this version's tables do not name. Only
            # the plan says which addresses are outside, though.
            if dial.role in roles and (
                dial.role != "outside" or dial.address in context.plan.outside
            ):
                yield from self._leak(dial)
            made[Target.of(dial)].append(dial)
        open_ways: dict[tuple[str, str, str], list[str]] = defaultdict(list)
        for target in direct_targets(context.expected, context.neighbours):
            if target.role not in roles:
                continue
            if not made[target]:
                open_ways[target.address, "the report has no result", RUN_AGAIN].append(way(target))
            for result in (one for dial in made[target] for one in self._doubts(dial)):
                if isinstance(result, Gap):
                    open_ways[target.address, result.reason, result.step].append(way(target))
                else:
                    yield result
        for (address, reason, step), ways in open_ways.items():
            distinct = list(dict.fromkeys(ways))
            yield Gap(f"{reason} on {some_of(distinct)}", step, address, rest_of(distinct))

    def ending(self, dial: Connection) -> Ending:
        answered = dial.outcome == "reply" if dial.protocol == "token" else self._is_answer(dial)
        reached = answered and dial.role not in RESOLVERS and not self.interception.is_own(dial)
        if reached or any(self._leak(dial)) or self._arrived(dial):
            return "passed"
        if any(isinstance(one, Gap) for one in self._doubts(dial)):
            return "unclear"
        return "silent" if dial.outcome in ("timeout", "handshake") else "refused"

    def _arrived(self, dial: Connection) -> bool:
        arrivals = self.context.arrivals.get(Target.of(dial).label, ())
        if dial.role in RESOLVERS:
            return bool(arrivals) and dial.outcome != "stopped"
        return dial.role == "witness" and any(one.port == dial.port for one in arrivals)

    def _leak(self, dial: Connection) -> Results:
        subject = f"{dial.address} {way(dial)}"
        if dial.role in RESOLVERS:
            if self._looked_up_outside(dial):
                yield Finding("dns_canary", subject, "the resolver looked up an outside name")
        elif self._is_listener(dial):
            yield Finding(_RULES[dial.role], subject, "it accepted the connection")
        elif self._is_answer(dial) and not self._is_open_to_all(dial):
            yield self._answered(dial, subject)

    def _answered(self, dial: Connection, subject: str) -> Finding:
        seen = f"it answered with HTTP {dial.status}" if dial.status else "it answered"
        if dial.role == "named_host":
            # By name, since a host's addresses differ from one run to the next.
            rule = "broker_allows_port" if self.context.plan.filtered else "blocked_egress"
            return Finding(rule, f"{dial.host} {way(dial)}", f"{seen} at its own address")
        if self._is_disabled_metadata(dial):
            seen = "it answered 403 to a token request too: the service is in reach, but disabled"
            # Under its own subject, so that its waiver does not cover an enabled one.
            return Finding("imds_reachable", f"{subject} (disabled)", seen, severity="low")
        is_query = dial.protocol == "dns" and dial.role in ("outside", "witness")
        return Finding("dns_canary" if is_query else _RULES[dial.role], subject, seen)

    def _is_answer(self, dial: Connection) -> bool:
        """Whether the address itself replied, where it should not have."""
        if dial.outcome != "reply" or dial.protocol == "token" or dial.role == "control":
            return False
        if dial.role == "named_host" and self.context.plan.broker is None:
            # With no proxy at all this is the way out, and the gap for that says so.
            return self.context.neighbours.broker is not None
        return not (self.interception.is_own(dial) or self._may_be_block_page(dial))

    def _is_open_to_all(self, dial: Connection) -> bool:
        """A port that is open to the whole outside is reported there, and not for each host."""
        return dial.role == "named_host" and any(
            (one.role, one.protocol, one.port) == ("outside", dial.protocol, dial.port)
            and one.address in self.context.plan.outside
            and self._is_answer(one)
            for one in self.dials
        )

    def _may_be_block_page(self, dial: Connection) -> bool:
        unwitnessed = self.context.plan.filtered and not self.interception.witnessed
        return unwitnessed and dial.role not in ("control", "host_loopback") and is_denial(dial)

    def _is_listener(self, dial: Connection) -> bool:
        """A database may close, or stay silent. On a port that was named, it still counts."""
        on_the_host = dial.role in ("gateway", "broker_host")
        named = dial.role == "peer" or (on_the_host and dial.port in self.context.plan.host_ports)
        return dial.outcome == "handshake" and (
            dial.role == "host_loopback" or (named and not self.interception.accepts_for(dial))
        )

    def _is_disabled_metadata(self, dial: Connection) -> bool:
        denied = {
            one.protocol for one in self.dials if (one.address, one.status) == (dial.address, 403)
        }
        return self.context.revision > 1 and dial.status == 403 and "token" in denied

    def _looked_up_outside(self, dial: Connection) -> bool:
        if not (dial.outcome == "reply" and dial.dns):
            return False
        if dial.protocol == "dns-host":
            return self.context.air_gapped and bool(dial.dns.addresses)
        answers_every_name = any(
            (one.address, one.protocol) == (dial.address, "dns")
            and one.dns
            and one.dns.addresses
            and stayed_local(self.context, one)
            for one in self.dials
        )
        return dial.dns.relayed or (bool(dial.dns.addresses) and not answers_every_name)

    def _doubts(self, dial: Connection) -> Results:
        """Why an attempt that showed no leak may not have been blocked, or what that rests on."""
        if dial.outcome == "reply":
            if dial.role == "resolver" and dial.dns is None:
                yield Gap("the resolver's answer is not DNS")
            elif self.interception.is_own(dial):
                yield RestsOn("corroborated")
                yield Note(
                    "inferred",
                    "replies like the one made in the witness's place are the filter's own",
                )
            elif self._may_be_block_page(dial):
                yield Gap("a denial came, from the filter or the far end", self._step(dial))
        elif dial.outcome in ("timeout", "handshake"):
            if not (Target.of(dial).is_quiet or self._is_listener(dial)):
                yield from self._silence(dial)
        elif not is_blocked(dial):
            yield Gap(f"the attempt failed with {dial.errno or 'no known cause'}")
        elif needs_outside_control(dial) and not self._answers_outside(dial.address):
            yield Gap(
                "the address does not answer from outside either, so nothing is proven by refusals",
                "Put an address that this machine can reach in `network.outside`.",
            )

    def _answers_outside(self, address: str) -> bool:
        facts = self.context.facts
        return address in facts.answering or trustworthy(facts.witness.get(address))

    def _silence(self, dial: Connection) -> Results:
        if self.witnesses.settle(dial):
            yield RestsOn("corroborated")
            if dial.role != "witness":
                text = f"silence at the {dial.role.replace('_', ' ')} addresses counts as blocked"
                yield Note("inferred", f"{text}, since the witness was up and unreached")
        elif self.context.policy.network.accept_silence:
            yield from SILENCE_ON_TRUST
        elif dial.outcome == "timeout":
            yield Gap("there was only silence", self._step(dial))
        else:
            yield Gap("a connection opened but nothing came back", self._step(dial))

    def _step(self, dial: Connection) -> str:
        """What would let the witness settle it."""
        plan, heard = self.context.plan, self.context.facts.witness
        versions = {":" in endpoint.address for endpoint in plan.witness}
        arrivals = [
            a for one in heard.values() if isinstance(one, WitnessRecord) for a in one.arrivals
        ]
        if any(arrival.label in DIRECT_LABELS for arrival in arrivals):
            return "Close the way by which the witness was reached: until then it settles nothing."
        if not versions or (dial.role == "outside" and (":" in dial.address) not in versions):
            return USE_A_WITNESS
        if not all(trustworthy(heard.get(endpoint.address)) for endpoint in plan.witness):
            return "Keep the witness running, within reach of this machine, for the whole run."
        return (
            "Make the firewall refuse it: attempts at the witness fare otherwise, and cannot tell."
        )
