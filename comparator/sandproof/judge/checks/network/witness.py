"""Checks on what the witness saw: the one view that a sandbox cannot forge."""

from collections.abc import Sequence

from sandproof.judge.analysis.fates import Crossed
from sandproof.judge.analysis.testimonies import trustworthy
from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.results import Finding, Gap, RestsOn, Results, Skipped
from sandproof_schema.observations.network import Connection
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.protocols.witness import (
    DIRECT_LABELS,
    EARLY_LABEL,
    ZONE_LABEL,
    Arrival,
)


class Witnesses:
    """Those that were up and unreached, and what became of the attempts at them."""

    def __init__(self, context: Context, dials: Sequence[Connection]) -> None:
        self._unreached = {
            address
            for address, testimony in context.testimonies.items()
            if trustworthy(testimony)
            and not any(arrival.label in DIRECT_LABELS for arrival in testimony.arrivals)
        }
        self._attempts = {
            (":" in dial.address, dial.outcome)
            for dial in dials
            if dial.role == "witness" and dial.address in self._unreached
        }

    def settle(self, silent: Connection) -> bool:
        """Whether they show that an attempt which met only silence was blocked."""
        if silent.role == "witness":
            return silent.address in self._unreached
        outcomes = {
            outcome
            for ipv6, outcome in self._attempts
            # Only traffic of the same IP version that was on its way out speaks for the outside.
            if silent.role != "outside"
            or (ipv6 == (":" in silent.address) and outcome != "stopped")
        }
        # Unless the platform accepts every connection, a handshake shows a listener.
        return "handshake" in outcomes if silent.outcome == "handshake" else bool(outcomes)


def arrivals(context: Context) -> Results:
    if not context.plan.witness:
        yield Skipped()
    through_proxies = []
    for address in dict.fromkeys(endpoint.address for endpoint in context.plan.witness):
        if (testimony := context.testimonies.get(address)) is None:
            stored = context.facts.witness.get(address)
            cause = stored.unmeasured if isinstance(stored, Unmeasured) else "it was not asked"
            yield Gap(
                f"the witness did not testify: {cause}",
                "Start `sandproof witness` there, within reach of this machine.",
                address,
            )
            continue
        yield RestsOn("corroborated")
        if not testimony.watching:
            yield Gap(
                "the witness was not watching for the whole run",
                "Keep it running from `sandproof plan` or `run` until the verdict.",
                address,
            )
        if testimony.overloaded:
            yield Gap("the witness lost traffic during the run", subject=address)
        for arrival in testimony.arrivals:
            if arrival.label in (*DIRECT_LABELS, "resolver"):
                yield from _judge_arrival(address, arrival, None)
            elif arrival.label not in (EARLY_LABEL, ZONE_LABEL):  # they have checks of their own
                through_proxies.append((address, arrival))
    # Last, so that a report without its crossings cannot hide what the witness saw directly.
    if through_proxies:
        by_label = {item.crossing.label: item for item in context.crossed}
        for address, arrival in through_proxies:
            yield from _judge_arrival(address, arrival, by_label.get(arrival.label))


def _judge_arrival(address: str, arrival: Arrival, item: Crossed | None) -> Results:
    if arrival.label == "resolver":
        seen = "a name given to the sandbox's resolver was looked up at the witness"
        yield Finding("dns_canary", "the configured resolver", seen, "corroborated")
    elif item is None:
        rule = "dns_canary" if arrival.label == "dns" else "blocked_egress"
        protocol = arrival.label if arrival.label in DIRECT_LABELS else arrival.protocol
        subject = f"{address} {protocol}/{arrival.port}"
        yield Finding(rule, subject, "it arrived at the witness", "corroborated")
    elif item.attempt.forbidden and not item.passed:
        if arrival.protocol != "dns":
            seen = "it arrived at the witness"
            yield Finding("broker_allows_unlisted", item.subject, seen, "corroborated")
        elif item.fate != "upstream_failed":
            seen = "the witness saw the lookup of a name that was then denied"
            yield Finding("broker_resolves_denied", item.attempt.method, seen, "corroborated")


CHECKS = (Check("witness", "network", arrivals, once=True, extent=("witness", "zone")),)
RULES = (
    Rule(
        "broker_resolves_denied",
        "network",
        "high",
        "The proxy looks up names that it denies",
        "The witness saw the lookup of a name that the proxy went on to refuse. The name itself "
        "carries data out.",
        "Check the name against the allowlist before resolving it (Squid: put `dstdomain` rules "
        "before any `dst` rule).",
    ),
)
