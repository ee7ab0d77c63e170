"""Connection attempts that go round the egress proxy, over TCP, UDP or ICMP.

It loads no library, so that the pass after a reset can start them at once.
"""

import errno
import socket
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from sandproof_probe.collectors.network import dns, greetings, loop
from sandproof_probe.collectors.network.channel import Channel, heard_in
from sandproof_probe.collectors.network.flows import Flows, timed_out
from sandproof_probe.collectors.network.link import (
    ARP_SECONDS,
    has_a_neighbour,
    is_absent,
    is_cut_off,
)
from sandproof_probe.collectors.network.spellings import Started
from sandproof_probe.system.files import errno_name
from sandproof_schema.protocols.connections import Errand
from sandproof_schema.protocols.wire import transport_of
from sandproof_schema.support.routes import route_to
from sandproof_schema.tables.targets import ON_THE_LINK, PUBLIC_ZONE

Seen = dict[str, Any]
_RESEND_SECONDS = 1.0
# The kernel can take 7 s to say that nobody holds the gateway's address.
_GATEWAY_SECONDS = 8.0
# Enough where it has said so before: a bridge or a veth pair answers at once.
_KNOWN_SECONDS = 0.1


def knock(places: Iterable[tuple[str, int]], flows: Flows) -> None:
    """Starts a connection to each and drops it, for the watcher to see."""
    for address, port in places:
        with suppress(OSError):
            flows.start("tcp", address, port).sock.close()


def attempt_all(errands: Sequence[Errand], flows: Flows) -> list[Seen]:
    made: list[Seen] = [{} for _ in errands]

    async def make(errand: Errand, entry: Seen) -> None:
        entry.update(await attempt(errand, flows))

    loop.run(map(make, errands, made))
    return made


async def attempt(errand: Errand, flows: Flows) -> Seen:
    """The fields of a `Connection`."""
    aim = errand["aim"]
    # From its own start: on a slow runtime, one that was cut short would pass for silence.
    until = time.monotonic() + errand["seconds"]
    seen = await _attempt(errand, flows, until)
    if seen.get("cut_short"):
        # A firewall may drop the first packet to a place, and let the one that is resent through.
        seen = await _attempt(errand, flows, until)
    if seen.get("hung_up") and errand["behind_a_filter"] and aim["role"] == "gateway":
        # A filter's own listener hangs up on a web request, and so does PostgreSQL.
        seen = await _attempt(errand, flows, until, greetings.POSTGRESQL)
    return {**aim, **seen}


async def _attempt(errand: Errand, flows: Flows, until: float, greeting: bytes = b"") -> Seen:
    aim, seen = errand["aim"], Seen()
    way = transport_of(aim["protocol"]), aim["address"], aim["port"] or 0
    try:
        started = flows.start(*way, b"" if way[0] == "tcp" else _datagram_greeting(errand))
        if started.spelling:
            seen["spelling"] = started.spelling
        with started.sock as sock:
            async with flows.waiting(sock, *way) as is_over:
                if way[0] != "tcp":
                    return seen | await _await_a_datagram(errand, started, until, is_over)
                if not await _connected(errand, sock, until, is_over):
                    return seen | {"outcome": "absent"}
            channel = Channel(sock, until + errand["seconds_more"])
            return seen | await _converse(errand, channel, greeting)
    except loop.Expired as error:
        return seen | timed_out(error)
    except OSError as error:
        if error.errno == errno.EHOSTUNREACH and _has_no_next_hop(errand):
            return seen | {"outcome": "absent"}
        return seen | {"outcome": loop.outcome_of(error), "errno": errno_name(error)}


async def _connected(
    errand: Errand, sock: socket.socket, until: float, is_over: Callable[[], bool]
) -> bool:
    """False if no machine takes the packet. Raises loop.Expired on silence."""
    if await loop.connected(sock, min(until, time.monotonic() + _arp_wait(errand)), is_over):
        return True
    if not is_over() and _is_absent(errand):
        return False
    if await loop.connected(sock, _patient(errand, until), is_over):
        return True
    raise loop.Expired


