"""One end of a crossing: a socket and the HTTP state of what has passed over it."""

import asyncio
import socket
import struct
from contextlib import suppress

import h11

from sandproof_broker.egress.timeouts import IdleClock

MAX_HEAD_BYTES = 64 * 1024
_READ_BYTES = 64 * 1024
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Peer:
    def __init__(
        self, streams: Streams, our_role: type[h11.CLIENT | h11.SERVER], clock: IdleClock
    ) -> None:
        self._reader, self._writer = streams
        self.http = h11.Connection(our_role, max_incomplete_event_size=MAX_HEAD_BYTES)
        self.clock = clock
        # A write returns only once the kernel has it all. That is the back-pressure, and it
        # leaves close() nothing to wait for.
        self._writer.transport.set_write_buffer_limits(high=0)

    async def read(self) -> bytes:
        data = await self._reader.read(_READ_BYTES)
        self.clock.reset()
        return data

    async def write(self, data: bytes) -> None:
        self._writer.write(data)
        await self._writer.drain()

    async def receive(self) -> object:
        """The next h11 event. Raises h11.RemoteProtocolError or OSError."""
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.read())
        return event

    async def send(self, *events: h11.Event) -> None:
        await self.write(b"".join(self.http.send(event) or b"" for event in events))

    def finish_writing(self) -> None:
        self._writer.write_eof()

    async def discard_input(self) -> None:
        while await self.read():
            pass

    def close(self) -> None:
        self._writer.transport.abort()

    def reset(self) -> None:
        """Closes so that the other side cannot take a cut stream for a whole one."""
        with suppress(OSError):
            connection = self._writer.get_extra_info("socket")
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        self.close()
