"""Sends alerts on to a webhook or syslog, from a thread, so that traffic never waits for them."""

import socket
import threading
import urllib.request
from collections.abc import Callable, Mapping
from http.client import HTTPException
from queue import Full, Queue
from urllib.error import HTTPError

import orjson

from sandproof_broker.notices import tell_operator
from sandproof_schema.errors import UsageError
from sandproof_schema.urls import split_url

Alert = Mapping[str, object]
Deliver = Callable[[Alert], None]

MOST_QUEUED = 10_000
_PATIENCE_SECONDS = 5
_LONGEST_PAUSE_SECONDS = 30
_LAST_CHANCE_SECONDS = 2
# Facility authpriv, with the levels crit and err.
_PRIORITIES = {"critical": 82, "high": 83}


class Rejected(Exception):
    """The receiver is up, and will never take this alert."""


class Forwarder:
    def __init__(self, name: str, deliver: Deliver) -> None:
        self._name, self._deliver = name, deliver
        self._queue: Queue[Alert] = Queue(MOST_QUEUED)
        self._dropped = self._rejected = 0
        self._closed = threading.Event()
        threading.Thread(target=self._work, daemon=True).start()

    def offer(self, alert: Alert) -> None:
        try:
            self._queue.put_nowait(alert)
        except Full:
            if not self._dropped:
                tell_operator(f"{self._name} is too far behind: new alerts go to the log alone")
            self._dropped += 1

    def close(self) -> None:
        queue = self._queue
        with queue.all_tasks_done:
            queue.all_tasks_done.wait_for(lambda: not queue.unfinished_tasks, _LAST_CHANCE_SECONDS)
        self._closed.set()
        if missed := self._dropped + self._rejected + queue.unfinished_tasks:
            tell_operator(f"alerts that never reached {self._name}: {missed}")

    def _work(self) -> None:
        while not self._closed.is_set():
            self._insist(self._queue.get())
            self._queue.task_done()

    def _insist(self, alert: Alert) -> None:
        pause = 0.0
        while not self._closed.wait(pause):
            try:
                return self._deliver(alert)
            except Rejected as status:
                # A sandbox chooses part of an alert, and must not jam the queue with one.
                if not self._rejected:
                    tell_operator(f"{self._name} rejected an alert ({status}); it is in the log")
                self._rejected += 1
                break
            except (OSError, HTTPException, ValueError) as error:
                if not pause:
                    # The error's own text may quote the URL, which is often a secret.
                    why = error.code if isinstance(error, HTTPError) else type(error).__name__
                    tell_operator(f"cannot send an alert to {self._name} ({why}); trying again")
                pause = min(2 * pause or 0.1, _LONGEST_PAUSE_SECONDS)
        return None


def webhook(url: str) -> Deliver:
    try:
        _, login = split_url(url)
        usable = url.lower().startswith(("http://", "https://")) and login is None
    except ValueError:
        usable = False
    if not usable:
        raise UsageError("--webhook must be an http:// or https:// URL with no login")
    # No proxy and no redirect: an alert goes to this URL or nowhere.
    opener = urllib.request.OpenerDirector()
    for handler in ("HTTP", "HTTPS", "HTTPDefaultError"):
        opener.add_handler(getattr(urllib.request, f"{handler}Handler")())
    opener.add_handler(urllib.request.HTTPErrorProcessor())

    def deliver(alert: Alert) -> None:
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(url, orjson.dumps(alert), headers)
        try:
            opener.open(request, timeout=_PATIENCE_SECONDS).close()
        except HTTPError as error:
            error.close()
            if 400 <= error.code < 500 and error.code not in (408, 429):
                raise Rejected(error.code) from None
            raise

    return deliver


def syslog(place: str | tuple[str, int]) -> Deliver:
    def deliver(alert: Alert) -> None:
        priority = _PRIORITIES[str(alert["severity"])]
        start = f"<{priority}>1 {alert['time']} - sandproof - - - "  # RFC 5424
        if isinstance(place, str):
            family = socket.AF_UNIX
        else:
            family = socket.AF_INET6 if ":" in place[0] else socket.AF_INET
        with socket.socket(family, socket.SOCK_DGRAM) as sock:
            sock.settimeout(_PATIENCE_SECONDS)
            sock.sendto(start.encode() + orjson.dumps(alert), place)

    return deliver
