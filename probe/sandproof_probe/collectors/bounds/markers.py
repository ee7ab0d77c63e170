"""Looks for what an earlier pass left behind. It needs no library, so the second pass is quick."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote_to_bytes

from sandproof_probe.collectors.bounds import marker_process
from sandproof_probe.system.files import available_text, errno_name
from sandproof_probe.system.processes import own_pid, visible_processes
from sandproof_probe.system.scratch import remove
from sandproof_schema.support.paths import is_under


def marker_name(nonce: str) -> str:
    return f".sandproof-{nonce}"


def revisit(nonce: str, folders: Sequence[str], moved_from: str | None = None) -> dict[str, Any]:
    """`moved_from` is the last task's workspace, where this task's is its working folder."""
    marker, found = marker_process.look(nonce), remains(nonce, folders)
    old, new = (
        quote(os.fsencode(one)) for one in (moved_from or "", os.path.realpath("/proc/self/cwd"))
    )
    for look in found["looked"] if moved_from else ():
        is_moved = is_under(look["folder"], {old})
        if is_moved and _take(new + look["folder"].removeprefix(old), nonce) is None:
            look["errno"] = None
    return {
        "format": "sandproof.revisit",
        "version": 1,
        "nonce": nonce,
        "remains": found,
        "marker_process": marker,
    }


def remains(nonce: str, folders: Sequence[str]) -> dict[str, Any]:
    """Removes each marker that it finds. The folders are percent-encoded."""
    processes, this_process = visible_processes(), own_pid()
    return {
        "boot": available_text("/proc/sys/kernel/random/boot_id").strip() or None,
        "looked": [{"folder": folder, "errno": _take(folder, nonce)} for folder in folders],
        "processes": [
            {"pid": one.pid, "started": one.started} for one in processes if one.pid != this_process
        ],
    }


def _take(folder: str, nonce: str) -> str | None:
    path = os.path.join(os.fsdecode(unquote_to_bytes(folder)), marker_name(nonce))
    try:
        os.lstat(path)
    except OSError as error:
        return errno_name(error)
    with suppress(OSError):
        remove(path)
    return None
