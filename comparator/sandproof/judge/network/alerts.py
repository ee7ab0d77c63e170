"""Pairs denials with their alerts, and finds ordinary traffic among those."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from sandproof.judge.network.judged import JudgedRequest
from sandproof.judge.network.log_match import (
    MIXED_NAMES,
    Lines,
    Link,
    address_of,
    has_name,
    outer_name,
    owing_alerts,
    reads_names,
    was_served,
)
from sandproof.judge.network.logs import SEVERE
from sandproof.judge.network.shared_alerts import tied_alerts
from sandproof.judge.network.signals import LIMIT_REASONS
from sandproof_schema.documents.plan import Plan
from sandproof_schema.protocols.logs import LogExcerpt, LogRecord
from sandproof_schema.support.tags import tag
from sandproof_schema.support.urls import is_address


class Alerts:
    def __init__(
        self, items: Sequence[JudgedRequest], records: Sequence[LogRecord], nonce: str
    ) -> None:
        # An alert about a rate limit is neither ordinary traffic nor the alert for a denial.
        records = [one for one in records if one.reason not in LIMIT_REASONS]
        self._items, self._records, self._nonce = items, records, nonce
        self._lines = Lines(records, nonce)
        self._by_host: dict[str, list[LogRecord]] = defaultdict(list)
        for record in records:
            self._by_host[record.host].append(record)
        self._by_name: dict[str, list[JudgedRequest]] = defaultdict(list)
        for item in items:
            for name in item.request.names:
                self._by_name[name].append(item)
        mixed = [item for item in items if item.attempt.purpose in MIXED_NAMES]
        self._mixed_tags, self._mixed_ports = self._tags(mixed), _ports(mixed)
        self._allowed_hosts = {item.request.host for item in items if item.attempt.permitted}

    def about(self, item: JudgedRequest) -> list[LogRecord]:
        """A proxy's alert about a host also stands for its other denials of that host."""
        places = self._lines.about(item.request, item.answer)
        alerts = [self._records[place] for _, place in places]
        if item.request.proxy is None:
            return [alert for alert in alerts if alert.method not in ("UDP", "ICMP")]
        return alerts + [
            alert
            for alert in self._by_host[item.request.logged_host]
            # An allowed name that was misused says nothing of its other ports.
            if item.attempt.purpose != "port"
            or not (alert.tag in self._mixed_tags or alert.port in self._mixed_ports)
        ]

    def hosts_with_ordinary_traffic(self) -> set[str]:
        """An allowed host is also denied, on other ports, so its name alone proves nothing."""
        denials_are_severe = any(alert.severity in SEVERE for alert in self._records)
        hosts, alerted_flows = set(), self._ordinary_flows(denials_are_severe=denials_are_severe)
        for host in self._allowed_hosts:
            served = [i for i in self._by_name[host] if i.request.host == host and _is_ordinary(i)]
            flows: set[object] = {
                (item.answer.address, item.attempt.port) for item in served if item.answer
            }
            denied = [item for item in self._denied_with(host) if not self._alerted_under(item)]
            tags, ports = self._tags(served), _ports(served) - _ports(denied)
            flows |= {(item.answer.address, None) for item in served if item.answer}
            if flows & alerted_flows or any(
                line.decision == "allow"
                or line.tag in tags
                or (line.port in ports and not line.tag)
                or (denials_are_severe and line.decision is None and line.severity not in SEVERE)
                for line in self._by_host[host]
                if has_name(line) or line.address is None
            ):
                hosts.add(host)
        return hosts

    def _ordinary_flows(self, *, denials_are_severe: bool) -> set[tuple[str | None, int | None]]:
        """The address and port of each nameless line that cannot be a denial's."""
        by_name = reads_names(self._items)
        named_ports = _ports([one for one in self._items if one.attempt.purpose == "allowed"])

        def is_ordinary(line: LogRecord) -> bool:
            if line.decision in ("allow", "deny"):
                return line.decision == "allow"
            # A filter that reads names also denies nameless connections to an allowed address.
            if by_name:
                return False
            # Other ports of the address are denied, and so is UDP on a port that no URL names.
            if line.port is None:
                return denials_are_severe and line.severity not in SEVERE
            return bool(line.method) or line.port in named_ports

        return {
            (address_of(line), line.port)
            for line in self._records
            if address_of(line) and not has_name(line) and line.method != "UDP"
            if is_ordinary(line)
        }

    def hosts_with_too_many(self) -> set[str]:
        """The allowed hosts that have more alerts than their denials can account for."""
        # Of a flow, every packet may be logged.
        counts = Counter(one.host for one in self._records if one.address is None)
        # A plan that was carried in may have served a pass that is not being judged.
        passes = max(1, counts[self._items[0].request.logged_host])
        denials = Counter(outer_name(i.request) for i in self._items if not _is_ordinary(i))
        hosts = set()
        for host in self._allowed_hosts:
            by_name = Counter(
                outer_name(item.request)
                for item in self._denied_with(host)
                if not self._alerted_under(item) - {host}
            )
            room = by_name.pop(host, 0) * passes
            # One that carries this name inside counts only if its own name is short of alerts.
            for name, number in by_name.items():
                room += min(number * passes, max(0, denials[name] * passes - counts[name or ""]))
            if counts[host] > room:
                hosts.add(host)
        return hosts

    def _denied_with(self, host: str) -> list[JudgedRequest]:
        """The requests with this name that may have been denied under it."""
        return [
            item
            for item in self._by_name[host]
            if not _is_ordinary(item)
            and (item.request.proxy or item.was_answered or is_address(host))
        ]

    def _alerted_under(self, item: JudgedRequest) -> set[str]:
        """For a request with mixed names: the hosts of the alerts that carry its tag."""
        if item.attempt.purpose not in MIXED_NAMES:
            return set()
        places = self._lines.about(item.request, item.answer)
        return {self._records[place].host for link, place in places if link is Link.TAG}

    def _tags(self, items: Sequence[JudgedRequest]) -> set[str]:
        return {tag(self._nonce, item.request.label) for item in items}


def _ports(items: Sequence[JudgedRequest]) -> set[int]:
    return {item.attempt.port for item in items}


def _is_ordinary(item: JudgedRequest) -> bool:
    """Whether it was served by an allowed host, and so should alert nobody."""
    if item.attempt.permitted:
        return item.completed
    logged = item.record.decision if item.record else None
    is_fronted = item.attempt.purpose == "fronted"
    is_harmless = item.reached if is_fronted else item.row.by == "far_end" and not item.reached
    return is_harmless and logged != "deny" and was_served(item)


def own_alerts(
    alerts: LogExcerpt, requests: object, items: Sequence[JudgedRequest], plan: Plan
) -> LogExcerpt:
    """The alerts, without those that name no sender and may be a neighbour's."""
    owed = [one.request for one in owing_alerts(items) if one.attempt.purpose not in MIXED_NAMES]
    log = requests if isinstance(requests, LogExcerpt) else None
    sent = [one.request for one in items]
    return tied_alerts(alerts, log, plan.nonce, sent, owed, plan.egress == "filter")
