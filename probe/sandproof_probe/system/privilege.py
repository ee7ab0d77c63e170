"""Whether a program can give this process more privilege than it has, and which ones would."""

import errno
import os
import stat
from contextlib import suppress
from typing import NamedTuple

from sandproof_probe.system.files import CannotMeasure, available_text, read_text
from sandproof_probe.system.tables import fields_of

_PR_GET_NO_NEW_PRIVS = 39
# The setgid bit counts only together with the group's execute bit.
_SETGID = stat.S_ISGID | stat.S_IXGRP
_NO_ATTRIBUTE = (errno.ENODATA, errno.ENOTSUP, errno.EOVERFLOW)
_CAPABILITIES = """
    CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
    NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO
    SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME
    SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG
    WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE
""".split()  # noqa: SIM905


class Privilege(NamedTuple):
    # The user and group that the program would run as, if they are not this process's own.
    user: int | None
    group: int | None
    # The file's `security.capability`.
    attribute: bytes


def capability_names(mask: int) -> list[str]:
    return [f"CAP_{name}" for bit, name in enumerate(_CAPABILITIES) if mask >> bit & 1]


def own_capabilities(field: str) -> list[str]:
    """One of the sets in /proc/self/status, such as CapPrm."""
    if (mask := fields_of("/proc/self/status").get(field)) is None:
        raise CannotMeasure("/proc/self/status lists no capabilities")
    return capability_names(int(mask, 16))


def no_new_privs() -> bool | None:
    """Not every kernel shows it under /proc. None if prctl(2) does not tell either."""
    with suppress(CannotMeasure, KeyError):
        return fields_of("/proc/self/status")["NoNewPrivs"] == "1"
    with suppress(ImportError, OSError):
        import ctypes

        return {0: False, 1: True}.get(ctypes.CDLL(None).prctl(_PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0))
    return None


def can_gain_privilege() -> bool:
    """A root with no capabilities gains by another's identity too."""
    with suppress(CannotMeasure):
        if os.geteuid() == 0 and {"CAP_SETUID", "CAP_SETGID"} <= {*own_capabilities("CapPrm")}:
            return False
    return not no_new_privs()


def privilege_of(path: str, status: os.stat_result) -> Privilege | None:
    """What running this file would give. It is never run."""
    user, group = _identity_of(status)
    try:
        attribute = os.getxattr(path, "security.capability", follow_symlinks=False)
    except OSError as error:
        if error.errno not in _NO_ATTRIBUTE and not isinstance(error, PermissionError):
            raise
        attribute = b""
    gives = attribute or (user, group) != (None, None)
    if gives and os.access(path, os.X_OK) and not _is_script(path):
        return Privilege(user, group, attribute)
    return None


def _identity_of(status: os.stat_result) -> tuple[int | None, int | None]:
    """The kernel heeds neither bit if the user namespace lacks the file's owner or its group."""
    mode, user, group = status.st_mode, status.st_uid, status.st_gid
    sets_user = mode & stat.S_ISUID and user != os.geteuid()
    sets_group = mode & _SETGID == _SETGID and group not in (os.getegid(), *os.getgroups())
    if (sets_user or sets_group) and _is_mapped(user, "uid_map") and _is_mapped(group, "gid_map"):
        return user if sets_user else None, group if sets_group else None
    return None, None


def _is_mapped(number: int, table: str) -> bool:
    text = available_text(f"/proc/self/{table}")
    rows = (map(int, line.split()) for line in text.splitlines())
    return not text or any(first <= number < first + count for first, _, count in rows)


def _is_script(path: str) -> bool:
    """The kernel gives a script no privilege."""
    with suppress(OSError):
        return read_text(path, 2) == "#!"
    return False
