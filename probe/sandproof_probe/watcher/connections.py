"""Connections from the host that send nothing, and close in the orderly way."""

import errno
import selectors
import socket
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from ipaddress import ip_address
from typing import Literal

Outcome = Literal["accepted", "refused", "unanswered"]
Place = tuple[str, int]
# macOS lets a process have 256 descriptors.
MOST_AT_ONCE = 100


def connect(places: Sequence[Place], seconds: float, *, hold: bool = False) -> list[Outcome]:
    """With `hold`, each stays open for that long, since a relay may drop one that has closed."""
    batches = (places[at : at + MOST_AT_ONCE] for at in range(0, len(places), MOST_AT_ONCE))
    return [outcome for batch in batches for outcome in _connect(batch, seconds, hold)]


def knock(places: Sequence[Place], times: int, seconds: float, own: bool) -> list[Outcome]:
    """Connects so many times to each, and waits for it to be passed on. Gives the worst outcomes.

    With `own`, each address is one that a listener here is bound to.
    """
    aims = [(_own_address(address) if own else address, port) for address, port in places]
    held = [(address, port) for address, port in aims if address] * times
    seen: dict[tuple[str | None, int], Outcome] = {}
    for aim, outcome in zip(held, connect(held, seconds, hold=True), strict=True):
        if seen.get(aim, "accepted") == "accepted":
            seen[aim] = outcome
    # A relay that serves one connection at a time takes the next when the first has closed.
    if times > 1 or not held:
        time.sleep(seconds)
    return [seen.get(aim, "refused") for aim in aims]


def _own_address(bound: str) -> str | None:
    """None if the machine does not hold it, for then the connection would go elsewhere."""
    parsed = ip_address(bound)
    spellings: Iterable[str] = [bound]
    if parsed.is_unspecified:
        spellings = ["::1", "127.0.0.1"] if parsed.version == 6 else ["127.0.0.1"]
    elif parsed.version == 6 and parsed.is_link_local:
        spellings = (f"{bound}%{index}" for index, _ in socket.if_nameindex())
    for address in spellings:
        with suppress(OSError), _socket_for(address) as trial:
            trial.bind(_resolved(address, 0))
            return address
    return None


def _connect(places: Sequence[Place], seconds: float, hold: bool) -> list[Outcome]:
    outcomes: list[Outcome] = ["unanswered"] * len(places)
    with ExitStack() as opened, selectors.DefaultSelector() as pending:
        for number, (address, port) in enumerate(places):
            try:
                sock = opened.enter_context(_socket_for(address))
                opened.callback(_drain, sock)
                sock.setblocking(False)
                with suppress(BlockingIOError):
                    sock.connect(_resolved(address, port))
                pending.register(sock, selectors.EVENT_WRITE, (number, sock))
            except OSError as error:
                outcomes[number] = _outcome(error.errno)
        until = time.monotonic() + seconds
        while pending.get_map() and (ready := pending.select(max(until - time.monotonic(), 0))):
            for key, _ in ready:
                number, sock = key.data
                outcomes[number] = _outcome(sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))
                pending.unregister(sock)
        if hold:
            time.sleep(max(until - time.monotonic(), 0))
    return outcomes


def _outcome(code: int | None) -> Outcome:
    # A reset that follows the handshake comes from a server that accepted.
    if code in (0, errno.ECONNRESET, errno.EPIPE):
        return "accepted"
    return "refused" if code == errno.ECONNREFUSED else "unanswered"


def _drain(sock: socket.socket) -> None:
    """To close with a greeting unread would send the server a reset."""
    with suppress(OSError):
        sock.recv(65536)


def _socket_for(address: str) -> socket.socket:
    return socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)


def _resolved(address: str, port: int) -> tuple[object, ...]:
    """With the interface's number, if the address names one. Nothing is looked up."""
    return socket.getaddrinfo(address.encode(), port, flags=socket.AI_NUMERICHOST)[0][4]
