"""Finds this process's cgroups, on v1, v2 or both. It needs no library."""

import os
from collections.abc import Iterator

from sandproof_schema.support.mountinfo import MountTable
from sandproof_schema.support.paths import is_under, lineage

# v1 spells "no limit" as the largest page count, which varies with the page size.
UNLIMITED_FROM = 2**62
_UNLIMITED_32_BIT = 8796093018112


def parse_amount(text: str) -> float | None:
    if text.strip() == "max":
        return None
    amount = int(text)
    unlimited = amount < 0 or amount >= UNLIMITED_FROM or amount == _UNLIMITED_32_BIT
    return None if unlimited else float(amount)


def parse_memberships(text: str) -> dict[str, str]:
    """Each v1 controller's path in /proc/self/cgroup, and the v2 path under the empty name."""
    rows = (line.split(":", 2) for line in text.split("\n"))
    return {name: row[2] for row in rows if len(row) == 3 for name in row[1].split(",")}


def own_folders(mounts: MountTable, memberships: dict[str, str], name: str) -> Iterator[list[str]]:
    """For each mount that shows the own cgroup: its folder, then its visible ancestors."""
    path = memberships.get(name)
    for point, mount in mounts.visible.items():
        fits = name in mount.options and mount.fstype == "cgroup"
        if path and (fits if name else mount.fstype == "cgroup2") and is_under(path, {mount.root}):
            folder = os.path.normpath(f"{point}/{path[len(mount.root) :]}")
            if is_under(folder, {point}) and not is_under(path, {"/.."}):
                yield [parent for parent in lineage(folder) if is_under(parent, {point})]
