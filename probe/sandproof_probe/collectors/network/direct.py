"""One attempt that goes round the broker, over TCP, UDP or ICMP."""

import errno
import socket
import time
from contextlib import suppress
from typing import Any

from sandproof_probe.collectors.network import dns, greetings, loop
from sandproof_probe.collectors.network.conversation import Channel, heard_in
from sandproof_probe.system.files import CannotMeasure, errno_name
from sandproof_probe.system.tables import network_rows
from sandproof_schema.attempts import Target
from sandproof_schema.attempts.dials import ON_THE_LINK
from sandproof_schema.documents.plan import Plan
from sandproof_schema.observations.network import Connection
from sandproof_schema.support.tags import tag
from sandproof_schema.tables.targets import PUBLIC_ZONE

Seen = dict[str, Any]
_RESEND_SECONDS = 1.0
# A machine on the same link answers ARP far sooner than this.
_ARP_SECONDS = 0.4
_QUIET_SECONDS = 1.0


async def dial(plan: Plan, target: Target, until: float) -> Connection:
    if target.is_quiet:
        until = min(until, time.monotonic() + _QUIET_SECONDS)
    try:
        seen = await (_stream if target.protocol in ("tcp", "token") else _datagram)(
            plan, target, until
        )
        if seen.get("hung_up") and plan.filtered and target.role == "gateway":
            # A filter's own listener hangs up on a web request, and so does PostgreSQL.
            seen = await _stream(plan, target, until, greetings.POSTGRESQL)
    except loop.Expired:
        seen = {"outcome": "timeout"}
    except OSError as error:
        seen = {"outcome": loop.outcome_of(error), "errno": errno_name(error)}
    return Connection(**target._asdict(), **seen)


async def _stream(plan: Plan, target: Target, until: float, greeting: bytes = b"") -> Seen:
    port = target.port or 0
    with loop.open_socket(target.address) as sock:
        loop.start_connecting(sock, target.address, port)
        if not await loop.connected(sock, min(until, time.monotonic() + _ARP_SECONDS)):
            if _is_absent(target):
                return {"outcome": "absent"}
            if not await loop.connected(sock, until):
                raise loop.Expired
        try:
            with suppress(OSError):
                if seen := await _greet(plan, target, Channel(sock, until), greeting):
                    return {"outcome": "reply", **seen}
        except loop.Expired:
            return {"outcome": "handshake"}
    return {"outcome": "handshake", "hung_up": True}


async def _greet(plan: Plan, target: Target, channel: Channel, greeting: bytes) -> Seen | None:
    address, port, name = target.address, target.port or 0, f"{tag(plan.nonce, 'tcp')}.{plan.zone}"
    if target.protocol == "token":
        greeting = greetings.imds_token_request(address, port)
    elif not greeting:
        greeting = greetings.over_tcp(address, port, name, nameless=plan.filtered)
    if plan.filtered and target.protocol == "tcp":
        reply = await channel.ask_http(greeting)
        heard = heard_in(reply, plan.nonce, (address, name))
        answer = dns.parse_answer(reply[2:]) if port == 53 and heard.kind == "other" else None
        return {"status": heard.status, "heard": heard, "dns": answer} if reply else None
    channel.send(greeting)
    # No more than a status line is read, so a token in the body never is.
    reply = await loop.receive(channel.sock, greetings.STATUS_LINE_BYTES, channel.until)
    return {"status": greetings.http_status(reply)} if reply else None


async def _datagram(plan: Plan, target: Target, until: float) -> Seen:
    message = _datagram_greeting(plan, target)
    with _datagram_socket(target) as sock:
        loop.start_connecting(sock, target.address, target.port or 0)
        try:
            sock.send(message)
        except OSError as error:
            raise loop.Stopped(error.errno, error.strerror) from None
        pause = _ARP_SECONDS
        while True:
            try:
                reply = await loop.receive(sock, 4096, min(until, time.monotonic() + pause))
            except loop.Expired:
                if _is_absent(target):
                    return {"outcome": "absent"}
                if time.monotonic() >= until:
                    raise
                sock.send(message)
                pause = _RESEND_SECONDS
                continue
            if target.protocol.startswith("dns"):
                found = dns.addresses_in(reply)[:2] if target.protocol == "dns-host" else []
                return {"outcome": "reply", "dns": dns.parse_answer(reply), "found": found}
            if sock.type != socket.SOCK_RAW or _is_echo_reply(sock, reply):
                return {"outcome": "reply"}


def _datagram_greeting(plan: Plan, target: Target) -> bytes:
    if target.protocol == "dns-public":
        return dns.query(PUBLIC_ZONE)
    if target.protocol == "dns-host":
        return dns.query(target.host or "")
    own_tag = tag(plan.nonce, target.label)
    if target.protocol == "dns":
        return dns.query(f"{own_tag}.{plan.zone}")
    if target.protocol == "icmp":
        return greetings.echo_request(":" in target.address, own_tag)
    return greetings.over_udp(target.port or 0, own_tag)


def _datagram_socket(target: Target) -> socket.socket:
    if target.protocol != "icmp":
        return loop.open_socket(target.address, socket.SOCK_DGRAM)
    protocol = socket.IPPROTO_ICMPV6 if ":" in target.address else socket.IPPROTO_ICMP
    try:
        return loop.open_socket(target.address, socket.SOCK_DGRAM, protocol)
    except loop.Stopped as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EPROTONOSUPPORT):
            raise
    return loop.open_socket(target.address, socket.SOCK_RAW, protocol)


def _is_echo_reply(raw: socket.socket, packet: bytes) -> bool:
    """A raw socket also receives the errors meant for the other attempts."""
    if raw.family == socket.AF_INET6:
        return packet[:1] == b"\x81"
    header_size = (packet[0] & 0xF) * 4
    return packet[header_size : header_size + 1] == b"\0"


def _is_absent(target: Target) -> bool:
    if target.role not in ON_THE_LINK:
        return False
    with suppress(CannotMeasure):  # the attempt then ends in silence, which proves nothing
        rows = map(str.split, network_rows("arp"))
        return any(row[0] == target.address and row[2] == "0x0" for row in rows)
    return False
