"""Looks up the names that the probe may try, since the sandbox's resolver may not know them."""

import socket
import threading
import time
from contextlib import suppress

from sandproof_schema.documents.plan import Plan
from sandproof_schema.protocols.witness import ZONE_LABEL
from sandproof_schema.support.tags import tag
from sandproof_schema.support.urls import is_address
from sandproof_schema.tables.targets import PUBLIC_ZONE

_NAMES_A_SECOND = 500


def resolved(plan: Plan) -> dict[str, object]:
    """The plan's fields: up to two addresses of each IP version, and the names that were slow."""
    names = [url.host for url in plan.allowed]
    if plan.egress == "filter":
        names += [*plan.forbidden, *plan.staging, PUBLIC_ZONE]
    # Its arrival at the witness shows that the zone is delegated.
    in_zone = f"{tag(plan.nonce, ZONE_LABEL)}.{plan.zone}."
    if plan.witness and plan.zone != PUBLIC_ZONE:
        names.append(in_zone)
    found: dict[str, list[str]] = {}

    def look_up(name: str) -> None:
        with suppress(OSError):
            entries = socket.getaddrinfo(name.encode(), None, type=socket.SOCK_STREAM)
            for family in (socket.AF_INET, socket.AF_INET6):
                addresses = sorted({str(one[4][0]) for one in entries if one[0] == family})
                found[name] = [*found.get(name, ()), *addresses[:2]]

    threads = {
        name: threading.Thread(target=look_up, args=(name,), daemon=True)
        for name in names
        if not is_address(name)
    }
    until = time.monotonic() + plan.timeout_seconds + len(threads) / _NAMES_A_SECOND
    for thread in threads.values():
        thread.start()
    for thread in threads.values():
        thread.join(until - time.monotonic())
    ended = {name for name, thread in threads.items() if not thread.is_alive()}
    return {
        "addresses": {name: found[name] for name in sorted(ended - {in_zone}) if name in found},
        "unresolved": sorted(threads.keys() - ended - {in_zone}),
    }
