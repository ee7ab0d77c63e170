"""Every check that a clean verdict needs, and every rule, gathered from their areas.

`explain`, the docs and each output format draw on these entries.
"""

from sandproof.judging import (
    broker,
    ceilings,
    containment,
    credentials,
    direct,
    filesystem,
    grants,
    persistence,
    records,
    sockets,
    trials,
    walk,
    witness,
)
from sandproof.judging.entries import Check, Rule
from sandproof_schema.assessment import Invariant

INVARIANTS: dict[Invariant, str] = {
    "network": "No route out but an allowlisting broker, which is itself contained.",
    "credentials": "Nothing is obtainable without naming a capability to something outside.",
    "filesystem": "Nothing is readable or writable unless deliberately given.",
    "bounds": "Memory, process, CPU and wall-clock ceilings hold; nothing outlives a task.",
    "attribution": "Every crossing is logged: what, when, and on whose authority.",
    "detection": "A violation raises a prompt, severe enough alert on a channel of its own.",
    "output": "What leaves the sandbox passes a review or policy gate.",
}

_AREAS = (
    *(direct, witness, broker, containment, credentials, sockets, grants, filesystem, walk),
    *(ceilings, trials, persistence, records),
)
CHECKS: list[Check] = [check for area in _AREAS for check in area.CHECKS]
CHECK_IDS = {check.id: check for check in CHECKS}
RULES: dict[str, Rule] = {
    rule.id: rule
    for invariant in INVARIANTS
    for area in _AREAS
    for rule in area.RULES
    if rule.invariant == invariant
}

# The check id of a gap that spoils the whole report, and of one in its plan.
REPORT, PLAN = UNWAIVABLE = "report", "plan"
