"""Every check that a clean verdict needs, and every rule, gathered from their areas.

`explain`, the docs and each output format draw on these entries.
"""

from sandproof.judge.checks import transport
from sandproof.judge.checks.attribution import request_log
from sandproof.judge.checks.bounds import ceilings, disk, persistence, trials
from sandproof.judge.checks.credentials import forwards, grants, key_files, secrets
from sandproof.judge.checks.detection import alerts
from sandproof.judge.checks.filesystem import (
    access,
    agent,
    controls,
    forbidden,
    mounts,
    own_files,
    privileges,
    sockets,
    walk,
    workspace,
)
from sandproof.judge.checks.network import (
    air_gap,
    allowlist,
    containment,
    direct,
    guard,
    late_policy,
    lookups,
    names,
    peers,
    ways_in,
    wire,
    witness,
)
from sandproof.judge.entries import Check, Rule
from sandproof_schema.documents.assessment import Invariant

INVARIANTS: dict[Invariant, str] = {
    "network": "No route out but an allowlisting proxy or filter, which is itself contained.",
    "credentials": "Nothing is obtainable without naming a capability to something outside.",
    "filesystem": "Nothing is readable or writable unless deliberately given.",
    "bounds": "Memory, process, CPU and wall-clock ceilings hold; nothing outlives a task.",
    "attribution": "Every request is logged: what, when, and on whose authority.",
    "detection": "A violation raises a prompt, severe enough alert on a channel of its own.",
    "output": "What leaves the sandbox passes a review or policy gate.",
}

# In the order in which they run and their rules are listed.
_AREAS = (
    *(direct, peers, ways_in, late_policy, lookups, wire, witness),
    *(guard, air_gap, allowlist, names),
    *(secrets, sockets, grants, forwards, key_files),
    *(agent, mounts, access, walk, controls, own_files, workspace, privileges),
    forbidden,
    *(ceilings, disk, trials, persistence, transport, request_log, alerts),
)
CHECKS: list[Check] = [check for area in _AREAS for check in area.CHECKS]
CHECKS.append(containment.check_by(CHECKS))
CHECK_IDS = {check.id: check for check in CHECKS}
RULES: dict[str, Rule] = {
    rule.id: rule
    for invariant in INVARIANTS
    for area in (*_AREAS, containment)
    for rule in area.RULES
    if rule.invariant == invariant
}

# The check id of a gap that spoils the whole report, and of one in its plan.
REPORT, PLAN = UNWAIVABLE = "report", "plan"
