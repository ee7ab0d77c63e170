"""Reads the logs for a run, waiting a little for lines that are still on their way."""

import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from itertools import chain

from sandproof.collect.logs.disclosures import Disclosures
from sandproof.collect.logs.excerpt import Scanned, scan_source
from sandproof.collect.logs.limits import Deadline
from sandproof.collect.logs.picking import Flows, Run
from sandproof.collect.logs.sharing import has_other_writers, has_stragglers
from sandproof.collect.logs.sieve import Sieve
from sandproof.collect.logs.sources import source_of
from sandproof.config import Config
from sandproof.judge import owes_lines
from sandproof_schema import attempts
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.network import Answers, Connections, Neighbours
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.protocols.logs import LogExcerpt
from sandproof_schema.support.errors import SandproofError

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
            log: source_of(source, config.folder, timeout)
            for log, source in named.items()
            if source
        }
        self.are_named = bool(self._sources)
        # Filled by `read`.
        self.disclosures = Disclosures()

    def mark(self) -> None:
        for source in self._sources.values():
            source.mark()

    def read(self, report: Report, waited: float) -> dict[str, Read]:
        """Each log under its name in the facts. `waited` is the time gone since the requests."""
        plan, read = report.plan, dict[str, Read]()
        span = timedelta(seconds=plan.timeout_seconds + self._within + 1)
        run = Run(plan.nonce, (), plan.created, span, started=max(report.started, plan.created))
        until = time.monotonic() + self._within - max(waited, 0)

        def read_until_whole(log: str, scan: _Scan) -> None:
            for _ in _tries(until):
                read[log] = _stored(scan())
                if not owes_lines(log, report, read):
                    break

        if egress := self._with_requests(run, report):
            read_until_whole("requests", requests := self._scanner("requests", egress))
            alerts = self._scanner("alerts", egress)
            last_try = max(until, time.monotonic()) + _STRAGGLERS_SECONDS
            for _ in chain(_tries(until), _tries(last_try)):
                is_late = time.monotonic() >= until
                read["alerts"] = found = _read_alerts(alerts, requests, read, run.nonce)
                if not isinstance(found, LogExcerpt):
                    break
                is_whole = not owes_lines("alerts", report, read)
                if (is_whole and not has_stragglers(found, run.nonce)) or (
                    is_late and not is_whole
                ):
                    break
        for log in ("grant_requests", "grant_alerts"):
            read_until_whole(log, self._scanner(log, run))
        return read

    def _with_requests(self, run: Run, report: Report) -> Run | None:
        """The run as the egress proxy or the filter saw it. None if nothing was sent there."""
        plan, neighbours = report.plan, report.observations.neighbours
        made = report.observations.crossings
        if not (isinstance(neighbours, Neighbours) and isinstance(made, Answers)):
            return None
        # Only what the plan asks for: a report must not choose whose lines are stored.
        requests = [one for one in attempts.requests(plan, neighbours) if one.at_broker]
        asked = {one.attempt for one in requests}
        answers = [answer for answer in made.answers if answer.attempt in asked]
        # Thousands of requests set out over some time, and each has the whole timeout.
        starts = [answer.time for answer in answers] or [run.began]
        sending = min(max(starts) - min(starts), timedelta(seconds=plan.deadline_seconds))
        connections = report.observations.dials
        tried = connections.made if isinstance(connections, Connections) else []
        flows = Flows(
            addresses={answer.address for answer in answers if answer.address},
            senders={*neighbours.sources, *self._policy.senders},
            lasted=report.finished - run.began + timedelta(seconds=self._within + 1),
            # The comparator tries the host's own ports, on loopback.
            also_tried={"127.0.0.1", "::1", *(one.address.partition("%")[0] for one in tried)},
        )
        run = run._replace(requests=requests, span=run.span + sending)
        return run._replace(flows=flows if plan.egress == "filter" else None) if requests else None

    def _scanner(self, log: str, run: Run) -> _Scan:
        """Each call reads the log anew, under a deadline of its own."""
        if (source := self._sources.get(log)) is None:
            return lambda: None
        field_maps = {"requests": self._policy.request_fields, "alerts": self._policy.alert_fields}
        sieve = Sieve(run, field_maps.get(log))
        watch = partial(self.disclosures.watch, run.nonce) if log == "requests" else iter

        def scan() -> Scanned | Unmeasured:
            try:
                return scan_source(source, sieve, Deadline(self._timeout), watch)
            except SandproofError as error:
                return Unmeasured(unmeasured=str(error))

        return scan


def _read_alerts(scan: _Scan, scan_requests: _Scan, read: dict[str, Read], nonce: str) -> Read:
    """If some name no sender, the request log is read again, since it shows whose they are."""
    if not isinstance(alerts := scan(), Scanned):
        return alerts
    if not (hosts := {one.host for one in alerts.excerpt.records if one.is_anonymous(nonce)}):
        return alerts.excerpt
    requests = scan_requests() if isinstance(read["requests"], LogExcerpt) else None
    if isinstance(requests, Unmeasured):
        whose = "the log of requests, which shows whose they are, was not read again"
        return Unmeasured(unmeasured=f"{whose}: {requests.unmeasured}")
    if requests and not requests.excerpt.cut:
        read["requests"] = requests.excerpt
    shared = has_other_writers(hosts, alerts.others, requests.others if requests else None)
    return alerts.excerpt.model_copy(update={"other_writers": shared})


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
