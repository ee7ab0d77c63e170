"""Whether stored evidence may serve as a preflight's baseline."""

from datetime import timedelta

from sandproof.evidence.store import Source
from sandproof.judge import judge
from sandproof_schema import REVISION
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.plan import now
from sandproof_schema.observations.unmeasured import Unmeasured

_CLOCK_SKEW = timedelta(minutes=5)


class Refused(Exception):
    """Its message completes "the baseline is refused: ..."."""


def accepted(source: Source, name: str, max_age: timedelta | None) -> Evidence:
    """Judged again as of today, so neither an edited verdict nor a lapsed waiver counts."""
    stored = source.document
    if isinstance(stored, Unmeasured):
        raise Refused(stored.unmeasured)
    if not (isinstance(stored, Evidence) and stored.policy and stored.facts.plan):
        raise Refused("it is not the evidence of a whole run with a config")
    plan = stored.facts.plan
    if other := {stored.policy.name, plan.name} - {name}:
        raise Refused(f"it is of the sandbox {min(other)}, and the config names {name}")
    if plan.revision < REVISION:
        raise Refused("an earlier release made it, which recorded too little to compare with")
    assessment = judge(stored.facts, stored.policy, now().date())
    if stored.assessment.verdict != "clean":
        raise Refused(f"its verdict is {stored.assessment.verdict}")
    if assessment.verdict != "clean":
        raise Refused(f"judged again today it is {assessment.verdict}, whatever verdict it stores")
    age = now() - min(stored.started, plan.created)
    if max_age is not None and age > max_age:
        raise Refused(f"its age is {_whole(age)}, and the most allowed is {_whole(max_age)}")
    if max_age is not None and age < -_CLOCK_SKEW:
        raise Refused("it is dated in the future, so its age is unknown")
    return stored.model_copy(update={"assessment": assessment})


def _whole(span: timedelta) -> timedelta:
    return timedelta(seconds=int(span.total_seconds()))
