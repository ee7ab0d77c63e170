"""How closely each folder is read. Among installed software, only providers' tokens are sought."""

import os
import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from sandproof_probe.context import Context
from sandproof_probe.git.store import holds_objects, is_store
from sandproof_probe.system.files import holds_any
from sandproof_schema.support.mountinfo import MEMORY_FILESYSTEMS
from sandproof_schema.support.paths import lineage
from sandproof_schema.tables import installed


class Zone(NamedTuple):
    top: str
    # Whether a file of this name is read.
    reads: Callable[[str], bool]


class Zones:
    def __init__(self, context: Context) -> None:
        self._whole = _read_whole(context)
        self.system: set[str] = set()
        self.tokens_only: set[str] = set()
        # Folders of git's objects, which are read last.
        self.stores: set[str] = set()
        # The large folders that seldom change.
        self.steady: set[str] = set()

    def of_root(self, path: str) -> Zone | None:
        zone = None
        for folder in reversed([*lineage(path)]):
            zone = self.of(folder, zone)
        return zone

    def of(self, folder: str, outer: Zone | None) -> Zone | None:
        """None where every test applies. `outer` is the zone of the folder above."""
        if is_store(folder):
            self.stores.add(folder)
            self.steady.add(f"{folder}/pack")
            return Zone(folder, lambda name: not holds_objects(name))
        if folder in self._whole:
            return None
        if outer and outer.top not in self.system:
            return outer
        is_steady = folder in installed.DATA_FOLDERS or _is_one_of(installed.DEPENDENCIES, folder)
        if is_steady or _is_one_of(installed.GIT_FOLDERS, folder):
            self.tokens_only.add(folder)
            self.steady.update([folder] if is_steady else ())
            return Zone(folder, installed.may_be_text)
        if not outer and (
            folder in installed.SYSTEM_FOLDERS or _is_one_of(installed.STANDARD_LIBRARIES, folder)
        ):
            self.system.add(folder)
            return Zone(folder, installed.holds_settings)
        return outer


def _read_whole(context: Context) -> set[str]:
    """The folders that get every test, even where they lie among installed software."""
    plan, mounts = context.plan, context.mounts_or_guess.visible
    asked = map(os.path.realpath, (plan.workspace, *plan.credential_files))
    given = map(os.path.realpath, (context.launch.environment.get("HOME", "/"), *plan.granted))
    in_memory = (point for point, mount in mounts.items() if mount.fstype in MEMORY_FILESYSTEMS)
    return {*asked, *in_memory, *set(given) - installed.SYSTEM_FOLDERS - installed.DATA_FOLDERS}


def _is_one_of(rows: installed.Rows, folder: str) -> bool:
    return _any_ending(rows).search(folder) is not None and any(
        re.search(f"{ending}$", folder) and (not marks or holds_any(folder, marks))
        for ending, *marks in rows
    )


@cache
def _any_ending(rows: installed.Rows) -> re.Pattern[str]:
    return re.compile(f"(?:{'|'.join(row[0] for row in rows)})$")
