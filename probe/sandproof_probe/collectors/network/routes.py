"""The routes that lead beyond the sandbox's own links. An air gap has none."""

import errno
import socket
from itertools import islice

import psutil

from sandproof_probe.context import Context
from sandproof_probe.system.files import CannotMeasure
from sandproof_schema.observations.network import Routes
from sandproof_schema.support.routes import onward_routes

_MOST_ROUTES = 64
_DENIALS = (errno.EPERM, errno.EACCES, errno.ENOSYS, errno.EAFNOSUPPORT, errno.EPROTONOSUPPORT)


def collect(_: Context) -> Routes:
    if not any(
        _may_open(family, kind)
        for family in (socket.AF_INET, socket.AF_INET6)
        for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM)
    ):
        return Routes(onward=[])
    try:
        return Routes(onward=[words for _, words in islice(onward_routes(), _MOST_ROUTES)])
    except OSError as error:
        if any(link.isup for name, link in psutil.net_if_stats().items() if name != "lo"):
            raise CannotMeasure("the kernel does not list them", error) from None
        return Routes(onward=[])


def _may_open(family: int, kind: int) -> bool:
    try:
        socket.socket(family, kind).close()
    except OSError as error:
        return error.errno not in _DENIALS
    return True


COLLECTORS = {"routes": collect}
