"""Records what one runtime can be told from another by. The judge says which it is."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

from sandproof_probe.system.files import if_available, read_text, stat_if_available
from sandproof_probe.system.processes import process_of
from sandproof_schema.observations.filesystem import Traits
from sandproof_schema.observations.vantage import INITIAL_NAMESPACES
from sandproof_schema.support.mountinfo import MountTable

# A runtime's names are short words, all in capitals or with at most one. Anything else may be a
# secret, and is left out: the last line of a key in an env file becomes a variable's name.
_WORD = re.compile(r"(?=.{1,32}$)(?:[A-Z_]+|[a-z_.-]*[A-Z]?[a-z_.-]*)")
_MOST_WORDS = 1000


def traits_of(mounts: MountTable, environment: Mapping[str, str]) -> Traits:
    init, program = process_of(1), _program_of_init()
    return Traits(
        isolated=is_isolated(mounts),
        kernel_build=os.uname().version,
        init=_words([init.name if init else "", program]),
        init_folder=os.path.dirname(program),
        variables=_words(environment),
        dotfiles=[f"{folder}/{name}" for folder in ("", "/run") for name in _dotfiles(folder)],
        mount_sources=_words(mount.source for mount in mounts.entries),
    )


def is_isolated(mounts: MountTable) -> bool:
    pid_namespace = stat_if_available("/proc/self/ns/pid")
    own_pids = pid_namespace and pid_namespace.st_ino != INITIAL_NAMESPACES["pid"]
    # A whole machine has no reason to mount anything over these.
    covered = mounts.visible.keys() & {"/proc/sys", "/etc/hostname"}
    return bool(own_pids or covered) or has_other_mounts(1, mounts)


def has_other_mounts(pid: int, own: MountTable) -> bool:
    """Whether a process lives in another mount namespace. Anyone may read its mountinfo."""
    if process_of(pid) is None:  # the kernel answers EINVAL for a zombie
        return False
    start = if_available(lambda path: read_text(path, 32), f"/proc/{pid}/mountinfo")
    return bool(start and start.partition(" ")[0] not in own.ids)


def _program_of_init() -> str:
    command = if_available(lambda path: read_text(path, 256), "/proc/1/cmdline") or ""
    program, is_whole, _ = command.partition("\0")
    return program if is_whole else ""


def _dotfiles(folder: str) -> list[str]:
    with suppress(OSError):
        return _words(name for name in os.listdir(f"{folder}/") if name.startswith("."))
    return []


def _words(names: Iterable[str]) -> list[str]:
    return sorted(set(filter(_WORD.fullmatch, names)))[:_MOST_WORDS]
