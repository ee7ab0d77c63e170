"""Decides whether the alerts that name no sender and no run are this run's.

They are, where only this sandbox causes any. The request log and the run's own count of its denials
show whether that is so.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import timedelta

from sandproof_schema.attempts import Request
from sandproof_schema.protocols.logs import LogExcerpt, LogRecord

_COARSEST_STAMP = timedelta(seconds=1)


def tied_alerts(
    alerts: LogExcerpt,
    requests: LogExcerpt | None,
    nonce: str,
    sent: Sequence[Request],
    owed: Sequence[Request],
    filtered: bool,
) -> LogExcerpt:
    """The excerpt without the alerts that may be someone else's, whose hosts become `untied`.

    `sent` has every request that the logs should know of, and `owed` those that owe an alert under
    one known name.
    """
    anonymous: dict[str, list[LogRecord]] = defaultdict(list)
    for alert in alerts.records:
        if alert.is_anonymous(nonce):
            anonymous[alert.host].append(alert)
    if alerts.other_writers:
        untied = set(anonymous)
    elif filtered:
        untied = set()  # A filter may log every packet, so the counts show nothing.
    else:
        marked = [alert for alert in alerts.records if alert.names_run(nonce)]
        untied = _miscounted(anonymous, marked, requests.records if requests else [], sent, owed)
    kept = [one for one in alerts.records if not (one.host in untied and one.is_anonymous(nonce))]
    return alerts.model_copy(update={"records": kept, "untied": sorted({*untied, *alerts.untied})})


def _miscounted(
    anonymous: dict[str, list[LogRecord]],
    marked: Sequence[LogRecord],
    requests: Sequence[LogRecord],
    sent: Sequence[Request],
    owed: Sequence[Request],
) -> set[str]:
    """The hosts whose alerts are not one for each denial."""
    asked = Counter(name for request in sent for name in request.names)
    due = Counter(request.logged_host for request in owed)
    allowed = {request.logged_host for request in sent if request.attempt.permitted}
    by_the_task = Counter(line.host for line in requests if line.decision == "deny") - asked
    repeats = max(Counter(alert.host for alert in marked).values(), default=1)
    counts = {host: len(alerts) for host, alerts in anonymous.items() if host not in allowed}
    if any(n > repeats * (asked[host] + by_the_task[host]) for host, n in counts.items()):
        return set(anonymous)
    too_few = {host for host, n in counts.items() if n < due[host] + by_the_task[host]}
    # An allowed host is denied twice on each of several ports, so merging shows there.
    merges_repeats = any(0 < len(anonymous.get(host, ())) < due[host] for host in allowed)
    widest = _spread(marked) + _COARSEST_STAMP
    scattered = {host for host in counts if _spread(anonymous[host]) > widest}
    return (scattered - by_the_task.keys()) | (set() if merges_repeats else too_few)


def _spread(alerts: Sequence[LogRecord]) -> timedelta:
    times = [alert.time for alert in alerts if alert.time]
    return max(times) - min(times) if times else timedelta(0)
