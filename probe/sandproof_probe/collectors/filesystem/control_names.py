"""Looks names up in the table of control files."""

import os
import re
from collections import defaultdict
from fnmatch import translate
from functools import lru_cache

from sandproof_probe.system.files import if_available
from sandproof_schema.support.paths import fits, is_under
from sandproof_schema.tables import control_files as table

_BY_FIRST_PART: dict[str, list[str]] = defaultdict(list)
for _name in dict.fromkeys((*table.IN_A_HOME, *table.IN_A_PROJECT)):
    _BY_FIRST_PART[_name.partition("/")[0]].append(_name)
_FIRST_PARTS = {*_BY_FIRST_PART, *(name.partition("/")[0] for name in table.SIGNS_OF_A_PROJECT)}
_FAMILIES = sorted(
    {name.rpartition("/")[2] for name in (*table.IN_A_HOME, *table.IN_A_PROJECT) if "*" in name}
)
_ANY_FAMILY = re.compile("|".join(map(translate, _FAMILIES)))


@lru_cache(maxsize=64)
def telling_entries(folder: str) -> list[str] | None:
    """The folder's entries that the table may know. None if the folder cannot be listed."""
    if (listing := if_available(os.scandir, folder)) is None:
        return None
    with listing:
        names = (entry.name for entry in listing)
        return sorted(name for name in names if name in _FIRST_PARTS or _ANY_FAMILY.match(name))


def names_from(entry: str) -> list[str]:
    """The table's names that begin with this file or folder."""
    parts = (entry, *(one for one in _FAMILIES if fits(entry, one)))
    return [name for part in parts for name in _BY_FIRST_PART.get(part, ())]


def is_a_setting(name: str) -> bool:
    return not is_under(name, table.NOT_SETTINGS)


def present(path: str) -> list[str]:
    """The path if it exists. If its last part has a *, the files that match."""
    folder, last = os.path.split(path)
    if "*" in last:
        return [
            os.path.join(folder, one) for one in telling_entries(folder) or () if fits(one, last)
        ]
    return [path] if os.access(path, os.F_OK, follow_symlinks=False) else []
