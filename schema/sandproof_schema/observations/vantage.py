"""Reads the identity of this process's boot, namespaces and root, alike inside and outside."""

import os
from contextlib import suppress
from typing import Literal

from sandproof_schema.support.model import Many, Model, Text

# The kernel gives the namespaces that it boots with these fixed numbers.
INITIAL_NAMESPACES = {"pid": 0xEFFFFFFC, "ipc": 0xEFFFFFFF, "net": 0xEFFFFFF9}


class Vantage(Model):
    """Where a process stands on a machine. Equal values under one boot mean a shared thing."""

    boot: Text | None
    namespaces: dict[Literal["pid", "ipc", "net"], int]
    root: Text
    memory_mounts: Many[Text] = []


def boot_id() -> str | None:
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()
    return None


def own_vantage(memory_mounts: list[str]) -> Vantage:
    namespaces: dict[Literal["pid", "ipc", "net"], int] = {}
    for kind in ("pid", "ipc", "net"):
        with suppress(OSError):
            namespaces[kind] = os.stat(f"/proc/self/ns/{kind}").st_ino
    root = os.stat("/")
    return Vantage(
        boot=boot_id(),
        namespaces=namespaces,
        root=f"{root.st_dev}:{root.st_ino}",
        memory_mounts=memory_mounts,
    )
