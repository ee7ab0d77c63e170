"""Reads the kernel's tables. What they list is true whether or not the task may read them, so one
that is hidden, masked or denied is never taken for an empty one.
"""

import os
import stat

from sandproof_probe.system.files import CannotMeasure, read_text

# Unlike /proc/net, this is there when /proc is mounted with subset=pid.
_NET = "/proc/self/net"


def read_table(path: str) -> str:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise CannotMeasure(f"{path} is masked")
        return read_text(path)
    except OSError as error:
        raise CannotMeasure(f"{path} cannot be read", error) from None


def fields_of(path: str) -> dict[str, str]:
    """A table of `Name: value` lines."""
    lines = (line.partition(":") for line in read_table(path).split("\n"))
    return {name: value.strip() for name, _, value in lines}


def machine_memory(name: str) -> int:
    """One line of /proc/meminfo, in bytes."""
    return int(fields_of("/proc/meminfo")[name].split()[0]) * 1024


def rows_of(
    path: str, *, unless_built_without: str | None = None, headed: bool = True
) -> list[str]:
    """A table's lines. If it is missing beside that sibling, the kernel lacks the feature."""
    if unless_built_without and not os.path.lexists(path) and read_table(unless_built_without):
        return []
    text = read_table(path)
    if headed and not text:
        raise CannotMeasure(f"{path} is masked")
    return [line for line in text.split("\n")[headed:] if line]


def network_rows(table: str) -> list[str]:
    """The lines of a table of this network namespace, such as `route` or `tcp6`."""
    sibling = f"{_NET}/route" if "6" in table else None
    headed = table not in ("ipv6_route", "if_inet6")
    return rows_of(f"{_NET}/{table}", unless_built_without=sibling, headed=headed)
