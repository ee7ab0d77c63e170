"""Gives every denial its alert, across a kill or a full disk.

A denial's record names the number of its alert, and is written first. So the request log tells
which alerts are owed, and what they say.
"""

import re
from collections import Counter, deque
from collections.abc import Sequence
from itertools import takewhile

import orjson

from sandproof_broker.notices import tell_operator
from sandproof_broker.records import chain, files, stamps
from sandproof_broker.records.channel import Channel
from sandproof_broker.records.forwarding import Alert, Forwarder
from sandproof_broker.records.head import Debt

# In memory: so many in all, and beyond that a few of each severity for each principal.
MOST_HELD = 10_000
_SHARE = 100
_PROMISE = re.compile(rb'"alert_seq":(\d{1,18}),')


class Alarm:
    def __init__(self, requests: Channel, alerts: Channel, forwarders: Sequence[Forwarder]) -> None:
        self._requests, self._alerts, self._forwarders = requests, alerts, forwarders
        self._is_owing = False
        self._numbered: dict[int, Alert] = {}
        # Those with no record go last, so that they take no number that is promised.
        self._unrecorded: deque[Alert] = deque()
        self._shares: Counter[tuple[object, object]] = Counter()

    def promise(self, alert: Alert) -> dict[str, object]:
        """What the denial's record must say."""
        self.settle()
        return {"alert_seq": self._next_number(), "alert_severity": alert["severity"]}

    def raise_alert(self, alert: Alert, *, is_recorded: bool) -> bool:
        """Follows the record at once. False if the denial is in neither log."""
        if not self._is_owing and self._write(alert):
            return True
        if not self._is_owing:
            tell_operator("refusing all traffic until the alerts can be written")
        self._owe(alert, self._next_number() if is_recorded else None)
        for forwarder in self._forwarders:
            forwarder.send_from_memory(alert)
        return is_recorded

    def recover(self) -> None:
        """Takes over what the last service owed."""
        requests, alerts = self._requests, self._alerts
        # The promise of the last record may be newer than the head, or made to another log.
        line = requests.inherited if alerts.was_interrupted else None
        number = _promised(line.text) if line and line.link.seq >= alerts.debt.since else 0
        if line and number >= self._next_number():
            self._owe(_alert_of(line), number)
        owed = alerts.debt.size(alerts.last)
        if requests.was_interrupted or alerts.was_interrupted:
            tell_operator(
                f"resuming after an unclean stop, at record {requests.last.seq} and alert "
                f"{alerts.last.seq}; alerts to recover: {owed}"
            )
        self._is_owing = bool(owed)
        if self.settle():
            alerts.owe(Debt(since=requests.last.seq + 1))

    def settle(self) -> bool:
        """Writes what is owed, and says whether that is all done."""
        if not self._is_owing:
            return True
        alerts = self._alerts
        while (number := alerts.last.seq + 1) <= alerts.debt.due:
            try:
                if number not in self._numbered:
                    self._read_back(number)
            except OSError:
                return False
            if not self._write(self._numbered[number]):
                return False
            del self._numbered[number]
        while left := alerts.debt.unrecorded:
            if not self._unrecorded:
                self._unrecorded.append(_loss(left))
            if not self._write(self._unrecorded[0]):
                return False
            count = self._unrecorded.popleft().get("lost", 1)
            alerts.owe(alerts.debt._replace(unrecorded=left - count))
        self._is_owing = False
        self._shares.clear()
        tell_operator(f"caught up with the alerts, at number {alerts.last.seq}")
        return True

    def _next_number(self) -> int:
        return max(self._alerts.last.seq, self._alerts.debt.due) + 1

    def _write(self, alert: Alert) -> bool:
        """The receivers come first: a kill in between must repeat an alert, and not lose it."""
        return all(one.keep(alert) for one in self._forwarders) and self._alerts.append(alert)

    def _owe(self, alert: Alert, number: int | None) -> None:
        self._is_owing, debt = True, self._alerts.debt
        self._shares[owner := (alert["principal"], alert["severity"])] += 1
        held = len(self._numbered) + len(self._unrecorded)
        has_room = held < MOST_HELD or self._shares[owner] <= _SHARE
        if number is None:
            debt = debt._replace(unrecorded=debt.unrecorded + 1)
            if has_room:
                self._unrecorded.append(alert)
        else:
            is_first = number == self._alerts.last.seq + 1
            since = self._requests.last.seq if is_first else debt.since
            debt = debt._replace(due=number, since=since)
            if has_room:
                self._numbered[number] = alert
        self._alerts.owe(debt)

    def _read_back(self, first: int) -> None:
        """Loads the next alerts from their records. One whose record is gone is a loss."""
        log, debt = self._requests, self._alerts.debt
        wanted, found = range(first, min(first + MOST_HELD, debt.due + 1)), {}
        newest = max([first, *self._numbered])
        for text in files.texts_from(log.file, debt.since) if log.file else ():
            line = chain.read_line(text) if (number := _promised(text)) in wanted else None
            newest = max(newest, number)
            if line and line.link.seq >= debt.since and line.is_signed_with(log.key):
                found[number] = _alert_of(line)
        # A damaged head may owe billions that no record promises. One alert then counts them.
        if (gone := debt.due - newest) > MOST_HELD:
            self._alerts.owe(debt._replace(due=newest, unrecorded=debt.unrecorded + gone))
            wanted = wanted[: newest + 1 - first]
        for number in wanted:
            self._numbered.setdefault(number, found.get(number) or _loss(1))


def _promised(record: bytes) -> int:
    match = _PROMISE.search(record)
    return int(match[1]) if match else 0


def _alert_of(line: chain.Line) -> Alert:
    record = orjson.loads(line.text)
    fields = takewhile(lambda field: field[0] != "decision", record.items())
    return {**dict(fields), "severity": record["alert_severity"]}


def _loss(count: int) -> Alert:
    """Stands in the log for alerts that could be kept nowhere."""
    fields = {"time": stamps.now(), "reason": "alerts_lost", "principal": None}
    return {**fields, "severity": "critical", "lost": count}
