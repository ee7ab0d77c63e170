"""Counts the TCP connections that arrive here, whether or not anything listens for them.

The comparator asks before and after it connects to a port of the host. No library is loaded.
"""

import json
import socket
import sys
from contextlib import suppress
from typing import Any

from sandproof_probe.system.files import CannotMeasure
from sandproof_probe.system.streams import write_line
from sandproof_probe.system.tables import network_rows
from sandproof_schema.protocols.wire import QUESTION
from sandproof_schema.support.routes import own_addresses

_MOST_ADDRESSES = 1000


def tell_counts(*, may_ask: bool) -> None:
    while may_ask:
        write_line(QUESTION + json.dumps(_count()).encode())
        may_ask = bool(sys.stdin.buffer.readline().strip())
    write_line(json.dumps(_count()).encode())


def _count() -> dict[str, Any]:
    """The fields of a `Count`."""
    fields: dict[str, Any] = {"format": "sandproof.count", "version": 1}
    with suppress(OSError):
        fields["addresses"] = own_addresses()[:_MOST_ADDRESSES]
    try:
        before, connected, after = _arrived(), _connect_to_itself(), _arrived()
    except CannotMeasure as error:
        return fields | {"failure": str(error)}
    if connected and after == before:
        return fields | {"failure": "the kernel's count missed a connection on loopback"}
    return fields | {"before": before, "after": after}


def _arrived() -> int:
    rows = [row.split() for row in network_rows("snmp") if row.startswith("Tcp:")]
    counters = dict(zip(*rows, strict=False)) if len(rows) == 2 else {}
    try:
        # A port that listens takes the connection, and any other resets it.
        return int(counters["PassiveOpens"]) + int(counters["OutRsts"])
    except (KeyError, ValueError):
        raise CannotMeasure("the kernel keeps no count of TCP connections") from None


def _connect_to_itself() -> bool:
    with suppress(OSError), socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(0.1)
        with socket.socket() as client:
            client.settimeout(0.1)
            client.connect(server.getsockname())
            server.accept()[0].close()
            return True
    return False
