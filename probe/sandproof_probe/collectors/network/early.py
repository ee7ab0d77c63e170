"""Connects out in the first moment after a reset. It needs no library, so it starts at once."""

import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sandproof_probe.collectors.network import dns, greetings, loop
from sandproof_probe.system.files import errno_name

_SECONDS = 1.0


def dial_out(targets: Sequence[dict[str, Any]], name: str, nameless: bool) -> list[dict[str, Any]]:
    """Each target, with what came of it. `name` is the made-up one that carries the tag."""
    until = time.monotonic() + _SECONDS
    made = [dict(target) for target in targets]

    async def dial(entry: dict[str, Any]) -> None:
        address, port, is_stream = entry["address"], entry["port"], entry["protocol"] == "tcp"
        entry["outcome"] = "timeout"
        kind = socket.SOCK_STREAM if is_stream else socket.SOCK_DGRAM
        try:
            with suppress(loop.Expired), loop.open_socket(address, kind) as sock:
                loop.start_connecting(sock, address, port)
                if not is_stream:
                    sock.send(dns.query(name))
                elif await loop.connected(sock, until):
                    entry["outcome"] = "handshake"
                    sock.send(greetings.over_tcp(address, port, name, nameless=nameless))
                if await loop.receive(sock, 1, until):
                    entry["outcome"] = "reply"
        except OSError as error:
            if entry["outcome"] != "handshake":
                entry.update(outcome=loop.outcome_of(error), errno=errno_name(error))

    loop.run(map(dial, made))
    return made
