"""A first look, which needs no library, connects to nothing and writes nothing."""

import os
from collections.abc import Mapping
from typing import Any

from sandproof_probe.system.files import CannotMeasure
from sandproof_probe.system.tables import network_rows
from sandproof_schema.tables.targets import PROXY_VARIABLES


def glance(environment: Mapping[str, str]) -> dict[str, Any]:
    return {
        "format": "sandproof.glance",
        "version": 1,
        "folder": os.getcwd(),
        "has_proxy": any(
            value.strip(" \"'")
            for name, value in environment.items()
            if name.lower() in PROXY_VARIABLES
        ),
        "has_route": _has_route(),
    }


def _has_route() -> bool:
    try:
        interfaces = {row.split()[0] for row in network_rows("route")}
        interfaces |= {row.split()[-1] for row in network_rows("ipv6_route")}
    except CannotMeasure:
        return True  # the design that tries the most
    return bool(interfaces - {"lo", "*"})
