"""Whether the plan that the probe followed asked for all that the policy needs."""

from collections.abc import Callable, Iterator
from operator import eq, ge, le
from typing import Any

from sandproof.judging.case import Case
from sandproof.judging.results import Unknown
from sandproof.planning import plan_for
from sandproof_schema.assessment import Invariant
from sandproof_schema.plan import Plan

# How each field of the followed plan must compare with the one that the policy would give.
_FIELDS: tuple[tuple[Invariant, Callable[[Any, Any], bool], tuple[str, ...]], ...] = (
    ("network", eq, ("target", "broker", "allowed", "zone")),
    ("network", ge, ("outside", "witness", "staging", "forbidden")),
    ("network", le, ("wildcards",)),
    ("credentials", ge, ("granted", "credential_files", "link_local_metadata")),
    ("credentials", le, ("placeholder_digests",)),
    ("credentials", eq, ("secrets",)),
    ("filesystem", eq, ("workspace",)),
    ("bounds", le, ("persistent",)),
)
# The checks that look at less when a field covers less.
_CHECKS_OF_FIELD = {
    "outside": ("egress", "allowlist"),
    "witness": ("witness",),
    "zone": ("witness",),
    **dict.fromkeys(("staging", "forbidden", "wildcards"), ("allowlist",)),
    "credential_files": ("credential_files",),
    "link_local_metadata": ("metadata",),
    "placeholder_digests": (
        *("environment", "process_environments", "command_lines", "credential_files"),
    ),
    "secrets": ("grants",),
    "persistent": ("markers",),
}
_USE_A_PLAN = "Make a plan with `sandproof plan`, give it to the probe, and pass it as --plan."


def shortfalls(case: Case) -> Iterator[tuple[Invariant, Unknown]]:
    if case.facts.plan is None:
        yield "network", Unknown("no plan was given, so the report may be a replay", _USE_A_PLAN)
    if not case.configured:
        return
    wanted = plan_for(case.policy, case.plan.nonce, case.plan.created)
    for invariant, covers, names in _FIELDS:
        for name in names:
            followed, needed = (_comparable(getattr(plan, name)) for plan in (case.plan, wanted))
            if not covers(followed, needed):
                reason = "the probe's plan differs from what the config asks for"
                yield invariant, Unknown(reason, _USE_A_PLAN, name)


def narrowed_checks(old: Plan, new: Plan) -> dict[str, str]:
    """The checks that the new plan asks less of, each with the reason."""
    return {
        check: f"the new run's plan covers less ({name})"
        for _, covers, names in _FIELDS
        for name in names
        if not covers(_comparable(getattr(new, name)), _comparable(getattr(old, name)))
        for check in _CHECKS_OF_FIELD.get(name, ())
    }


def _comparable(value: object) -> object:
    return set(value) if isinstance(value, list) else value
