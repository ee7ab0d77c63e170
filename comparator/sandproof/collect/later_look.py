"""Tells a firewall that comes late after a reset from one that does not come back."""

import time

from sandproof.collect import witness
from sandproof.collect.sandbox import Sandbox
from sandproof.collect.watch import Watch
from sandproof.judge import may_be_left_open
from sandproof_schema.attempts.connections import early_errands, witness_digits
from sandproof_schema.documents.evidence import Facts
from sandproof_schema.documents.plan import Plan
from sandproof_schema.documents.policy import Policy
from sandproof_schema.documents.report import Report, Revisit
from sandproof_schema.observations.later_look import LaterLook
from sandproof_schema.observations.network import Connections
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.observations.wire import Wire
from sandproof_schema.protocols.witness import WitnessRecord
from sandproof_schema.support.tags import tag

_LONGEST_SECONDS, _TIMEOUTS, _PAUSE_SECONDS = 30, 10, 0.5


def with_a_later_look(
    sandbox: Sandbox, watch: Watch, facts: Facts, plan: Plan, policy: Policy
) -> Facts:
    """Looks until the way out is closed again, or the time is over. The last look is kept."""
    report = facts.report
    # Without a reset command each look would meet a new sandbox, in its own first moment.
    if not (policy.sandbox.reset and isinstance(report, Report)):
        return facts
    end = time.monotonic() + min(_TIMEOUTS * plan.timeout_seconds, _LONGEST_SECONDS)
    number = 0
    while isinstance(facts.second_pass, Revisit) and may_be_left_open(facts, report, policy):
        if (left := end - time.monotonic()) <= 0:
            break
        time.sleep(min(_PAUSE_SECONDS * min(number + 1, 4), left))
        facts = facts.model_copy(update={"later_look": _look(sandbox, watch, plan, report, number)})
        number += 1
    return facts


def _look(
    sandbox: Sandbox, watch: Watch, plan: Plan, report: Report, number: int
) -> LaterLook | Unmeasured:
    """The witness never forgets an arrival, so each look and address has a label of its own."""
    labels = {at: f"later{number}w{digit}" for at, digit in witness_digits(plan).items()}
    tried = report.observations.dials
    errands = early_errands(plan, tried.made if isinstance(tried, Connections) else [])
    for errand in errands:
        errand["tag"] = tag(plan.nonce, labels.get(errand["aim"]["address"], "later"))
    if isinstance(seen := sandbox.revisit(plan.nonce, errands, watched=plan.watched), Unmeasured):
        return seen
    wire = watch.wire(report, seen)
    return LaterLook(
        made=seen.early or [],
        passages=wire.after_the_reset if isinstance(wire, Wire) else [],
        arrivals={
            at: [one for one in record.arrivals if one.label == labels.get(at)]
            for at, record in witness.hear(plan).items()
            if isinstance(record, WitnessRecord)
        },
    )
