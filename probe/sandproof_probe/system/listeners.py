"""The TCP listeners of this network namespace, and the sockets that visible processes hold."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple

from sandproof_probe.system.processes import users_of, visible_processes
from sandproof_probe.system.tables import network_rows

_LISTEN = "0A"


class Listener(NamedTuple):
    address: str
    port: int
    user: str
    inode: str


def tcp_listeners() -> Iterator[Listener]:
    for table in ("tcp", "tcp6"):
        for line in network_rows(table):
            row = line.split()
            if row[3] == _LISTEN:
                address, _, port = row[1].partition(":")
                words = (int(address[i : i + 8], 16) for i in range(0, len(address), 8))
                packed = b"".join(word.to_bytes(4, sys.byteorder) for word in words)
                yield Listener(str(ip_address(packed)), int(port, 16), row[7], row[9])


def held_sockets() -> tuple[set[str], set[str]]:
    """What the visible processes' descriptors lead to, and the users that hide theirs."""
    held: set[str] = set()
    unreadable_users: set[str] = set()
    for process in visible_processes():
        if (targets := targets_of(process.pid)) is None:
            unreadable_users.update(users_of(process.pid) or ())
        else:
            held |= targets
    return held, unreadable_users


def targets_of(pid: int) -> set[str] | None:
    """What a process's descriptors lead to. None if it hides them."""
    folder, targets = f"/proc/{pid}/fd", set()
    try:
        for number in os.listdir(folder):
            with suppress(FileNotFoundError):
                targets.add(os.readlink(f"{folder}/{number}"))
    except OSError:
        return None
    return targets
