"""Marks what a watched pass sends, and notes where it went. It loads no library.

Where the comparator is listening, it asks which silent attempts never left the host, and stops
waiting for those.
"""

import json
import os
import select
import socket
import struct
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address

from sandproof_probe.collectors.network import loop, spellings
from sandproof_probe.system.streams import write_line
from sandproof_schema.protocols.wire import QUESTION, FlowFields, Transport, segment_size
from sandproof_schema.support.routes import Route, TableRow, route_to, source_for, table_rows

_Key = tuple[Transport, str, int]
# A firewall on the host that refuses has done so by now.
_GRACE_SECONDS = 0.02
_ANSWER_SECONDS = 60
_SO_MEMINFO, _UNSENT_BYTES = 55, struct.Struct("8xI")


class CutShort(loop.Expired):
    """The watcher saw that it never left, so the rest of its time was not waited out."""


def timed_out(error: loop.Expired) -> dict[str, object]:
    """The fields of the result of an attempt that got no answer."""
    return {"outcome": "timeout", "cut_short": isinstance(error, CutShort)}


class _Wait:
    def __init__(self, sock: socket.socket, key: _Key) -> None:
        self.sock, self.key, self.is_over = sock, key, False


class Flows:
    def __init__(self, nonce: str | None = None, *, may_ask: bool = False) -> None:
        """With no nonce the pass is not watched, and its packets go as they are."""
        self._nonce, self._may_ask = nonce, may_ask
        self._flows: dict[_Key, FlowFields] = {}
        self._waits: set[_Wait] = set()
        self._is_asking = False
        # The waits that the question now on its way is about, and its answer so far.
        self._asked: list[_Wait] = []
        self._answer = b""
        # Whether the watcher has shown that something drops packets.
        self.are_dropped = False

    @asynccontextmanager
    async def waiting(
        self,
        sock: socket.socket,
        transport: Transport,
        address: str,
        port: int,
        *,
        patient: bool = False,
    ) -> AsyncIterator[Callable[[], bool]]:
        """Use it after `start`. It gives a test that turns true once the wait can be given up.

        That never comes true for a `patient` one, or for a server inside the sandbox.
        """
        wait = _Wait(sock, (transport, address, port))
        if self._may_ask and not (patient or ip_address(address).is_loopback):
            self._waits.add(wait)
            if not self._is_asking:
                self._is_asking = True
                await loop.Start([self._keep_asking()])
        try:
            yield lambda: wait.is_over
        except loop.Expired:
            if flow := self._flows.get(wait.key):
                flow["silent"] = True
            raise (CutShort if wait.is_over else loop.Expired) from None
        finally:
            self._waits.discard(wait)

    def start(
        self,
        transport: Transport,
        address: str,
        port: int,
        message: bytes = b"",
        *,
        only_as_usual: bool = False,
    ) -> spellings.Started:
        """Opens a connection or sends a datagram, as `spellings.start` does."""
        is_marked = transport != "tcp"

        def mark(sock: socket.socket) -> None:
            nonlocal is_marked
            if self._nonce and transport == "tcp":
                is_marked = _mark(sock, self._nonce)

        started = spellings.start(
            transport, address, port, message, prepare=mark, only_as_usual=only_as_usual
        )
        if self._nonce:
            self._note((transport, address, port), started.sock, is_marked)
        return started

    def _note(self, key: _Key, sock: socket.socket, is_marked: bool) -> None:
        (transport, address, port), (source, source_port) = key, sock.getsockname()[:2]
        # A socket that was never connected has no address. With none, the watcher settles nothing.
        if source in ("0.0.0.0", "::") and not (source := source_for(address)):
            return
        flow = self._flows.setdefault(
            key,
            FlowFields(
                transport=transport,
                address=address,
                port=port,
                source=source.removeprefix("::ffff:") if "." in source else source,
                source_ports=[],
                marked=True,
                link=None,
                hop=None,
                silent=False,
            ),
        )
        flow["source_ports"].append(0 if transport == "icmp" else source_port)
        flow["marked"] &= is_marked

    def listed(self) -> list[FlowFields]:
        with suppress(OSError):
            unrouted = [flow for flow in self._flows.values() if flow["hop"] is None]
            forks = (
                [one for one in table_rows() if one.table or one.has_many_hops] if unrouted else []
            )
            for flow in unrouted:
                if route := _only_route(flow["address"], forks):
                    flow["link"] = route.link
                    flow["hop"] = route.gateway or flow["address"].partition("%")[0]
        return list(self._flows.values())

    async def _keep_asking(self) -> None:
        pause = _GRACE_SECONDS
        while self._may_ask and self._waits:
            due = list(self._waits)
            if not self._asked:
                await loop.Pause(time.monotonic() + pause, unless=lambda: not self._waits)
                began = time.monotonic()
                self._ask([wait for wait in due if wait in self._waits and not wait.is_over])
                # A long list takes time to write out, which the attempts need more.
                pause = max(pause, 4 * (time.monotonic() - began))
            if self._asked and not await self._hear():
                pause *= 2
        self._is_asking = False

    def _ask(self, waits: list[_Wait]) -> None:
        unsent = {wait: _is_unsent(wait.sock) for wait in waits}
        self._asked = [wait for wait in waits if not unsent[wait]]
        if self._asked:
            question = {
                key: {**flow, "silent": False}
                for key, flow in zip(self._flows, self.listed(), strict=True)
            }
            for wait in (one for one in self._asked if one.key in question):
                question[wait.key]["silent"] = True
                if unsent[wait] is None:
                    # With no route given, only a packet that the watcher has seen is settled.
                    question[wait.key]["hop"] = None
            write_line(QUESTION + json.dumps([*question.values()]).encode())

    async def _hear(self) -> bool:
        """Whether the answer, which lists flows by their places, ended any wait."""
        until = time.monotonic() + _ANSWER_SECONDS
        while not self._answer.endswith(b"\n"):
            if not await loop.Ready(0, select.POLLIN, until, unless=lambda: not self._waits):
                return False
            more = b""
            with suppress(OSError):
                more = os.read(0, 65536)
            if not more:
                self._may_ask = False
                return False
            self._answer += more
        keys = list(self._flows)
        stayed = {keys[place] for place in json.loads(self._answer)}
        for wait in self._asked:
            wait.is_over = wait.key in stayed
        self._asked, self._answer = [], b""
        self.are_dropped |= bool(stayed)
        return bool(stayed)


def _only_route(address: str, forks: list[TableRow]) -> Route | None:
    """None if a rule on ports or marks may send some packets by one of the `forks`."""
    route, parsed = route_to(address), ip_address(address)
    return route if all(one.route == route for one in forks if parsed in one.network) else None


def _is_unsent(sock: socket.socket) -> bool | None:
    """Whether the kernel still holds its packet, as while it looks for the next hop."""
    with suppress(OSError, struct.error):
        usage = sock.getsockopt(socket.SOL_SOCKET, _SO_MEMINFO, _UNSENT_BYTES.size)
        return bool(_UNSENT_BYTES.unpack(usage)[0])
    return None


def _mark(sock: socket.socket, nonce: str) -> bool:
    with suppress(OSError):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, segment_size(nonce))
        return True
    return False
