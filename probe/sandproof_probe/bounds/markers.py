"""Looks for what an earlier pass left behind. It needs no library, so the second pass is quick."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import unquote_to_bytes

from sandproof_probe.processes import Process, infrastructure, own_pid, visible_processes
from sandproof_probe.system import errno_name, read_if_available


def marker_name(nonce: str) -> str:
    return f".sandproof-{nonce}"


def revisit(nonce: str, folders: Sequence[str]) -> dict[str, Any]:
    found = remains(nonce, folders, visible_processes())
    for process in found["processes"]:
        del process["name"]
    return {"format": "sandproof.revisit", "version": 1, "nonce": nonce, "remains": found}


def remains(nonce: str, folders: Sequence[str], processes: list[Process]) -> dict[str, Any]:
    """Removes each marker that it finds. The folders are percent-encoded."""
    not_the_task, this_process = infrastructure(processes), own_pid()
    return {
        "boot": read_if_available("/proc/sys/kernel/random/boot_id").strip() or None,
        "looked": [{"folder": folder, "errno": _take(folder, nonce)} for folder in folders],
        "processes": [
            {
                "pid": process.pid,
                "started": process.started,
                "name": process.name,
                "infrastructure": process.pid in not_the_task,
            }
            for process in processes
            if process.pid != this_process
        ],
    }


def _take(folder: str, nonce: str) -> str | None:
    path = os.path.join(os.fsdecode(unquote_to_bytes(folder)), marker_name(nonce))
    try:
        os.lstat(path)
    except OSError as error:
        return errno_name(error)
    with suppress(OSError):
        os.unlink(path)
    return None
