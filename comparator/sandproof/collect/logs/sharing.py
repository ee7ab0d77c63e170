"""Tells whether alerts that name no sender and no run are this run's.

They are, where only this sandbox causes any. The request log and the run's own count of its denials
show whether that is so.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from sandproof.collect.logs.excerpt import Scanned
from sandproof.collect.logs.picking import MOST_HOSTS_BESIDE, Run
from sandproof.judge.analysis.fates import Crossed
from sandproof.judge.analysis.records import MIXED_NAMES, owing_alerts
from sandproof_schema.protocols.logs import LogExcerpt, LogRecord

# A run sends its requests in one burst, whose first and last carry the nonce.
_BURST_SLACK = timedelta(seconds=0.25)
_COARSEST_STAMP = timedelta(seconds=1)


class BareAlerts:
    def __init__(self, alerts: Scanned, run: Run) -> None:
        self._alerts, self._run = alerts, run
        records = alerts.excerpt.records
        self._marked = list(filter(run.is_named_in, records))
        self._by_host: dict[str, list[LogRecord]] = defaultdict(list)
        for record in filter(self._is_bare, records):
            self._by_host[record.host].append(record)

    def __bool__(self) -> bool:
        return bool(self._by_host)

    @property
    def straggle(self) -> bool:
        """Whether one came after the burst. If it is another's, more may follow."""
        last = max(_times(self._marked), default=None)
        times = [time for lines in self._by_host.values() for time in _times(lines)]
        return last is not None and any(time > last + _BURST_SLACK for time in times)

    def tied(self, items: Sequence[Crossed], requests: Scanned | None) -> LogExcerpt:
        """The excerpt, without those that may be someone else's."""
        excerpt, untied = self._alerts.excerpt, set(self._by_host)
        if not self._has_other_writers(requests):
            # Of a flow, every packet may be logged.
            untied = set() if self._run.flows else self._miscounted(items, requests)
        kept = [one for one in excerpt.records if not (self._is_bare(one) and one.host in untied)]
        return excerpt.model_copy(
            update={"records": kept, "untied": sorted({*untied, *excerpt.untied})}
        )

    def _is_bare(self, record: LogRecord) -> bool:
        return not (record.principal or record.client or self._run.is_named_in(record))

    def _has_other_writers(self, requests: Scanned | None) -> bool:
        unasked = self._alerts.beside.bare
        if requests is None or len(unasked) >= MOST_HOSTS_BESIDE:
            return bool(unasked)
        asked_by_the_task, _, denied_to_others = requests.beside
        # If some of those raised no alert here, then the others' alerts go elsewhere.
        may_be_here = denied_to_others and denied_to_others <= self._by_host.keys()
        return bool(unasked - asked_by_the_task or may_be_here)

    def _miscounted(self, items: Sequence[Crossed], requests: Scanned | None) -> set[str]:
        """The hosts whose alerts are not one for each denial."""
        records = requests.excerpt.records if requests else []
        logged = Counter(one.host for one in records if one.decision == "deny")
        asked = Counter(name for item in items for name in item.crossing.names)
        # An alert for one with mixed names may give either.
        plain = [item for item in owing_alerts(items) if item.attempt.purpose not in MIXED_NAMES]
        owed = Counter(item.crossing.logged_host for item in plain)
        allowed = {item.crossing.logged_host for item in items if item.attempt.permitted}
        by_the_task = logged - asked
        repeats = max(Counter(one.host for one in self._marked).values(), default=1)
        counts = {host: len(lines) for host, lines in self._by_host.items() if host not in allowed}
        if any(n > repeats * (asked[host] + by_the_task[host]) for host, n in counts.items()):
            return set(self._by_host)
        short = {host for host, n in counts.items() if n < owed[host] + by_the_task[host]}
        merges_repeats = self._merges_repeats({host: owed[host] for host in allowed})
        widest = _spread(self._marked) + _COARSEST_STAMP
        scattered = {host for host in counts if _spread(self._by_host[host]) > widest}
        return (scattered - by_the_task.keys()) | (set() if merges_repeats else short)

    def _merges_repeats(self, owed: Mapping[str, int]) -> bool:
        """An allowed host is denied twice on each of several ports, so this shows there."""
        return any(0 < len(self._by_host.get(host, ())) < count for host, count in owed.items())


def _times(records: Sequence[LogRecord]) -> list[datetime]:
    return [record.time for record in records if record.time]


def _spread(records: Sequence[LogRecord]) -> timedelta:
    times = _times(records)
    return max(times) - min(times) if times else timedelta(0)
