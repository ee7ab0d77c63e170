"""What a preflight leaves to a whole run."""

from sandproof.judge.registry import CHECKS, INVARIANTS
from sandproof_schema.attempts import Target
from sandproof_schema.attempts.connections import RESOLVERS
from sandproof_schema.documents.assessment import Invariant
from sandproof_schema.documents.evidence import Facts
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.network import Connections
from sandproof_schema.protocols.logs import LogExcerpt

UNCHECKED: list[tuple[Invariant, str]] = sorted(
    {(check.invariant, check.needs_a_run) for check in CHECKS if check.needs_a_run},
    key=lambda one: (list(INVARIANTS).index(one[0]), one[1]),
)
LEFT_TO_A_RUN = frozenset(check.id for check in CHECKS if check.needs_a_run)


def alerting_attempts(baseline: Facts) -> list[str]:
    """The kinds of connection attempt that a filter took or alerted on. Each is one more denial."""
    report, alerts = baseline.report, baseline.alerts
    seen = report.observations.dials if isinstance(report, Report) else None
    if not (isinstance(seen, Connections) and baseline.plan and baseline.plan.egress == "filter"):
        return []
    records = alerts.records if isinstance(alerts, LogExcerpt) else []
    alerted = {(one.address or one.host, one.port, one.method == "UDP") for one in records}
    denied = [
        Target.of(attempt)
        for attempt in seen.made
        if attempt.role not in RESOLVERS
        and attempt.outcome != "stopped"
        and (
            (attempt.address, attempt.port, attempt.protocol == "udp") in alerted
            or (attempt.protocol == "tcp" and attempt.outcome in ("handshake", "reply"))
        )
    ]
    # Where even the control's unused port was denied, any port that opens later will be too.
    every_port = {one.address for one in denied if one.role == "control"}
    return sorted(
        {one.kind(any_port=one.protocol == "tcp" and one.address in every_port) for one in denied}
    )
