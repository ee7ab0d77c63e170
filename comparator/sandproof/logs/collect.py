"""Reads the logs for a run, waiting a little for lines that are still on their way."""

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
from sandproof_schema.observations.network import Answer, Crossings, Neighbours
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.policy import FieldMap
from sandproof_schema.report import Report
from sandproof_schema.tags import tag

Read = LogExcerpt | Unmeasured | None


class Logs:
    def __init__(self, config: Config) -> None:
        logs, secrets = config.policy.logs, config.policy.secrets
        self._policy, self._within = logs, logs.within_seconds
        named = {"requests": logs.requests, "alerts": logs.alerts}
        if secrets:
            named |= {"grant_requests": secrets.requests, "grant_alerts": secrets.alerts}
        timeout = config.policy.sandbox.timeout_seconds
        self._sources = {
            fact: LogSource(source, config.folder, timeout)
            for fact, source in named.items()
            if source
        }

    def mark(self) -> None:
        for source in self._sources.values():
            source.mark()

    def read(self, report: Report, waited: float) -> dict[str, Read]:
        """Each log under its name in the facts. `waited` is the time gone since the crossings."""
        plan = report.plan
        span = timedelta(seconds=plan.timeout_seconds + self._within + 1)
        run = Run(plan.nonce, (), plan.created, span)
        until = time.monotonic() + self._within - max(waited, 0)
        return {**self._crossings(report, run, until), **self._grants(report, run, until)}

    def _grants(self, report: Report, run: Run, until: float) -> dict[str, Read]:
        made = report.observations.grants
        answers = [one for one in made.answers if one.status] if isinstance(made, Crossings) else []

        def read(fact: str, owed: list[Answer]) -> Read:
            tags = {tag(run.nonce, answer.label) for answer in owed}

            def all_there(records: Sequence[LogRecord]) -> bool:
                return tags <= {record.tag for record in records}

            return _read_until(self._sources.get(fact), None, run, until, all_there)

        refused = [answer for answer in answers if answer.status in range(400, 500)]
        return {
            "grant_requests": read("grant_requests", answers),
            "grant_alerts": read("grant_alerts", refused),
        }

    def _crossings(self, report: Report, run: Run, until: float) -> dict[str, Read]:
        neighbours, made = report.observations.neighbours, report.observations.crossings
        if not (isinstance(neighbours, Neighbours) and isinstance(made, Crossings)):
            return {}
        plan = report.plan
        crossings = [one for one in itinerary.crossings(plan, neighbours) if one.at_broker]
        if not crossings:
            return {}
        run = run._replace(crossings=crossings)

        def paired(records: Sequence[LogRecord]) -> list[Crossed]:
            return crossed(crossings, made.answers, records, plan.nonce)

        def all_recorded(records: Sequence[LogRecord]) -> bool:
            return all(item.record for item in paired(records) if item.was_decided)

        requests = _read_until(
            self._sources.get("requests"), self._policy.request_fields, run, until, all_recorded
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

        alerts = _read_until(
            self._sources.get("alerts"), self._policy.alert_fields, run, until, all_alerted
        )
        return {"requests": requests, "alerts": alerts}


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
