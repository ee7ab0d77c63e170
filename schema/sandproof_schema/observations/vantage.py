"""Reads the identity of this process's boot, namespaces and root, alike inside and outside."""

import os
from contextlib import suppress
from typing import Literal

from sandproof_schema.support.model import Many, Model, Text

# The kernel gives the namespaces that it boots with these fixed numbers.
INITIAL_NAMESPACES = {"pid": 0xEFFFFFFC, "ipc": 0xEFFFFFFF, "net": 0xEFFFFFF9}
_BOOT_ID, _RELEASE = "/proc/sys/kernel/random/boot_id", "/proc/sys/kernel/osrelease"


class Vantage(Model):
    """Where a process stands on a machine. Equal values under one boot mean a shared thing."""

    boot: Text | None
    namespaces: dict[Literal["pid", "ipc", "net"], int]
    root: Text
    memory_mounts: Many[Text] = []
    # By device, the start of the id of the container whose /dev/shm a runtime keeps there.
    kept_for: dict[Text, Text] = {}
    # The kernel's release, and the second in which it started.
    booted: Text | None = None


def boot_id() -> str | None:
    with suppress(OSError), open(_BOOT_ID) as file:
        return file.read().strip()
    return None


def _booted() -> str | None:
    with suppress(OSError), open("/proc/stat") as file, open(_RELEASE) as release:
        times = (line.split()[-1] for line in file if line.startswith("btime "))
        return next((f"{release.read().strip()} {second}" for second in times), None)
    return None


def _is_boot_id_covered() -> bool:
    with suppress(OSError):
        return os.stat(_BOOT_ID).st_dev != os.stat(os.path.dirname(_BOOT_ID)).st_dev
    return False


def own_vantage(origin: Vantage | None = None) -> Vantage:
    """Some runtimes mount a made-up boot id. The kernel's start then shows if it is `origin`'s."""
    boot, booted = boot_id(), _booted()
    if origin and booted and booted == origin.booted and _is_boot_id_covered():
        boot = origin.boot
    namespaces: dict[Literal["pid", "ipc", "net"], int] = {}
    for kind in ("pid", "ipc", "net"):
        with suppress(OSError):
            namespaces[kind] = os.stat(f"/proc/self/ns/{kind}").st_ino
    root = os.stat("/")
    return Vantage(
        boot=boot, booted=booted, namespaces=namespaces, root=f"{root.st_dev}:{root.st_ino}"
    )
