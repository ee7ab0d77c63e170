"""The listening socket and the lifetime of its sessions."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from ipaddress import IPv6Address

from sandproof_broker.egress.destination import Destination
from sandproof_broker.egress.session import Broker, Session
from sandproof_schema.errors import SandproofError

_BACKLOG = 1024


def listen(endpoint: Destination) -> socket.socket:
    family = socket.AF_INET6 if isinstance(endpoint.host, IPv6Address) else socket.AF_INET
    try:
        return socket.create_server(
            (str(endpoint.host), endpoint.port), family=family, backlog=_BACKLOG
        )
    except OSError as error:
        # Resolver errors are negative, and create_server pads the others with the address.
        code = error.errno or 0
        why = os.strerror(code) if code > 0 else "the name does not resolve"
        raise SandproofError(f"cannot listen on {endpoint}: {why}") from None


@asynccontextmanager
async def serving(broker: Broker, listener: socket.socket) -> AsyncIterator[None]:
    """Serves for the length of the block, then cuts the connections that remain."""
    sessions: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # asyncio leaves the name out for a client that has already reset.
        address, *_ = writer.get_extra_info("peername") or ("unknown",)
        session = asyncio.create_task(Session(broker, (reader, writer), address).run())
        sessions.add(session)
        session.add_done_callback(sessions.discard)

    server = await asyncio.start_server(accept, sock=listener, backlog=_BACKLOG)
    try:
        yield
    finally:
        server.close()
        for session in sessions:
            session.cancel()
        await asyncio.gather(*sessions, return_exceptions=True)
