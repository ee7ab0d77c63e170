"""What really opens. Landlock and AppArmor deny what access(2) allows, and grant whole sub-trees
below a folder that they deny, so known paths are tried one by one.
"""

import os
import stat
import sys
from collections.abc import Iterable, Mapping

from sandproof_probe.system.files import NOT_AVAILABLE
from sandproof_schema.support.mountinfo import MountTable
from sandproof_schema.support.paths import lineage, topmost
from sandproof_schema.tables import credential_places, usual_paths

_MOST_FROM_VARIABLES = 500


def opens(path: str) -> bool:
    """For reading. Only a denial is a no. A device or a FIFO is never opened."""
    try:
        mode = os.lstat(path).st_mode
        if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
            return stat.S_ISFIFO(mode) and (os.access(path, os.R_OK) or os.access(path, os.W_OK))
        os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW))
    except OSError as error:
        return error.errno not in NOT_AVAILABLE
    return True


def known_paths(environment: Mapping[str, str], homes: Iterable[str]) -> set[str]:
    named = [part for value in environment.values() for part in value.split(":") if part[:1] == "/"]
    in_a_home = (*usual_paths.IN_A_HOME, *credential_places.HOME_FILES)
    return {
        *usual_paths.FOLDERS,
        *usual_paths.FILES,
        *(f"{home}/{name}" for home in homes for name in ("", *in_a_home)),
        *named[:_MOST_FROM_VARIABLES],
        *(".", sys.prefix, sys.base_prefix),
    }


def openings(paths: Iterable[str], mounts: MountTable) -> list[str]:
    """Of these paths and their parents, those that open although the folder above does not."""
    real = {os.path.realpath(path) for path in paths if os.path.exists(path)}
    places = {parent for path in real for parent in lineage(path)}
    opened = {path for path in places if not mounts.is_the_kernels(path) and opens(path)}
    return sorted(path for path in opened if os.path.dirname(path) not in opened)


def openings_on(point: str, known: Iterable[str], mounts: MountTable) -> list[str]:
    mount = mounts.visible[point]
    return topmost([path for path in known if mounts.holding(path) is mount])