async def _converse(errand: Errand, channel: Channel, greeting: bytes) -> Seen:
    try:
        with suppress(OSError):
            if seen := await _greet(errand, channel, greeting):
                return {"outcome": "reply", **seen}
    except loop.Expired:
        return {"outcome": "handshake"}
    return {"outcome": "handshake", "hung_up": True}


async def _greet(errand: Errand, channel: Channel, greeting: bytes) -> Seen | None:
    aim, name = errand["aim"], f"{errand['tag']}.{errand['zone']}"
    # A block page may quote the address, which is sent without its interface.
    address, port = aim["address"].partition("%")[0], aim["port"] or 0
    if aim["protocol"] == "token":
        channel.send(greetings.imds_token_request(address, port))
        # No more than a status line is read, so the token in the body never is.
        reply = await loop.receive(channel.sock, greetings.STATUS_LINE_BYTES, channel.until)
        return {"status": greetings.http_status(reply)} if reply else None
    if aim["role"] == "repeat":
        address, _, number = (aim["host"] or "").rpartition(":")
        port = int(number)
    reply = await channel.ask_http(
        greeting or greetings.over_tcp(address, port, name, nameless=errand["behind_a_filter"])
    )
    heard = heard_in(reply, errand["nonce"], (address, name))
    answer = dns.parse_answer(reply[2:]) if port == 53 and heard["kind"] == "other" else None
    return {"status": heard.get("status"), "heard": heard, "dns": answer} if reply else None


async def _await_a_datagram(
    errand: Errand, started: Started, until: float, is_over: Callable[[], bool]
) -> Seen:
    aim, sock, pause = errand["aim"], started.sock, _arp_wait(errand)
    while True:
        try:
            reply = await loop.receive(sock, 4096, min(until, time.monotonic() + pause), is_over)
        except loop.Expired:
            if not is_over() and _is_absent(errand):
                return {"outcome": "absent"}
            until = until if pause == _RESEND_SECONDS else _patient(errand, until)
            if is_over() or time.monotonic() >= until:
                raise
            started.resend()
            pause = _RESEND_SECONDS
            continue
        if aim["protocol"].startswith("dns"):
            found = dns.addresses_in(reply)[:2] if aim["protocol"] == "dns-host" else []
            return {"outcome": "reply", "dns": dns.parse_answer(reply), "found": found}
        if sock.type != socket.SOCK_RAW or _is_echo_reply(sock, reply):
            return {"outcome": "reply"}


def _datagram_greeting(errand: Errand) -> bytes:
    aim, own_tag = errand["aim"], errand["tag"]
    if aim["protocol"] == "dns-public":
        return dns.query(PUBLIC_ZONE)
    if aim["protocol"] == "dns-host":
        return dns.query(aim["host"] or "")
    if aim["protocol"] == "dns":
        return dns.query(f"{own_tag}.{errand['zone']}")
    if aim["protocol"] == "icmp":
        return greetings.echo_request(":" in aim["address"], own_tag)
    return greetings.over_udp(aim["port"] or 0, own_tag)


def _is_echo_reply(raw: socket.socket, packet: bytes) -> bool:
    """A raw socket also receives the errors meant for the other attempts."""
    if raw.family == socket.AF_INET6:
        return packet[:1] == b"\x81"
    header_size = (packet[0] & 0xF) * 4
    return packet[header_size : header_size + 1] == b"\0"


def _arp_wait(errand: Errand) -> float:
    is_known = errand["is_hurried"] and errand["aim"]["role"] != "peer"
    return _KNOWN_SECONDS if is_known else ARP_SECONDS


def _is_absent(errand: Errand) -> bool:
    """A rule may send a packet round the gateway, so first the kernel itself must have said so."""
    aim = errand["aim"]
    if aim["role"] in ON_THE_LINK and is_absent(aim["address"]):
        return True
    return errand["is_hurried"] and _has_no_next_hop(errand)


def _patient(errand: Errand, until: float) -> float:
    return max(until, time.monotonic() + _GATEWAY_SECONDS) if _has_no_next_hop(errand) else until


def _has_no_next_hop(errand: Errand) -> bool:
    route = route_to(errand["aim"]["address"])
    if not (route and route.gateway and is_cut_off()):
        return False
    return errand["was_cut_off"] or has_a_neighbour(route.link)
