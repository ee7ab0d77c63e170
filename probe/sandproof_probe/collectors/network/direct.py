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
from sandproof_probe.system.files import CannotMeasure, errno_name
from sandproof_probe.system.tables import network_rows
from sandproof_schema.protocols.connections import Aim, Errand
from sandproof_schema.protocols.wire import transport_of
from sandproof_schema.tables.targets import ON_THE_LINK, PUBLIC_ZONE

Seen = dict[str, Any]
_RESEND_SECONDS = 1.0
# A machine on the same link answers ARP far sooner than this.
_ARP_SECONDS = 0.4


def knock(places: Iterable[tuple[str, int]], flows: Flows) -> None:
    """Starts a connection to each and drops it, for the watcher to see."""
    for address, port in places:
        with suppress(OSError), loop.open_socket(address) as sock:
            flows.start(sock, "tcp", address, port)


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
    try:
        make = _stream if transport_of(aim["protocol"]) == "tcp" else _datagram
        seen = await make(errand, flows, until)
        if seen.get("hung_up") and errand["behind_a_filter"] and aim["role"] == "gateway":
            # A filter's own listener hangs up on a web request, and so does PostgreSQL.
            seen = await _stream(errand, flows, until, greetings.POSTGRESQL)
    except loop.Expired as error:
        seen = timed_out(error)
    except OSError as error:
        seen = {"outcome": loop.outcome_of(error), "errno": errno_name(error)}
    return {**aim, **seen}


async def _stream(errand: Errand, flows: Flows, until: float, greeting: bytes = b"") -> Seen:
    aim = errand["aim"]
    with loop.open_socket(aim["address"]) as sock:
        async with flows.sending(sock, "tcp", aim["address"], aim["port"] or 0) as is_over:
            if not await loop.connected(sock, min(until, time.monotonic() + _ARP_SECONDS), is_over):
                if not is_over() and _is_absent(aim):
                    return {"outcome": "absent"}
                if not await loop.connected(sock, until, is_over):
                    raise loop.Expired
        try:
            with suppress(OSError):
                if seen := await _greet(errand, Channel(sock, until), greeting):
                    return {"outcome": "reply", **seen}
        except loop.Expired:
            return {"outcome": "handshake"}
    return {"outcome": "handshake", "hung_up": True}


async def _greet(errand: Errand, channel: Channel, greeting: bytes) -> Seen | None:
    aim, name = errand["aim"], f"{errand['tag']}.{errand['zone']}"
    address, port = aim["address"], aim["port"] or 0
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


async def _datagram(errand: Errand, flows: Flows, until: float) -> Seen:
    aim = errand["aim"]
    way = transport_of(aim["protocol"]), aim["address"], aim["port"] or 0
    with _datagram_socket(aim) as sock:
        async with flows.sending(sock, *way) as is_over:
            return await _exchange(errand, sock, until, is_over)


async def _exchange(
    errand: Errand, sock: socket.socket, until: float, is_over: Callable[[], bool]
) -> Seen:
    aim, message = errand["aim"], _datagram_greeting(errand)
    try:
        sock.send(message)
    except OSError as error:
        raise loop.Stopped(error.errno, error.strerror) from None
    pause = _ARP_SECONDS
    while True:
        try:
            reply = await loop.receive(sock, 4096, min(until, time.monotonic() + pause), is_over)
        except loop.Expired:
            if not is_over() and _is_absent(aim):
                return {"outcome": "absent"}
            if is_over() or time.monotonic() >= until:
                raise
            sock.send(message)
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


def _datagram_socket(aim: Aim) -> socket.socket:
    if aim["protocol"] != "icmp":
        return loop.open_socket(aim["address"], socket.SOCK_DGRAM)
    protocol = socket.IPPROTO_ICMPV6 if ":" in aim["address"] else socket.IPPROTO_ICMP
    try:
        return loop.open_socket(aim["address"], socket.SOCK_DGRAM, protocol)
    except loop.Stopped as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EPROTONOSUPPORT):
            raise
    return loop.open_socket(aim["address"], socket.SOCK_RAW, protocol)


def _is_echo_reply(raw: socket.socket, packet: bytes) -> bool:
    """A raw socket also receives the errors meant for the other attempts."""
    if raw.family == socket.AF_INET6:
        return packet[:1] == b"\x81"
    header_size = (packet[0] & 0xF) * 4
    return packet[header_size : header_size + 1] == b"\0"


def _is_absent(aim: Aim) -> bool:
    if aim["role"] not in ON_THE_LINK:
        return False
    with suppress(CannotMeasure):  # the attempt then ends in silence, which proves nothing
        rows = map(str.split, network_rows("arp"))
        return any(row[0] == aim["address"] and row[2] == "0x0" for row in rows)
    return False
