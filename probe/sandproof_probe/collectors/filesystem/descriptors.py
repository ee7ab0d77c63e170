"""Descriptors and terminals that the sandbox was started with."""

import os
import socket
from contextlib import suppress

from sandproof_probe.collectors.filesystem.mounts import kind_of
from sandproof_probe.context import Context
from sandproof_probe.system.files import stat_if_available
from sandproof_probe.system.processes import own_stat
from sandproof_schema.observations.filesystem import (
    Descriptor,
    Descriptors,
    HeldTerminal,
    Terminals,
)

# It stands for the controlling terminal of whoever opened it.
_DEV_TTY = os.makedev(5, 0)


def collect(context: Context) -> Descriptors:
    return Descriptors(inherited=[_describe(number) for number in context.launch.descriptors])


def _describe(number: int) -> Descriptor:
    status = os.fstat(number)
    kind = kind_of(status.st_mode)
    if kind == "socket":
        return Descriptor(target=_peer(number), kind=kind, from_outside=True)
    target = os.readlink(f"/proc/self/fd/{number}")
    # A pipe or a file with no name leads nowhere; anything else should be here under its name.
    named = kind != "other" and status.st_nlink > 0 and not os.isatty(number)
    return Descriptor(target=target, kind=kind, from_outside=named and not _is_here(number))


def _is_here(number: int) -> bool:
    here = stat_if_available(os.readlink(f"/proc/self/fd/{number}"))
    return here is not None and os.path.samestat(here, os.fstat(number))


def _peer(number: int) -> str:
    with socket.socket(fileno=os.dup(number)) as sock, suppress(OSError):
        peer = sock.getpeername()
        if peer:
            return f"a socket to {peer[0] if isinstance(peer, tuple) else os.fsdecode(peer)}"
    return "a socket"


def terminals(context: Context) -> Terminals:
    """No terminal is opened, read or written."""
    _, _, _, session, controlling, *_ = own_stat()
    held = []
    for number in (0, 1, 2, *context.launch.descriptors):
        if os.isatty(number) and not _is_controlling(number):
            status = os.fstat(number)
            is_here = status.st_rdev != _DEV_TTY and _is_here(number)
            held.append(HeldTerminal(descriptor=number, filesystem=status.st_dev, is_here=is_here))
    return Terminals(controlling=int(controlling), session=int(session), held=held)


def _is_controlling(number: int) -> bool:
    try:
        os.tcgetpgrp(number)
    except OSError:
        return False
    return True


COLLECTORS = {"descriptors": collect, "terminals": terminals}
