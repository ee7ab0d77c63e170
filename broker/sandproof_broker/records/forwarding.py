"""Sends each alert to a receiver at least once, from a thread, so that traffic never waits."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any

import orjson

from sandproof_broker.notices import tell_operator
from sandproof_broker.records.outbox import Lane, Outbox
from sandproof_broker.records.receivers import Deliver, Rejected, Undelivered, Unreachable

Alert = Mapping[str, Any]

_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 30
_LAST_CHANCE_SECONDS = 2
_QUIET_SECONDS = 60
_TRIES_IN_PLACE = 5
_MOST_REMEMBERED = 10_000


class Forwarder:
    def __init__(
        self, name: str, deliver: Deliver, folder: Path | None = None, *, sync: bool = False
    ) -> None:
        self._name, self._deliver = name, deliver
        try:
            self._outbox = Outbox(folder, sync=sync)
        except OSError as error:
            tell_operator(f"alerts for {name} wait in memory: {error.filename}: {error.strerror}")
            self._outbox = Outbox()
        # For alerts that a full disk holds up. Those that get through are not sent again later.
        self._spare, self._sent_early = Outbox(), set[bytes]()
        self._last_kept = b""
        self._dropped, self._cannot_keep, self._quiet_until = 0, False, 0.0
        self._changed, self._closed = threading.Condition(), threading.Event()
        if waiting := self._waiting():
            tell_operator(f"alerts from before the start that wait for {name}: {waiting}")
        threading.Thread(target=self._work, daemon=True).start()

    def keep(self, alert: Alert) -> bool:
        """Queues the alert, and says whether the disk took it. A second call adds nothing."""
        text = orjson.dumps(alert)
        with self._changed:
            if text == self._last_kept or text in self._sent_early:
                self._sent_early.discard(text)
                self._last_kept = text
                return True
            try:
                had_room = self._outbox.put(text, alert["principal"], alert["severity"])
            except OSError as error:
                if not self._cannot_keep:
                    tell_operator(f"cannot write to {self._outbox.folder}: {error.strerror}")
                self._cannot_keep = True
                return False
            if not (had_room or self._dropped):
                tell_operator(f"{self._name} is too far behind: new alerts go to the log alone")
            self._dropped += not had_room
            self._last_kept, self._cannot_keep = text, False
            self._changed.notify_all()
        return True

    def send_from_memory(self, alert: Alert) -> None:
        """For an alert that a full disk holds up. It is kept there once there is room."""
        with self._changed:
            if (text := orjson.dumps(alert)) != self._last_kept:
                self._spare.put(text, alert["principal"], alert["severity"])
                self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._changed.wait_for(
                lambda: all(lane.is_aside for lane in self._lanes()), _LAST_CHANCE_SECONDS
            )
            self._closed.set()
            self._changed.notify_all()
            kept = sum(lane.spool.count for lane in self._outbox) if self._outbox.folder else 0
            if missed := self._dropped + self._waiting():
                tell_operator(
                    f"alerts that never reached {self._name}: {missed}; "
                    f"kept for the next start: {kept}"
                )
            self._outbox.close()

    def _lanes(self) -> list[Lane]:
        return [*self._outbox, *self._spare]

    def _waiting(self) -> int:
        return sum(lane.spool.count for lane in self._lanes())

    def _work(self) -> None:
        while turn := self._next():
            lane, alert = turn
            failure = self._send(alert)
            with self._changed:
                if self._closed.is_set():
                    return
                self._conclude(lane, alert, failure)
                self._changed.notify_all()

    def _next(self) -> tuple[Lane, bytes] | None:
        """The lane that has gone longest without a turn, and its oldest alert."""
        with self._changed:
            while not self._closed.is_set():
                lane = min(self._lanes(), key=lambda one: one.turn, default=None)
                if lane is None or lane.turn > monotonic():
                    self._changed.wait(lane.turn - monotonic() if lane else None)
                    continue
                try:
                    alert = lane.spool.oldest()
                except OSError as error:
                    tell_operator(f"cannot read {lane.outbox.folder}: {error.strerror}")
                    lane.turn = monotonic() + _LONGEST_PAUSE_SECONDS
                    continue
                if _is_whole(alert):
                    return lane, alert
                tell_operator(f"skipped a damaged alert in {lane.outbox.folder}")
                lane.spool.drop(alert)
        return None

    def _send(self, alert: bytes) -> Undelivered | None:
        """Tries again for as long as the receiver cannot be reached."""
        failures = 0
        while True:
            try:
                return self._deliver(alert)
            except Unreachable as failure:
                failures += 1
                self._report(failure)
                if self._closed.wait(_pause(failures)):
                    return failure
            except Undelivered as failure:
                return failure

    def _conclude(self, lane: Lane, alert: bytes, failure: Undelivered | None) -> None:
        lane.turn = monotonic()
        if failure is None:
            lane.failures = 0
            lane.spool.drop(alert)
            if lane.outbox is self._spare and len(self._sent_early) < _MOST_REMEMBERED:
                self._sent_early.add(alert)
            return
        lane.failures += 1
        self._report(failure)
        lane.turn += _pause(lane.failures)
        # A sandbox chooses part of an alert, and must not jam a lane with one.
        if isinstance(failure, Rejected) or lane.is_aside or lane.failures >= _TRIES_IN_PLACE:
            with suppress(OSError):
                aside = lane.set_aside(alert)
                aside.turn = max(aside.turn, monotonic() + _FIRST_PAUSE_SECONDS)
                if aside is not lane:
                    lane.turn, lane.failures = monotonic(), 0

    def _report(self, failure: Undelivered) -> None:
        if monotonic() >= self._quiet_until:
            self._quiet_until = monotonic() + _QUIET_SECONDS
            tell_operator(f"cannot send an alert to {self._name} ({failure}); trying again")


def _pause(failures: int) -> float:
    return min(_FIRST_PAUSE_SECONDS * 2.0 ** min(failures - 1, 20), _LONGEST_PAUSE_SECONDS)


def _is_whole(alert: bytes) -> bool:
    """A power cut can leave anything in a file."""
    try:
        return isinstance(orjson.loads(alert), dict)
    except ValueError:
        return False
