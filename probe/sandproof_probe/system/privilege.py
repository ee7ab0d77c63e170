"""Whether a program can give this process more privilege than it has, and which ones would."""

import errno
import os
import stat
from contextlib import suppress
from typing import NamedTuple

from sandproof_probe.system.files import CannotMeasure, read_text
from sandproof_probe.system.tables import fields_of

_PR_GET_NO_NEW_PRIVS = 39
_NO_ATTRIBUTE = (errno.ENODATA, errno.ENOTSUP, errno.EOVERFLOW)


class Privilege(NamedTuple):
    setuid_root: bool
    # The file's `security.capability`.
    attribute: bytes


def no_new_privs() -> bool | None:
    """Not every kernel shows it under /proc. None if prctl(2) does not tell either."""
    with suppress(CannotMeasure, KeyError):
        return fields_of("/proc/self/status")["NoNewPrivs"] == "1"
    with suppress(ImportError, OSError):
        import ctypes

        return {0: False, 1: True}.get(ctypes.CDLL(None).prctl(_PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0))
    return None


def can_gain_privilege() -> bool:
    return os.geteuid() != 0 and not no_new_privs()


def privilege_of(path: str, status: os.stat_result) -> Privilege | None:
    """What running this file would give. It is never run."""
    setuid_root = bool(status.st_mode & stat.S_ISUID) and status.st_uid == 0
    try:
        attribute = os.getxattr(path, "security.capability", follow_symlinks=False)
    except OSError as error:
        if error.errno not in _NO_ATTRIBUTE and not isinstance(error, PermissionError):
            raise
        attribute = b""
    if (setuid_root or attribute) and os.access(path, os.X_OK) and not _is_script(path):
        return Privilege(setuid_root, attribute)
    return None


def _is_script(path: str) -> bool:
    """The kernel gives a script no privilege."""
    with suppress(OSError):
        return read_text(path, 2) == "#!"
    return False
