"""Where a service listens, and what the kernel tells of each caller."""

import os
import re
import socket
import stat
import struct
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sandproof_schema.support.errors import SandproofError
from sandproof_schema.support.urls import authority

_BACKLOG = 4096
_ADDRESS = re.compile(
    r"(?:(?P<principal>[^=/]+)=)?"
    r"(?:unix:(?P<path>.+)|(?:\[?(?P<host>[\w.:%-]+?)\]?:)?(?P<port>\d{1,5}))",
    re.ASCII,
)
_CREDENTIALS = struct.Struct("iII")
_UID_MAP = Path("/proc/self/uid_map")
_OVERFLOW_UID = Path("/proc/sys/kernel/overflowuid")
_ALL_UIDS = 2**32 - 1


class Address(NamedTuple):
    # A path, or a host and a port.
    place: str | tuple[str, int]
    # The only principal that a caller here can be.
    principal: str | None = None

    @property
    def tells_uid(self) -> bool:
        return isinstance(self.place, str)

    def __str__(self) -> str:
        return f"unix:{self.place}" if isinstance(self.place, str) else authority(*self.place)


class Caller(NamedTuple):
    client: str
    uid: int | None
    listeners_principal: str | None
    is_over_tcp: bool = True


def parse_address(text: str) -> Address:
    match = _ADDRESS.fullmatch(text)
    if not match or int(match["port"] or 0) > 65535:
        raise ValueError("expected PORT, HOST:PORT or unix:PATH")
    place = match["path"] or (match["host"] or "127.0.0.1", int(match["port"]))
    return Address(place, match["principal"])


def unmapped_uid() -> int | None:
    """The one uid that the kernel gives for all the users that our user namespace does not map."""
    with suppress(OSError):
        if sum(map(int, _UID_MAP.read_text().split()[2::3])) < _ALL_UIDS:
            return int(_OVERFLOW_UID.read_text())
    return None


class Listener:
    def __init__(self, address: Address) -> None:
        place = address.place
        try:
            self.socket = _unix(place) if isinstance(place, str) else _tcp(place)
        except OSError as error:
            # Resolver errors are negative, and create_server pads the others with the address.
            code = error.errno or 0
            why = os.strerror(code) if code > 0 else "it is no local address"
            raise SandproofError(f"cannot listen on {address}: {why}") from None
        self.socket.setblocking(False)
        bound = place if isinstance(place, str) else self.socket.getsockname()[:2]
        self.address = Address(bound, address.principal)
        self._unmapped = unmapped_uid()

    def accept(self) -> tuple[socket.socket, Caller]:
        sock, peer = self.socket.accept()
        sock.setblocking(False)
        if not self.address.tells_uid:
            return sock, Caller(peer[0], None, self.address.principal)
        credentials = sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        _, uid, _ = _CREDENTIALS.unpack(credentials)
        known = None if uid == self._unmapped else uid
        return sock, Caller(f"uid-{uid}", known, self.address.principal, is_over_tcp=False)

    def close(self) -> None:
        self.socket.close()
        if isinstance(self.address.place, str):
            with suppress(OSError):
                os.unlink(self.address.place)


def _tcp(place: tuple[str, int]) -> socket.socket:
    family = socket.AF_INET6 if ":" in place[0] else socket.AF_INET
    sock = socket.create_server(place, family=family, backlog=_BACKLOG)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # its connections inherit this
    return sock


def _unix(path: str) -> socket.socket:
    if _is_dead_socket(path):
        os.unlink(path)
    sock = socket.create_server(path, family=socket.AF_UNIX, backlog=_BACKLOG)
    # Its folder decides who reaches it, and the policy what each user may do.
    os.chmod(path, 0o666)
    return sock


def _is_dead_socket(path: str) -> bool:
    with suppress(OSError), socket.socket(socket.AF_UNIX) as trial:
        try:
            trial.connect(path)
        except ConnectionRefusedError:
            return stat.S_ISSOCK(os.lstat(path).st_mode)
    return False
