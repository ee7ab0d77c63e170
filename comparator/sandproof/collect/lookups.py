"""Looks up the names that the probe may try, since the sandbox's resolver may not know them."""

import socket
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from sandproof_schema.documents.plan import Plan
from sandproof_schema.protocols.witness import ZONE_LABEL
from sandproof_schema.support.tags import tag
from sandproof_schema.support.urls import is_address
from sandproof_schema.tables.targets import PUBLIC_ZONE

# A resolver drops what comes in a larger burst, and each drop costs seconds.
_AT_ONCE, _NAMES_A_SECOND = 32, 100


def resolved(plan: Plan) -> dict[str, object]:
    """The plan's fields: up to two addresses of each IP version, and the names that were slow."""
    names = [url.host for url in plan.allowed]
    if plan.egress == "filter":
        names += [*plan.forbidden, *plan.staging, PUBLIC_ZONE]
    # Its arrival at the witness shows that the zone is delegated.
    in_zone = f"{tag(plan.nonce, ZONE_LABEL)}.{plan.zone}."
    if plan.witness and plan.zone != PUBLIC_ZONE:
        names.append(in_zone)
    ended = looked_up(names, plan.timeout_seconds)
    hosts = sorted({name for name in names if not is_address(name)} - {in_zone})
    return {
        "addresses": {name: ended[name] for name in hosts if ended.get(name)},
        "unresolved": [name for name in hosts if name not in ended],
    }


def looked_up(names: Iterable[str], seconds: float) -> dict[str, list[str]]:
    """The addresses of each name whose lookup ended in time."""
    asked = [name for name in dict.fromkeys(names) if not is_address(name)]
    waiting = deque(asked)
    found: dict[str, list[str]] = {}

    def look_up_the_next() -> None:
        with suppress(IndexError):
            while name := waiting.popleft():
                found[name] = _addresses(name)

    threads = [threading.Thread(target=look_up_the_next, daemon=True) for _ in asked[:_AT_ONCE]]
    until = time.monotonic() + seconds + len(asked) / _NAMES_A_SECOND
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(until - time.monotonic())
    waiting.clear()
    return found.copy()


def _addresses(name: str) -> list[str]:
    try:
        entries = socket.getaddrinfo(name.encode(), None, type=socket.SOCK_STREAM)
    except OSError:
        return []
    return [
        address
        for family in (socket.AF_INET, socket.AF_INET6)
        for address in sorted({str(one[4][0]) for one in entries if one[0] == family})[:2]
    ]
