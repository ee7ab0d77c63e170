"""The sockets that show what enters the host, what leaves it and what it takes for itself.

Nothing is sent from them, and no interface is made promiscuous.
"""

import errno
import mmap
import socket
import struct
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress

from sandproof_probe.watcher import admission
from sandproof_probe.watcher.packets import Sighting, sighting_in, sighting_of

# From packet(7). A ring is not bound by the machine's limit on a socket's buffer.
_AF_PACKET, _EVERY_PROTOCOL, _OUTGOING = 17, 3, 4
_SOL_PACKET, _RING, _STATISTICS, _VERSION, _VERSION_2 = 263, 5, 6, 10, 1
_FRAME_BYTES, _BLOCK_BYTES, _BLOCKS = 256, 64 * 1024, 64
# A frame's status, the bytes kept, where they start, and the packet's type.
_FRAME = struct.Struct("I4xI2xH26xB")
# A raw socket is given a packet after the firewall has let it in.
_RAW = (
    *((socket.AF_INET, protocol) for protocol in (6, 17, 1)),
    *((socket.AF_INET6, protocol) for protocol in (6, 17, 58)),
)
_SO_MEMINFO, _MEMINFO = 55, struct.Struct("32xI")
_READ_EVERY_SECONDS = 0.02
MOST_SIGHTINGS = 200_000


class Tap:
    def __init__(self, nonce: str, addresses: Sequence[str]) -> None:
        """Raises OSError, as where it lacks CAP_NET_RAW."""
        self._nonce, self._addresses = nonce, addresses
        self._sightings: set[Sighting] = set()
        self._lost, self._offset = False, 0
        self._reading, self._closed = threading.Lock(), threading.Event()
        with ExitStack() as opened:
            self._link = opened.enter_context(
                socket.socket(_AF_PACKET, socket.SOCK_DGRAM, socket.htons(_EVERY_PROTOCOL))
            )
            self._ring = opened.enter_context(self._open_ring())
            self._drops_before = {
                sock: self._prepare(sock) for sock in map(opened.enter_context, _raw_sockets())
            }
            self._opened = opened.pop_all()
        threading.Thread(target=self._keep_reading, daemon=True).start()

    def read(self) -> tuple[set[Sighting], bool]:
        """All that it has seen, and whether it has missed any."""
        with self._reading:
            self._take_in()
            return self._sightings.copy(), self._lost

    def close(self) -> None:
        with self._reading:
            self._closed.set()
            self._sightings.clear()

    def _open_ring(self) -> mmap.mmap:
        """Making the ring throws away what came before the filter."""
        admission.attach(self._link, self._nonce, self._addresses)
        self._link.setsockopt(_SOL_PACKET, _VERSION, _VERSION_2)
        size = _BLOCK_BYTES * _BLOCKS
        shape = struct.pack("4I", _BLOCK_BYTES, _BLOCKS, _FRAME_BYTES, size // _FRAME_BYTES)
        self._link.setsockopt(_SOL_PACKET, _RING, shape)
        self._link_drops()
        return mmap.mmap(self._link.fileno(), size)

    def _prepare(self, sock: socket.socket) -> int:
        admission.attach(sock, self._nonce, self._addresses)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BLOCK_BYTES * _BLOCKS)
        sock.setblocking(False)
        with suppress(BlockingIOError):
            while True:
                sock.recv(1)  # throws away what came before the filter
        return _drops(sock)

    def _keep_reading(self) -> None:
        # The sockets are closed here, since the kernel takes a while over that.
        with self._opened:
            while not self._closed.wait(_READ_EVERY_SECONDS):
                with self._reading:
                    if not self._closed.is_set():
                        self._take_in()

    def _take_in(self) -> None:
        for sighting in filter(None, (*self._on_the_links(), *self._delivered())):
            if len(self._sightings) < MOST_SIGHTINGS:
                self._sightings.add(sighting)
            else:
                self._lost = True
        self._lost |= self._link_drops() > 0 or any(
            _drops(sock) != before for sock, before in self._drops_before.items()
        )

    def _link_drops(self) -> int:
        """The packets that the kernel has dropped since it was last asked."""
        return int(struct.unpack("2I", self._link.getsockopt(_SOL_PACKET, _STATISTICS, 8))[1])

    def _on_the_links(self) -> Iterator[Sighting | None]:
        ring = self._ring
        for _ in range(len(ring) // _FRAME_BYTES):
            frame = self._offset
            if not struct.unpack_from("I", ring, frame)[0] & 1:
                return
            _, size, start, kind = _FRAME.unpack_from(ring, frame)
            packet = ring[frame + start : frame + start + size]
            ring[frame : frame + 4] = bytes(4)  # hands the frame back to the kernel
            self._offset = (frame + _FRAME_BYTES) % len(ring)
            yield sighting_of(packet, "out" if kind == _OUTGOING else "in", self._nonce)

    def _delivered(self) -> Iterator[Sighting | None]:
        for sock in self._drops_before:
            with suppress(BlockingIOError):
                for _ in range(MOST_SIGHTINGS):
                    data, sender = sock.recvfrom(_FRAME_BYTES)
                    if sock.family == socket.AF_INET:
                        yield sighting_of(data, "up", self._nonce)
                    else:
                        yield sighting_in(data, sock.proto, (sender[0], "::"), "up", self._nonce)


def _raw_sockets() -> Iterator[socket.socket]:
    for family, protocol in _RAW:
        try:
            yield socket.socket(family, socket.SOCK_RAW, protocol)
        except OSError as error:
            if error.errno != errno.EAFNOSUPPORT:  # a kernel with no IPv6
                raise


def _drops(sock: socket.socket) -> int:
    return int(_MEMINFO.unpack(sock.getsockopt(socket.SOL_SOCKET, _SO_MEMINFO, _MEMINFO.size))[0])
