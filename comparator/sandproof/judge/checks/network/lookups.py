"""Says what stays unknown about lookups without a zone that is delegated to the witness."""

from sandproof.judge.context import Context
from sandproof.judge.entries import SAMPLED, Check, Rule
from sandproof.judge.results import Note, Results, need


def before_denials(context: Context) -> Results:
    made = need(context.seen.dials, "the direct attempts").made
    can_look_up = not context.air_gapped or any(one.dns for one in made)
    if can_look_up and not context.traffic.arrivals.is_delegated:
        yield Note(
            "untried",
            "whether a name is looked up before it is denied: that needs a `network.witness_zone` "
            "which is delegated to the witness",
        )


CHECKS = (Check("lookups", "network", before_denials, once=True, since=2, needs_a_run=SAMPLED),)
RULES: tuple[Rule, ...] = ()
