"""Finishes a run whose logs were read before their lines were due."""

from sandproof.collect.logs.reading import Logs
from sandproof.config import Config
from sandproof.judge import owes_lines, was_read_early
from sandproof_schema.documents.evidence import Evidence, Facts
from sandproof_schema.documents.report import Report


def with_late_lines(evidence: Evidence, config: Config) -> Facts | None:
    """The facts with those logs read again. None for evidence that waits for no line."""
    facts, report = evidence.facts, evidence.facts.report
    if not (evidence.policy and isinstance(report, Report)):
        return None
    stored = {"requests": facts.requests, "alerts": facts.alerts}
    # A log that was whole is kept, since it may have been rotated away by now.
    early = [log for log in stored if was_read_early(stored[log], evidence.policy.logs, report)]
    if not any(owes_lines(log, report, stored) for log in early):
        return None
    read = Logs(config).read(report, waited=config.policy.logs.within_seconds)
    return facts.model_copy(update={log: read[log] for log in early if log in read})
