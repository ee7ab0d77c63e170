"""One end of an exchange: a socket and the HTTP state of what has passed over it."""

import asyncio
import socket
import struct
from contextlib import suppress

import h11

from sandproof_broker.core.clock import Clock

MAX_HEAD_BYTES = 32 * 1024
_STEPS_PER_TURN = 32
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Peer:
    """Every wait raises TimeoutError when the clock runs out."""

    def __init__(
        self, sock: socket.socket, our_role: type[h11.CLIENT | h11.SERVER], clock: Clock
    ) -> None:
        self.socket, self.clock = sock, clock
        self.http = h11.Connection(our_role, max_incomplete_event_size=MAX_HEAD_BYTES - 1)
        self._steps = 0
        self._unsent: list[bytes] = []

    async def read(self, most: int = MAX_HEAD_BYTES) -> bytes:
        await self._step()
        while True:
            try:
                data = self.socket.recv(most)
            except BlockingIOError:
                await self.clock.until_ready(self.socket)
            else:
                self.clock.bytes_moved()
                return data

    async def write(self, data: bytes) -> None:
        """Returns once the kernel has it all, which is the back-pressure."""
        while data:
            try:
                data = data[self.socket.send(data) :]
                self.clock.bytes_moved()
            except BlockingIOError:
                await self.clock.until_ready(self.socket, to_write=True)

    async def receive(self, relayed_to: "Peer | None" = None) -> object:
        """The next h11 event. Raises h11.RemoteProtocolError or OSError.

        What is queued for `relayed_to` goes out before any more is read: one write for each read.
        """
        await self._step()  # One read can hold thousands of tiny chunks.
        while (event := self.http.next_event()) is h11.NEED_DATA:
            if relayed_to:
                await relayed_to.send()
            # h11 checks the size only of a head that is incomplete, so it must never hold more.
            room = MAX_HEAD_BYTES - len(self.http.trailing_data[0])
            self.http.receive_data(await self.read(room))
        return event

    async def _step(self) -> None:
        """A sender that never pauses must neither keep the loop nor outlast its deadline."""
        self._steps += 1
        if self._steps % _STEPS_PER_TURN == 0:
            await asyncio.sleep(0)
            self.clock.remaining()

    def queue(self, event: h11.Event) -> None:
        self._unsent.append(self.http.send(event) or b"")

    async def send(self, *events: h11.Event) -> None:
        for event in events:
            self.queue(event)
        data, self._unsent = b"".join(self._unsent), []
        await self.write(data)

    def finish_writing(self) -> None:
        self.socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self.socket.close()

    def reset(self) -> None:
        """Closes so that the other side cannot take a cut stream for a whole one."""
        with suppress(OSError):
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        self.close()
