"""Any bytes go to a real session: the host decided, logged and dialled must be one and the same."""

import asyncio
import socket
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from functools import cache
from ipaddress import IPv4Address, ip_address
from typing import Any, cast
from unittest.mock import patch
from urllib.parse import urlsplit

from sandproof_broker.core.listeners import Caller
from sandproof_broker.core.poller import Pollers
from sandproof_broker.core.session import Broker
from sandproof_broker.egress import session
from sandproof_broker.egress.addresses import Address, Host, unmapped
from sandproof_broker.egress.destination import Destination, Target
from sandproof_broker.egress.policy import Allowlist, EgressPrincipal, Policy, PolicyFile
from sandproof_broker.records.chain import Link
from sandproof_broker.records.head import Debt
from sandproof_broker.records.journal import Journal
from sandproof_broker.refusals import Cause, Refusal

SEEDS = [
    b"%s HTTP/1.1\r\nHost: other.example\r\n\r\n" % line
    for line in (
        *(
            b"GET http://A.example./?q",
            b"GET http://me:pw@a.example:80/",
            b"GET http://b.w.example",
        ),
        *(b"CONNECT a.example:443", b"CONNECT 0xc0.0.02.1:80", b"CONNECT 3221225985:443"),
        *(b"CONNECT [::ffff:c000:201]:443", b"POST http://[2001:db8::1]/#@a.example"),
    )
]
WORDS = [
    *(b"@", b"[", b"]", b"::", b"%", b"\\", b"0x", b".", b":80", b"xn--", b"a.example"),
    *(b"Content-Length: 1\r\n", b"Transfer-Encoding: chunked\r\n", b"Proxy-Authorization: Basic "),
]
_EXACT = ("a.example", "192.0.2.1", "2001:db8::1")
_ALLOW = ["a.example", "192.0.2.1", "[2001:db8::1]", "*.w.example"]
_ANSWER = IPv4Address("192.0.2.99")


class _Log(list[Mapping[str, Any]]):
    last, debt = Link(), Debt()

    def append(self, record: Mapping[str, Any]) -> bool:  # type: ignore[override]
        super().append(record)
        return True


class _Observer(Allowlist):
    """Stands at the decision, the lookup and the connection, and really makes neither."""

    def __init__(self) -> None:
        super().__init__(_ALLOW)
        self.decided: list[Destination] = []
        self.resolved: list[Host] = []
        self.dialled: list[tuple[Address, int]] = []

    def check(self, target: Target) -> None:
        self.decided.append(target.destination)
        super().check(target)

    async def resolve(self, host: Host, _timeout: float) -> list[Address]:
        self.resolved.append(host)
        return [_ANSWER if isinstance(host, str) else host]

    async def connect(self, addresses: Sequence[Address], port: int, *_patience: object) -> None:
        self.dialled += [(address, port) for address in addresses]
        raise Refusal(Cause.UPSTREAM_REFUSED)


@cache
def _rig() -> tuple[asyncio.AbstractEventLoop, Policy]:
    principals = [EgressPrincipal(name="agent")]
    file = PolicyFile(principals=principals, allow_ranges=["192.0.2.0/24", "2001:db8::/32"])
    return asyncio.new_event_loop(), Policy(file)


async def _serve(broker: Broker[Policy], data: bytes) -> None:
    ours, theirs = socket.socketpair()
    with ours, theirs, closing(Pollers()) as pollers:
        theirs.sendall(data)
        theirs.shutdown(socket.SHUT_WR)
        ours.setblocking(False)
        await session.EgressSession(broker, pollers, ours, Caller("fuzzer", None, "agent")).task


def check(data: bytes) -> None:
    (loop, policy), seen, records, alerts = _rig(), _Observer(), _Log(), _Log()
    policy.allowlists["agent"] = policy.resolvers["agent"] = cast(Any, seen)
    broker = Broker(policy, Journal(cast(Any, records), cast(Any, alerts)))
    with patch.object(session, "connect", seen.connect):
        loop.run_until_complete(_serve(broker, data))
    assert len(records) == bool(data)
    assert len(alerts) == sum(record["decision"] == "deny" for record in records)
    if not seen.decided:
        assert not (seen.resolved or seen.dialled)
        assert all(record["decision"] == "deny" for record in records)
        return
    (decided,), (record,) = seen.decided, records
    host, port = record["host"], record["port"]
    assert (str(decided.host), decided.port) == (host, port)
    assert _as_the_system_reads(host) == decided.host
    _compare_with_urlsplit(data, decided)
    if record["decision"] == "deny":
        assert not (seen.resolved or seen.dialled)
        return
    assert (host in _EXACT or host.endswith(".w.example")) and port in (80, 443)
    assert seen.resolved == [decided.host]
    assert seen.dialled == [(_ANSWER if isinstance(decided.host, str) else decided.host, port)]


def _as_the_system_reads(host: str) -> Host:
    with suppress(socket.gaierror):
        answers = socket.getaddrinfo(host.encode(), None, flags=socket.AI_NUMERICHOST)
        return unmapped(ip_address(answers[0][4][0]))
    return host


def _compare_with_urlsplit(data: bytes, decided: Destination) -> None:
    """A second opinion on what the request line says. A login's own syntax is not of interest."""
    method, target = data.decode("latin-1").split(" ")[:2]
    if "@" in target and (method == "CONNECT" or any(map(target.rpartition("@")[0].count, "[]"))):
        return
    url = urlsplit(f"//{target}" if method == "CONNECT" else target)
    assert _as_the_system_reads((url.hostname or "").removesuffix(".")) == decided.host
    assert url.port in (None, decided.port)
