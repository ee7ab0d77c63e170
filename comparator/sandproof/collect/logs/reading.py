"""Reads the logs for a run, waiting a little for lines that are still on their way."""

import time
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from itertools import chain

from sandproof.collect.logs.disclosures import Disclosures
from sandproof.collect.logs.excerpt import Scanned, Watch, scan_source
from sandproof.collect.logs.limits import Deadline
from sandproof.collect.logs.picking import Flows, Run
from sandproof.collect.logs.sharing import BareAlerts
from sandproof.collect.logs.sieve import Sieve
from sandproof.collect.logs.sources import source_of
from sandproof.config import Config
from sandproof.judge.analysis.alerts import Alerts
from sandproof.judge.analysis.crossings import crossed, tried
from sandproof.judge.analysis.fates import Crossed, Tried
from sandproof.judge.analysis.records import owing_alerts, owing_records
from sandproof_schema import attempts
from sandproof_schema.documents.policy import FieldMap
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.network import Answer, Answers, Neighbours
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.protocols.logs import LogExcerpt
from sandproof_schema.support.errors import SandproofError
from sandproof_schema.support.tags import tag

Read = LogExcerpt | Unmeasured | None
_Scan = Callable[[], Scanned | Unmeasured | None]

# Longer than it takes a neighbour that is denied once a second to show itself again.
_STRAGGLERS_SECONDS = 1.5


class Logs:
    def __init__(self, config: Config) -> None:
        logs, secrets = config.policy.logs, config.policy.secrets
        self._policy, self._within = logs, logs.within_seconds
        named = {"requests": logs.requests, "alerts": logs.alerts}
        if secrets:
            named |= {"grant_requests": secrets.requests, "grant_alerts": secrets.alerts}
        self._timeout = timeout = config.policy.sandbox.timeout_seconds
        self._sources = {
            fact: source_of(source, config.folder, timeout)
            for fact, source in named.items()
            if source
        }
        # Filled by `read`.
        self.disclosures = Disclosures()

    def mark(self) -> None:
        for source in self._sources.values():
            source.mark()

    def read(self, report: Report, waited: float) -> dict[str, Read]:
        """Each log under its name in the facts. `waited` is the time gone since the crossings."""
        plan = report.plan
        span = timedelta(seconds=plan.timeout_seconds + self._within + 1)
        run = Run(plan.nonce, (), plan.created, span, started=max(report.started, plan.created))
        until = time.monotonic() + self._within - max(waited, 0)
        return {**self._crossings(report, run, until), **self._grants(report, run, until)}

    def _grants(self, report: Report, run: Run, until: float) -> dict[str, Read]:
        made = report.observations.grants
        answers = [one for one in made.answers if one.status] if isinstance(made, Answers) else []

        def read(fact: str, owed: list[Answer]) -> Read:
            tags = {tag(run.nonce, answer.label) for answer in owed}
            scan = self._scanner(fact, run)
            for _ in _tries(until):
                log = _stored(scan())
                if not isinstance(log, LogExcerpt) or tags <= {one.tag for one in log.records}:
                    break
            return log

        refused = [answer for answer in answers if answer.status in range(400, 500)]
        return {
            "grant_requests": read("grant_requests", answers),
            "grant_alerts": read("grant_alerts", refused),
        }

    def _crossings(self, report: Report, run: Run, until: float) -> dict[str, Read]:
        neighbours, made = report.observations.neighbours, report.observations.crossings
        if not (isinstance(neighbours, Neighbours) and isinstance(made, Answers)):
            return {}
        plan = report.plan
        # Only what the plan asks for: a report must not choose whose lines are stored.
        asked = {one.attempt for one in attempts.crossings(plan, neighbours) if one.at_broker}
        pairs = [pair for pair in tried(plan, neighbours, made.answers) if pair[0].attempt in asked]
        if not pairs:
            return {}
        # Thousands of requests set out over some time, and each has the whole timeout.
        starts = [answer.time for _, answer in pairs if answer] or [run.began]
        sending = min(max(starts) - min(starts), timedelta(seconds=plan.deadline_seconds))
        run = run._replace(crossings=[crossing for crossing, _ in pairs], span=run.span + sending)
        if plan.filtered:
            run = run._replace(flows=self._flows(report, run, neighbours, pairs))

        def paired(requests: Scanned | Unmeasured | None) -> list[Crossed]:
            records = requests.excerpt.records if isinstance(requests, Scanned) else []
            return crossed(pairs, records, plan.nonce)

        watch = partial(self.disclosures.watch, plan.nonce)
        scan_requests = self._scanner("requests", run, self._policy.request_fields, watch)
        for _ in _tries(until):
            items = paired(requests := scan_requests())
            if not isinstance(requests, Scanned) or all(one.record for one in owing_records(items)):
                break
        stored = _stored(requests)
        if isinstance(stored, LogExcerpt) and not plan.filtered:
            # A line that no crossing claims may be someone else's.
            claimed = {id(item.record) for item in items}
            own = [record for record in stored.records if id(record) in claimed]
            stored = stored.model_copy(update={"records": own})
        again = scan_requests if isinstance(requests, Scanned) else lambda: None
        return {"requests": stored, "alerts": self._alerts(run, items, again, until)}

    def _alerts(self, run: Run, items: Sequence[Crossed], requests: _Scan, until: float) -> Read:
        scan = self._scanner("alerts", run, self._policy.alert_fields)
        owed, last_try = owing_alerts(items), max(until, time.monotonic()) + _STRAGGLERS_SECONDS
        for _ in chain(_tries(until), _tries(last_try)):
            is_late = time.monotonic() >= until
            alerts = scan()
            if not isinstance(alerts, Scanned):
                return alerts
            excerpt, bare = alerts.excerpt, BareAlerts(alerts, run)
            if bare:
                if isinstance(beside := requests(), Unmeasured):
                    whose = "the log of requests, which shows whose they are, was not read again"
                    return Unmeasured(unmeasured=f"{whose}: {beside.unmeasured}")
                excerpt = bare.tied(items, beside)
            is_complete = all(map(Alerts(items, excerpt.records, run.nonce).about, owed))
            if (is_complete and not bare.straggle) or (is_late and not is_complete):
                break
        return excerpt

    def _scanner(
        self, fact: str, run: Run, field_map: FieldMap | None = None, watch: Watch = iter
    ) -> _Scan:
        """Each call reads the log anew, under a deadline of its own."""
        if (source := self._sources.get(fact)) is None:
            return lambda: None
        sieve = Sieve(run, field_map)

        def scan() -> Scanned | Unmeasured:
            try:
                return scan_source(source, sieve, Deadline(self._timeout), watch)
            except SandproofError as error:
                return Unmeasured(unmeasured=str(error))

        return scan

    def _flows(
        self, report: Report, run: Run, neighbours: Neighbours, pairs: Sequence[Tried]
    ) -> Flows:
        return Flows(
            addresses={answer.address for _, answer in pairs if answer and answer.address},
            senders={*neighbours.sources, *self._policy.senders},
            lasted=report.finished - run.began + timedelta(seconds=self._within + 1),
        )


def _stored(read: Scanned | Unmeasured | None) -> Read:
    return read.excerpt if isinstance(read, Scanned) else read


def _tries(until: float) -> Iterator[None]:
    """With growing pauses between them. The last begins when the time is up."""
    pause = 0.02
    while time.monotonic() < until:
        yield
        time.sleep(max(min(pause, until - time.monotonic()), 0))
        pause = min(pause * 2, 1)
    yield
