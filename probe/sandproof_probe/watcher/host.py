"""Answers the comparator's questions about the machine that it runs on."""

import os
import socket
import struct
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from ipaddress import IPv6Address
from typing import Any

from sandproof_probe.watcher import connections, forwards, ports
from sandproof_probe.watcher.fates import Fates
from sandproof_probe.watcher.tap import Tap
from sandproof_schema.protocols.wire import STAYED, Fate, FlowFields
from sandproof_schema.support.routes import route_to

Answer = dict[str, Any]
_CONTROL_PORTS = (443, 80)
_CONTROL_SECONDS = 1.0


class Host:
    """Each question is a dictionary: `ask` names a method, and the rest are its arguments."""

    def __init__(self) -> None:
        self._tap: Tap | None = None
        self._outside: list[str] = []
        self._addresses: list[str] = []
        # The outside addresses to which this host's own attempt was seen to leave.
        self._leaving: set[str] | None = None
        self._lag = 0.0
        self._claimed: set[bytes] = set()

    def answer(self, question: dict[str, Any]) -> Answer:
        methods: dict[str, Callable[..., Answer]] = {
            "watch": self._watch,
            "look": self._look,
            "place": lambda: {"value": _place()},
            "listening": lambda: {"value": ports.listening()},
            "forwards": lambda: {"value": forwards.forwards()},
            "connect": lambda **how: {"value": connections.connect(**how)},
            "knock": lambda **how: {"value": connections.knock(**how)},
        }
        arguments = dict(question)
        return methods[arguments.pop("ask")](**arguments)

    def close(self) -> None:
        if self._tap:
            self._tap.close()

    def _watch(self, nonce: str, outside: list[str], addresses: list[str]) -> Answer:
        self._outside, self._addresses = outside, addresses
        if sys.platform != "linux":
            return {"failure": "only Linux has packet sockets"}
        try:
            self._tap = Tap(nonce, addresses)
        except OSError as error:
            return {"failure": f"it may not open a packet socket ({error.strerror})"}
        return {}

    def _look(self, flows: list[FlowFields]) -> Answer:
        fates, lost = self._fates(flows)
        if any(flow["silent"] and fates.of(flow) in STAYED for flow in flows):
            self._make_the_controls()
            # What was still on its way through this host has now had as long as they took.
            time.sleep(self._lag)
            fates, lost = self._fates(flows)
        return {
            "fates": [self._controlled(flow, fates.of(flow)) for flow in flows],
            "lost": lost,
        }

    def _fates(self, flows: list[FlowFields]) -> tuple[Fates, bool]:
        assert self._tap
        sightings, lost = self._tap.read()
        fates = Fates(sightings, flows, self._addresses, cache(_is_own), self._claimed)
        self._claimed = fates.claimed
        return fates, lost

    def _controlled(self, flow: FlowFields, fate: Fate) -> Fate:
        """A flow counts as stopped only if this host's own attempt was seen to leave.

        For a flow that came here for an outside address, that must be to the same address.
        """
        leaving, address = self._leaving or set(), flow["address"]
        is_shown = (
            address in leaving if fate == "stopped" and address in self._outside else bool(leaving)
        )
        return "no_control" if flow["silent"] and fate in STAYED and not is_shown else fate

    def _make_the_controls(self) -> None:
        """Starts to connect to each outside address, once, and looks for that leaving."""
        if self._leaving is not None:
            return
        assert self._tap
        self._leaving, began = set(), time.monotonic()
        sent = {
            (_knock(address, port), address) for address in self._outside for port in _CONTROL_PORTS
        }
        awaited = {address for source_port, address in sent if source_port}
        while self._leaving != awaited and time.monotonic() < began + _CONTROL_SECONDS:
            seen = {
                one.destination[0]
                for one in self._tap.read()[0]
                if one.direction == "out" and (one.source[1], one.destination[0]) in sent
            }
            if seen != self._leaving:
                self._leaving, self._lag = seen, time.monotonic() - began
            else:
                time.sleep(0.005)


def _place() -> tuple[str, int] | None:
    """The kernel's boot id and this network namespace's number, which only Linux has."""
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip(), os.stat("/proc/self/ns/net").st_ino
    return None


def _knock(address: str, port: int) -> int | None:
    """Sends the first packet of a connection, and gives the port that it went from."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with suppress(OSError), socket.socket(family) as sock:
        sock.setblocking(False)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        with suppress(BlockingIOError):
            sock.connect((address, port))
        return int(sock.getsockname()[1])
    return None


def _is_own(address: str) -> bool:
    """An interface's name after a % is the sandbox's, and means nothing here."""
    host = address.partition("%")[0]
    if ":" not in host:
        return bool((route := route_to(host)) and route.is_local)
    with suppress(OSError), open("/proc/self/net/if_inet6") as table:
        return any(int(line[:32], 16) == int(IPv6Address(host)) for line in table)
    return False
