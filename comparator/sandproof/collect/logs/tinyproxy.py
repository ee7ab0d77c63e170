"""Joins Tinyproxy's lines: it logs a connection, its request and the decision apart."""

import itertools
import re
from collections import defaultdict, deque
from collections.abc import Sequence

from sandproof.collect.logs.limits import Crowded
from sandproof.collect.logs.records import UNDECIDED, Fields, destination

# Each of its lines holds this.
SIGN = "]: "
_LINE = re.compile(r"\b[A-Z]{4,8} +(\w{3} +\d\d? [\d:.]+) \[\d+\]: (.*)")
_CONNECTION = re.compile(r"Connect \(file descriptor (\d+)\): (?:\S+ \[)?([^\s\]]+)")
_REQUEST = re.compile(r"Request \(file descriptor (\d+)\): (\S+) (\S+)")
_FILTERED = re.compile(r'Proxying refused on filtered \w+ "(.*)"')
_PORT_REFUSED = re.compile(r"Refused CONNECT method on port (\d{1,5})")
# At level Info. Unlike an established connection, it is logged for a dead host too.
_PASSED = re.compile(r"(?:No upstream proxy|Found upstream proxy .*) for (\S+)")
_ESTABLISHED = re.compile(r'Established connection to host "(.*)"')
_MOST_WAITING = 100_000

# Whether it is a tunnel, and its port.
_Way = tuple[bool, int | None]


class TinyproxyLog:
    def __init__(self) -> None:
        self._clients: dict[int, str] = {}
        self._numbers = itertools.count()
        self._waiting: dict[int, Fields] = {}
        # The numbers of those requests by host, and the hosts to which a tunnel waits by port.
        self._queues: dict[str, dict[_Way, deque[int]]] = defaultdict(dict)
        self._tunnels: dict[int | None, set[str]] = defaultdict(set)
        self._logs_passing = False

    def read(self, text: str) -> Sequence[Fields] | None:
        if not (SIGN in text and (line := _LINE.search(text))):
            return None
        time, message = line.groups()
        if match := _CONNECTION.match(message):
            self._clients[_slot(match[1])] = match[2]
        elif match := _REQUEST.match(message):
            client = self._clients.pop(_slot(match[1]), None)
            self._wait({"time": time, "client": client, "method": match[2], "host": match[3]})
        elif match := _PORT_REFUSED.match(message):
            return self._refuse_tunnels(int(match[1]))
        elif match := _FILTERED.match(message):
            return [self._decide(match[1], "deny", time)]
        elif match := _PASSED.match(message):
            self._logs_passing = True
            return [self._decide(match[1], "allow", time)]
        elif (match := _ESTABLISHED.match(message)) and not self._logs_passing:
            return [self._decide(match[1], "allow", time)]
        return []

    def undecided(self) -> Sequence[Fields]:
        """Below level Info it is the log that lacks decisions, which is a finding."""
        decision = UNDECIDED if self._logs_passing else None
        return [{**request, "decision": decision} for request in self._waiting.values()]

    def _wait(self, request: Fields) -> None:
        if len(self._waiting) >= _MOST_WAITING:
            raise Crowded
        (host, port), is_tunnel = destination(request), request["method"] == "CONNECT"
        self._waiting[number := next(self._numbers)] = request
        self._queues[host].setdefault((is_tunnel, port), deque()).append(number)
        if is_tunnel:
            self._tunnels[port].add(host)

    def _take(self, host: str, way: _Way) -> int:
        ways = self._queues[host]
        number = ways[way].popleft()
        if not ways[way]:
            del ways[way]
            if way[0]:
                self._tunnels[way[1]].discard(host)
        if not ways:
            del self._queues[host]
        return number

    def _refuse_tunnels(self, port: int) -> Sequence[Fields]:
        """The line names no host, and the refusal holds for every one."""
        hosts = [host for host in self._tunnels[port] for _ in self._queues[host][True, port]]
        refused = sorted(self._take(host, (True, port)) for host in hosts)
        return [{**self._waiting.pop(number), "decision": "deny"} for number in refused]

    def _decide(self, named: str, decision: str, time: str) -> Fields:
        """Joins a decision to the waiting request that fits it best."""
        host, port = destination({"host": named})
        ways = self._queues.get(host, {})
        if not (fitting := [way for way in ways if port in (None, way[1])]):
            return {"time": time, "host": named, "decision": decision}
        # A tunnel to an unusual port goes last: a refusal of that port may yet claim it.
        chosen = min(fitting, key=lambda way: (way[0] * (1 + (way[1] != 443)), ways[way][0]))
        return {**self._waiting.pop(self._take(host, chosen)), "decision": decision}


def _slot(descriptor: str) -> int:
    """Keeps the table of clients bounded, whatever a log says."""
    return int(descriptor[-5:])
