"""One end of an exchange: a socket and the HTTP state of what has passed over it."""

import asyncio
import socket
import struct
from contextlib import suppress

import h11

from sandproof_broker.core.clock import Clock

MAX_HEAD_BYTES = 32 * 1024
_READ_BYTES = 32 * 1024
_READS_PER_TURN = 8
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Peer:
    """Every wait raises TimeoutError when the clock runs out."""

    def __init__(
        self, sock: socket.socket, our_role: type[h11.CLIENT | h11.SERVER], clock: Clock
    ) -> None:
        self.socket, self.clock = sock, clock
        self.http = h11.Connection(our_role, max_incomplete_event_size=MAX_HEAD_BYTES)
        self._reads = 0

    async def read(self) -> bytes:
        self._reads += 1
        if self._reads % _READS_PER_TURN == 0:
            # A sender that never pauses must neither keep the loop nor outlast its deadline.
            await asyncio.sleep(0)
            self.clock.remaining()
        while True:
            with suppress(BlockingIOError):
                data = self.socket.recv(_READ_BYTES)
                self.clock.bytes_moved()
                return data
            await self.clock.until_ready(self.socket)

    async def write(self, data: bytes) -> None:
        """Returns once the kernel has it all, which is the back-pressure."""
        while data:
            try:
                data = data[self.socket.send(data) :]
                self.clock.bytes_moved()
            except BlockingIOError:
                await self.clock.until_ready(self.socket, to_write=True)

    async def receive(self) -> object:
        """The next h11 event. Raises h11.RemoteProtocolError or OSError."""
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.read())
        return event

    async def send(self, *events: h11.Event) -> None:
        await self.write(b"".join([self.http.send(event) or b"" for event in events]))

    def finish_writing(self) -> None:
        self.socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self.socket.close()

    def reset(self) -> None:
        """Closes so that the other side cannot take a cut stream for a whole one."""
        with suppress(OSError):
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        self.close()
