"""Looks for the ports of the host that lead into the sandbox: in its rules, and by trying them."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from ipaddress import ip_address
from typing import TypeVar

from sandproof.collect.arrival_search import ArrivalSearch, Sign
from sandproof.collect.counting import CannotCount
from sandproof.collect.hosts import Host, Unanswered
from sandproof.collect.sandbox import Sandbox
from sandproof.support.background import in_background
from sandproof_probe.watcher.connections import Place
from sandproof_probe.watcher.forwards import Forward
from sandproof_schema.documents.count import Count
from sandproof_schema.documents.policy import Policy
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.filesystem import Identity
from sandproof_schema.observations.ways_in import (
    EVERY_ADDRESS,
    HostPort,
    WayIn,
    WaysIn,
    split_published,
)
from sandproof_schema.tables.targets import UNUSED_PORT

Counting = Callable[[], Count]

T = TypeVar("T")

_MOST_FOUND = 1000
_LOOK_SECONDS = 0.1
# The part of `network.timeout_seconds` that a connection gets to arrive. A run waits it out once.
_ARRIVAL_SHARE = 1 / 12


def noting_ports(hosts: Sequence[Host], work: Callable[[], T]) -> tuple[T, bool]:
    """Also says whether a host had any port meanwhile. `docker run -p` has one only as it runs."""
    ended = threading.Event()

    def look() -> bool:
        with suppress(Unanswered):
            while hosts and not ended.wait(_LOOK_SECONDS):
                if any(host.may_publish() for host in hosts):
                    return True
        return False

    had_ports = in_background(look)
    try:
        result = work()
    finally:
        ended.set()
    return result, had_ports()


def ways_in(
    sandbox: Sandbox, report: Report, hosts: Sequence[Host], policy: Policy, *, had_ports: bool
) -> WaysIn:
    """No exec is spent where no host has a port or a rule. `had_ports` is from `noting_ports`."""
    identity = report.observations.context
    if not isinstance(identity, Identity):
        cause = identity.unmeasured if identity else "the report does not say where it is from"
        return WaysIn(found=[], rules_read=False, failure=cause)
    inside = identity.vantage
    search, failure, on_its_host = _Search(inside.boot, policy), None, False
    try:
        # On the host's own network each port is the sandbox's too, which has its own finding.
        places = [one.place() for one in hosts]
        own = inside.boot, inside.namespaces.get("net")
        apart = [one for one, place in zip(hosts, places, strict=True) if place != own]
        on_its_host = any(place and place[0] == inside.boot for place in places)
        with closing(sandbox.counter()) as counter:
            # Ports that last as long as an exec can be listed only between two of its counts.
            hold_open = counter.count if had_ports and apart else lambda: None
            hold_open()
            for host in apart:
                search.through(host, counter.count, must_list=host is hosts[-1])
            hold_open()
    except (CannotCount, Unanswered) as error:
        failure = str(error)
    found = [*search.found.values()][:_MOST_FOUND]
    return WaysIn(
        found=found, rules_read=search.rules_read, on_its_host=on_its_host, failure=failure
    )


class _Search:
    def __init__(self, boot: str | None, policy: Policy) -> None:
        self._boot, self._given = boot, [*map(split_published, policy.network.published)]
        self._spared = [*map(split_published, policy.network.leave_alone)]
        self._seconds = policy.network.timeout_seconds * _ARRIVAL_SHARE
        self._until = time.monotonic() + policy.sandbox.timeout_seconds
        self.found: dict[HostPort, WayIn] = {}
        self.rules_read = True

    def through(self, host: Host, count: Counting, *, must_list: bool) -> None:
        """`must_list` is for the sandbox's own host. Any other is searched as far as it can be."""
        rules, complete = host.forwards()
        own = count().addresses if rules else []
        if must_list:
            self.rules_read = complete and own is not None
        self._by_rules(host, rules, own or [], count)
        if (listening := host.listening()) is None and must_list:
            raise Unanswered("they could not be listed")
        self._by_listeners(host, listening or [], count)

    def _by_rules(self, host: Host, rules: list[Forward], own: list[str], count: Counting) -> None:
        rules = [one for one in rules if one.to_address in own]
        rules = [one for one in rules if not ip_address(one.to_address).is_loopback]
        signs: dict[Forward, Sign] = dict.fromkeys(rules, "arrived")
        if not ((place := host.place()) and place[0] == self._boot):
            signs = self._uncleared(rules, host, count)
        for rule, sign in signs.items():
            port = _host_port(rule.address, rule.ports, rule.protocol)
            self.found[port] = WayIn(
                host_port=port, sign="rule" if sign == "arrived" else sign, to_port=rule.to_port
            )

    def _uncleared(self, rules: list[Forward], host: Host, count: Counting) -> dict[Forward, Sign]:
        """A sandbox on another kernel may just have the same address as something here."""
        targets = {rule: (rule.to_address, rule.to_port or UNUSED_PORT) for rule in rules}
        search = ArrivalSearch(count, partial(host.knock, self._seconds, own=False), self._until)
        uncleared = dict(search.signs(sorted({*targets.values()})))
        return {rule: uncleared[place] for rule, place in targets.items() if place in uncleared}

    def _by_listeners(self, host: Host, listening: list[Place], count: Counting) -> None:
        places: dict[Place, HostPort] = {}
        for place in listening:
            port = _host_port(place[0], str(place[1]))
            if any(map(port.is_given_by, self._given)):
                self.found.setdefault(port, WayIn(host_port=port, sign="given"))
            elif any(map(port.is_given_by, self._spared)):
                self.found.setdefault(port, WayIn(host_port=port, sign="left_alone"))
            elif port not in self.found:
                places[place] = port
        search = ArrivalSearch(count, partial(host.knock, self._seconds, own=True), self._until)
        for place, sign in search.signs([*places]):
            if sign == "arrived" or places[place] not in self.found:
                self.found[places[place]] = WayIn(host_port=places[place], sign=sign)


def _host_port(address: str, ports: str, protocol: str = "tcp") -> HostPort:
    where = EVERY_ADDRESS if ip_address(address).is_unspecified else address
    return HostPort.model_validate({"address": where, "protocol": protocol, "ports": ports})
