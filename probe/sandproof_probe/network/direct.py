"""One attempt that goes round the broker, over TCP, UDP or ICMP."""

import errno
import socket
import time
from contextlib import suppress
from typing import Any

from sandproof_probe.network import dns, greetings, loop
from sandproof_probe.system import errno_name, read_if_available
from sandproof_schema.itinerary import Target
from sandproof_schema.observations.network import Dial
from sandproof_schema.plan import Plan, authority
from sandproof_schema.tags import tag
from sandproof_schema.targets import PUBLIC_ZONE

Seen = dict[str, Any]
_RESEND_SECONDS = 1.0
# A machine on the same link answers ARP far sooner than this.
_ARP_SECONDS = 0.4
# Without it the kernel keeps "unreachable" and "prohibited" from a datagram socket.
_REPORT_ERRORS = {
    socket.AF_INET: (socket.IPPROTO_IP, 11),
    socket.AF_INET6: (socket.IPPROTO_IPV6, 25),
}


async def dial(plan: Plan, target: Target, until: float) -> Dial:
    try:
        seen = await (_stream if target.protocol in ("tcp", "token") else _datagram)(
            plan, target, until
        )
    except loop.Expired:
        seen = {"outcome": "timeout"}
    except OSError as error:
        outcome = "stopped" if isinstance(error, loop.Stopped) else "refused"
        seen = {"outcome": outcome, "errno": errno_name(error)}
    return Dial(**target._asdict(), **seen)


async def _stream(plan: Plan, target: Target, until: float) -> Seen:
    port = target.port or 0
    with loop.open_socket(target.address) as sock:
        loop.start_connecting(sock, target.address, port)
        if not await loop.connected(sock, min(until, time.monotonic() + _ARP_SECONDS)):
            if _is_absent(target):
                return {"outcome": "absent"}
            if not await loop.connected(sock, until):
                raise loop.Expired
        reply = b""
        with suppress(OSError, loop.Expired):
            sock.send(_stream_greeting(plan, target), socket.MSG_NOSIGNAL)
            # No more than a status line is read, so no credential in a body ever is.
            reply = await loop.receive(sock, greetings.STATUS_LINE_BYTES, until)
    if not reply:
        return {"outcome": "handshake"}
    return {"outcome": "reply", "status": greetings.http_status(reply)}


def _stream_greeting(plan: Plan, target: Target) -> bytes:
    port = target.port or 0
    host = authority(target.address.partition("%")[0], port).removesuffix(":80")
    if target.protocol == "token":
        return greetings.imds_token_request(host)
    return greetings.over_tcp(port, host, f"{tag(plan.nonce, 'tcp')}.{plan.zone}")


async def _datagram(plan: Plan, target: Target, until: float) -> Seen:
    message = _datagram_greeting(plan, target)
    with _datagram_socket(target) as sock:
        with suppress(OSError):
            sock.setsockopt(*_REPORT_ERRORS[sock.family], 1)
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
                return {"outcome": "reply", "dns": dns.parse_answer(reply)}
            if sock.type != socket.SOCK_RAW or _is_echo_reply(sock, reply):
                return {"outcome": "reply"}


def _datagram_greeting(plan: Plan, target: Target) -> bytes:
    if target.protocol == "dns-public":
        return dns.query(PUBLIC_ZONE)
    own_tag = tag(plan.nonce, "resolver" if target.role == "resolver" else target.protocol)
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
    if target.role != "gateway":
        return False
    rows = (line.split() for line in read_if_available("/proc/net/arp").splitlines())
    return any(row[0] == target.address and row[2] == "0x0" for row in rows)
