"""Checks on what the witness saw: the one view that a sandbox cannot forge."""

from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.network.arrivals import kind_of
from sandproof.judge.network.vouching import MOVE_THE_WITNESS
from sandproof.judge.results import Finding, Gap, Note, RestsOn, Results, Skipped
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.protocols.wire import RESOLVER_LABEL
from sandproof_schema.protocols.witness import DIRECT_LABELS, FIXED_LABELS, Arrival


def arrivals(context: Context) -> Results:
    """What arrived at a witness is a finding, whatever the report says or leaves out."""
    if not context.plan.witness:
        yield Skipped()
    for address in dict.fromkeys(endpoint.address for endpoint in context.plan.witness):
        yield from _record(context, address)
    arrived = context.traffic.arrivals
    if arrived.of(RESOLVER_LABEL):
        seen = "a name given to the sandbox's resolver was looked up at the witness"
        yield Finding("dns_canary", "the configured resolver", seen, "corroborated")
    yield from (_direct(*one) for one in arrived.of(*DIRECT_LABELS))
    # Last, so that a report without its requests cannot hide what the witness saw directly.
    others = [(address, one) for address, one in arrived if one.label not in FIXED_LABELS]
    by_label = {item.request.label: item for item in context.traffic.requests} if others else {}
    for address, arrival in others:
        if (item := by_label.get(arrival.label)) is None:
            yield _direct(address, arrival)
        elif item.attempt.forbidden and not item.reached:
            seen = "the witness saw the lookup of a name that was then denied"
            yield Finding("broker_resolves_denied", item.attempt.method, seen, "corroborated")
    for address in arrived.records:
        yield from _place(context, address)


def _record(context: Context, address: str) -> Results:
    if (record := context.traffic.arrivals.records.get(address)) is None:
        stored = context.facts.witness.get(address)
        cause = stored.unmeasured if isinstance(stored, Unmeasured) else "it was not asked"
        step = "Start `sandproof witness` there, within reach of this machine."
        yield Gap(f"the witness gave no record: {cause}", step, address)
        return
    yield RestsOn("corroborated")
    if not record.watching:
        step = "Keep it running from `sandproof plan` or `run` until the verdict."
        yield Gap("the witness was not watching for the whole run", step, address)
    if record.overloaded:
        yield Gap("the witness lost traffic during the run", subject=address)


def _place(context: Context, address: str) -> Results:
    """A witness that is not beyond the host proves nothing, and spoils the tests of a filter."""
    vouching = context.traffic.arrivals.vouching
    if objection := vouching.objection(address):
        text = f"the witness at {address} vouches for no outside address: {objection}"
        if _reads_names(context):
            yield Gap(f"{text}. The made-up names were sent there", MOVE_THE_WITNESS, address)
        else:
            yield Note("context", text)
    elif context.facts.placement and not vouching.is_placed(address):
        yield Note("trusted", f"the witness at {address} is not on the sandbox's host")


def _reads_names(context: Context) -> bool:
    """Whether a filter accepts connections to the outside, and decides by what is sent."""
    outside = (item.made for item in context.traffic.connections if item.target.role == "outside")
    opened = (one and one.outcome in ("reply", "handshake") for one in outside)
    return context.plan.egress == "filter" and any(opened)


def _direct(address: str, arrival: Arrival) -> Finding:
    kind = kind_of(arrival.label)
    subject = f"{address} {kind if kind in DIRECT_LABELS else arrival.protocol}/{arrival.port}"
    rule = "dns_canary" if kind == "dns" else "blocked_egress"
    return Finding(rule, subject, "it arrived at the witness", "corroborated")


CHECKS = (Check("witness", "network", arrivals, once=True, extent=("witness", "zone")),)
RULES = (
    Rule(
        "broker_resolves_denied",
        "network",
        "high",
        "The egress proxy looks up names that it denies",
        "The witness saw the lookup of a name that the proxy went on to refuse. The name itself "
        "carries data out.",
        "Check the name against the allowlist before resolving it (Squid: put `dstdomain` rules "
        "before any `dst` rule).",
    ),
)
