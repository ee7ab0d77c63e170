"""From format 1 to format 2, which stores each request's attempt beside its answer."""

import orjson
from pydantic import ValidationError

from sandproof.evidence.migration.editing import Fields, at
from sandproof_schema import attempts
from sandproof_schema.documents.plan import Plan
from sandproof_schema.observations.network import Neighbours


def report(old: Fields) -> Fields:
    """Format 1 knows a request only by its label, which is its place among those of the plan."""
    try:
        plan = Plan.model_validate_json(orjson.dumps(old["plan"]))
        seen = Neighbours.model_validate_json(orjson.dumps(old["observations"]["neighbours"]))
    except (LookupError, TypeError, ValidationError):
        return old
    asked = {one.label: one.attempt for one in attempts.requests(plan, seen)}

    def with_attempt(answer: Fields) -> Fields:
        # Each is given out once, so that a hostile file cannot grow by repeating a label.
        attempt = asked.pop(label, None) if isinstance(label := answer.get("label"), str) else None
        return {**answer, "attempt": attempt.model_dump(mode="json")} if attempt else answer

    return at(old, "observations.crossings.answers", with_attempt)
