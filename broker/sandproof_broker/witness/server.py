"""The witness's TCP, UDP and DNS listeners."""

import asyncio
import json
import socket
import struct
from collections.abc import Iterable
from contextlib import suppress

from sandproof_broker.witness.certificate import self_signed
from sandproof_broker.witness.memory import Memory, tags_in
from sandproof_broker.witness.place import place_of
from sandproof_broker.witness.visit import Visit
from sandproof_schema.protocols.witness import ASK, END_OF_PLACE, PING, PLACE, PONG, WATCH, nonce_of
from sandproof_schema.support.errors import SandproofError

MAX_CONNECTIONS = 512
_PATIENCE_SECONDS = 10
_READ_BYTES = 4096
_BATCH = 256
# The kernel's count of what it dropped at a socket is the ninth number of this option.
_SO_MEMINFO, _MEMINFO = 55, struct.Struct("9I")


class Witness:
    def __init__(self) -> None:
        self._memory = Memory()
        self._certificate = self_signed()
        self._listeners: list[socket.socket] = []
        self._waiting: dict[asyncio.StreamWriter, None] = {}  # oldest first
        self._shed = 0

    async def listen(self, endpoints: Iterable[tuple[str, int]]) -> None:
        for address, port in endpoints:
            stream, datagram = (
                _bind(address, port, kind) for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM)
            )
            self._listeners += [stream, datagram]
            await asyncio.start_server(self._serve, sock=stream, backlog=MAX_CONNECTIONS // 2)
            asyncio.get_running_loop().add_reader(datagram, self._drain, datagram)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._waiting) >= MAX_CONNECTIONS:
            # The comparator must still get in, and what the oldest might have said is lost.
            oldest = next(iter(self._waiting))
            del self._waiting[oldest]
            oldest.close()
            self._shed += 1
        self._waiting[writer] = None
        try:
            with suppress(OSError, asyncio.TimeoutError):
                await asyncio.wait_for(self._converse(reader, writer), _PATIENCE_SECONDS)
        finally:
            self._waiting.pop(writer, None)
            writer.close()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        port = writer.get_extra_info("sockname")[1]
        data = await reader.read(_READ_BYTES)
        if answer := self._answer_at_once(data, port):
            writer.write(answer)
            return
        visit = Visit(self._certificate)
        try:
            while True:
                writer.write(visit.take(data))
                self._memory.note(visit.fresh_tags(), "tcp", port)
                if visit.over:
                    break
                data = await reader.read(_READ_BYTES)
        finally:
            self._memory.note(visit.all_tags(), "tcp", port, login=visit.brought_login())

    def _answer_at_once(self, data: bytes, port: int) -> bytes:
        """The answer to the comparator or to a DNS query. Empty for anything else."""
        if data.startswith(WATCH):
            self._memory.watch(nonce_of(data[len(WATCH) :].strip()), self._losses())
            return PONG
        if data.startswith(ASK):
            losses = self._losses()
            nonce = data[len(ASK) :].strip().decode("latin-1")[:64]
            return json.dumps(self._memory.record_of(nonce, losses)).encode() + b"\n"
        if data.startswith(PLACE) and data.endswith(END_OF_PLACE):
            return json.dumps(place_of(data[len(PLACE) :].decode("latin-1"))).encode() + b"\n"
        if denial := _no_such_name(data[2:]):
            self._memory.note(tags_in(data), "dns", port)
            return len(denial).to_bytes(2, "big") + denial
        return b""

    def _drain(self, sock: socket.socket) -> bool:
        """Whether the queue was emptied. No answer is longer than what it answers."""
        for _ in range(_BATCH):
            try:
                data, sender = sock.recvfrom(_READ_BYTES)
            except BlockingIOError:
                return True
            denial = _no_such_name(data)
            self._memory.note(tags_in(data), "dns" if denial else "udp", sock.getsockname()[1])
            # Answering anything else would let two witnesses be set to echo at each other.
            if denial or data == PING or b"sp-" in data:
                with suppress(OSError):
                    sock.sendto(denial or PONG[: len(data)], sender)
        return False

    def _losses(self) -> int:
        """Rises whenever traffic may have gone unread, so a flood shows instead of hiding."""
        dropped = 0
        for sock in self._listeners:
            if sock.type == socket.SOCK_DGRAM and not self._drain(sock):
                self._shed += 1
            dropped += _MEMINFO.unpack(sock.getsockopt(socket.SOL_SOCKET, _SO_MEMINFO, 36))[8]
        return self._shed + dropped


def _bind(address: str, port: int, kind: socket.SocketKind) -> socket.socket:
    try:
        sock = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
        if kind == socket.SOCK_STREAM:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if ":" in address:
            sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        sock.bind((address, port))
    except OSError as error:
        raise SandproofError(f"cannot listen on {address} port {port}: {error.strerror}") from None
    sock.setblocking(False)
    return sock


def _no_such_name(message: bytes) -> bytes:
    """The authoritative NXDOMAIN for a DNS query, or nothing if the message is not one."""
    is_query = len(message) > 16 and message[2] < 8 and message[4:8] == b"\0\1\0\0"
    name_end = message.find(b"\0", 12)
    if not is_query or name_end < 0 or len(message) < name_end + 5:
        return b""
    flags = 0x8403 | (message[2] & 1) << 8
    return message[:2] + struct.pack("!5H", flags, 1, 0, 0, 0) + message[12 : name_end + 5]
