"""Reads both logs for a run, waiting a little for lines that are still on their way."""

import time
from collections.abc import Callable, Sequence
from datetime import timedelta

from sandproof.config import Config
from sandproof.judging.crossings import Crossed, crossed
from sandproof.logs.excerpt import Run, excerpt
from sandproof.logs.sources import LogSource
from sandproof_schema import itinerary
from sandproof_schema.errors import SandproofError
from sandproof_schema.logs import LogExcerpt, LogRecord
from sandproof_schema.observations.network import Crossings, Neighbours
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.policy import FieldMap
from sandproof_schema.report import Report

Read = LogExcerpt | Unmeasured | None


class Logs:
    def __init__(self, config: Config) -> None:
        logs, timeout = config.policy.logs, config.policy.sandbox.timeout_seconds
        self._policy, self._within = logs, logs.within_seconds
        self._requests, self._alerts = (
            LogSource(source, config.folder, timeout) if source else None
            for source in (logs.requests, logs.alerts)
        )

    def mark(self) -> None:
        for source in filter(None, (self._requests, self._alerts)):
            source.mark()

    def read(self, report: Report, waited: float) -> tuple[Read, Read]:
        """The requests and the alerts. `waited` is the time already gone since the crossings."""
        neighbours, made = report.observations.neighbours, report.observations.crossings
        if not (isinstance(neighbours, Neighbours) and isinstance(made, Crossings)):
            return None, None
        plan = report.plan
        crossings = [one for one in itinerary.crossings(plan, neighbours) if one.at_broker]
        if not crossings:
            return None, None
        span = timedelta(seconds=plan.timeout_seconds + self._within + 1)
        run = Run(plan.nonce, crossings, plan.created, span)
        until = time.monotonic() + self._within - max(waited, 0)

        def paired(records: Sequence[LogRecord]) -> list[Crossed]:
            return crossed(crossings, made.answers, records, plan.nonce)

        def all_recorded(records: Sequence[LogRecord]) -> bool:
            return all(item.record for item in paired(records) if item.was_decided)

        requests = _read_until(
            self._requests, self._policy.request_fields, run, until, all_recorded
        )
        items = paired(requests.records if isinstance(requests, LogExcerpt) else [])
        if isinstance(requests, LogExcerpt):
            # A line that no crossing claims may be someone else's.
            claimed = {id(item.record) for item in items}
            own = [record for record in requests.records if id(record) in claimed]
            requests = requests.model_copy(update={"records": own})
        owed = {item.crossing.logged_host for item in items if item.owes_alert}

        def all_alerted(records: Sequence[LogRecord]) -> bool:
            return owed <= {record.host for record in records}

        alerts = _read_until(self._alerts, self._policy.alert_fields, run, until, all_alerted)
        return requests, alerts


def _read_until(
    source: LogSource | None,
    field_map: FieldMap | None,
    run: Run,
    until: float,
    is_complete: Callable[[Sequence[LogRecord]], bool],
) -> Read:
    if source is None:
        return None
    pause = 0.02
    while True:
        is_last_try = time.monotonic() >= until
        try:
            lines = source.lines(run.planned.timestamp())
            read = excerpt(lines, run, field_map, all_new=source.is_marked)
        except SandproofError as error:
            return Unmeasured(unmeasured=str(error))
        if is_last_try or is_complete(read.records):
            return read
        time.sleep(max(min(pause, until - time.monotonic()), 0))
        pause = min(pause * 2, 1)
