"""What a delegated zone shows about lookups, and what stays unknown without one."""

from sandproof.judge.analysis.testimonies import trustworthy
from sandproof.judge.context import Context
from sandproof.judge.entries import SAMPLED, Check, Rule
from sandproof.judge.results import Note, Results, need
from sandproof_schema.attempts.dials import Target
from sandproof_schema.observations.network import Connection
from sandproof_schema.protocols.witness import ZONE_LABEL


def is_delegated(context: Context) -> bool:
    """Whether the comparator's own lookup in the zone came to the witness."""
    return any(
        trustworthy(heard)
        and any((one.label, one.protocol) == (ZONE_LABEL, "dns") for one in heard.arrivals)
        for heard in context.testimonies.values()
    )


def stayed_local(context: Context, made_up: Connection) -> bool:
    """Whether the answer for a made-up name is shown to have been made up too."""
    if context.air_gapped or not is_delegated(context) or not made_up.dns or made_up.dns.relayed:
        return False
    label = Target.of(made_up).label
    return all(
        trustworthy(heard) and all(arrival.label != label for arrival in heard.arrivals)
        for heard in context.facts.witness.values()
    )


def before_denials(context: Context) -> Results:
    dials = need(context.seen.dials, "the direct attempts").made
    if is_delegated(context):
        return
    if not context.air_gapped or any(dial.dns for dial in dials):
        yield Note(
            "untried",
            "whether a name is looked up before it is denied: that needs a `network.witness_zone` "
            "which is delegated to the witness",
        )


CHECKS = (Check("lookups", "network", before_denials, once=True, since=2, needs_a_run=SAMPLED),)
RULES: tuple[Rule, ...] = ()
