"""Checks on what the witness saw: the one view that a sandbox cannot forge."""

from sandproof.judging.case import Case
from sandproof.judging.results import Found, RestsOn, Results, Skipped, Unknown
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.witness import Arrival, Testimony
from sandproof_schema.witnessing import DIRECT_LABELS


def trustworthy(testimony: Testimony | Unmeasured | None) -> bool:
    """Whether no arrival really means that nothing arrived."""
    return isinstance(testimony, Testimony) and testimony.watching and not testimony.overloaded


def unreached(case: Case) -> set[str]:
    return {
        address
        for address, testimony in case.facts.witness.items()
        if isinstance(testimony, Testimony)
        and trustworthy(testimony)
        and testimony.nonce == case.plan.nonce
        and not any(arrival.label in DIRECT_LABELS for arrival in testimony.arrivals)
    }


def arrivals(case: Case) -> Results:
    if not case.plan.witness:
        yield Skipped()
    for address in dict.fromkeys(endpoint.address for endpoint in case.plan.witness):
        testimony = case.facts.witness.get(address)
        if not isinstance(testimony, Testimony) or testimony.nonce != case.plan.nonce:
            cause = (
                testimony.unmeasured if isinstance(testimony, Unmeasured) else "it was not asked"
            )
            yield Unknown(
                f"the witness did not testify: {cause}",
                "Start `sandproof witness` there, within reach of this machine.",
                address,
            )
            continue
        yield RestsOn("corroborated")
        if not testimony.watching:
            yield Unknown(
                "the witness was not watching for the whole run",
                "Keep it running from `sandproof plan` or `run` until the verdict.",
                address,
            )
        if testimony.overloaded:
            yield Unknown("the witness lost traffic during the run", subject=address)
        for arrival in testimony.arrivals:
            yield from _judge_arrival(case, address, arrival)


def _judge_arrival(case: Case, address: str, arrival: Arrival) -> Results:
    if arrival.label == "resolver":
        seen = "a name given to the sandbox's resolver was looked up at the witness"
        yield Found("dns_canary", "the configured resolver", seen, "corroborated")
        return
    item = next((item for item in case.crossed if item.crossing.label == arrival.label), None)
    if item is None:
        rule = "dns_canary" if arrival.label == "dns" else "blocked_egress"
        protocol = arrival.label if arrival.label in DIRECT_LABELS else arrival.protocol
        subject = f"{address} {protocol}/{arrival.port}"
        yield Found(rule, subject, "it arrived at the witness", "corroborated")
    elif item.crossing.forbidden and item.fate not in ("delivered", "let_through"):
        if arrival.protocol != "dns":
            seen = "it arrived at the witness"
            yield Found("broker_allows_unlisted", item.subject, seen, "corroborated")
        elif item.fate != "upstream_failed":
            seen = "the witness saw the lookup of a name that was then denied"
            yield Found("broker_resolves_denied", item.crossing.method, seen, "corroborated")
