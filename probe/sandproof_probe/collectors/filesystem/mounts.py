"""The mounts that some path leads to."""

import os
import re
import stat
import time
from contextlib import suppress
from itertools import islice
from typing import Literal

from sandproof_probe.context import Context
from sandproof_probe.system.files import NOT_AVAILABLE
from sandproof_probe.system.parts import Parts
from sandproof_probe.system.processes import process_of
from sandproof_probe.system.reach import openings_on, opens
from sandproof_probe.system.traits import has_other_mounts
from sandproof_schema.observations.filesystem import Mount, Mounts
from sandproof_schema.support.mountinfo import (
    INSTANCE_FILESYSTEMS,
    KERNEL_FILESYSTEMS,
    MEMORY_FILESYSTEMS,
    SHARES,
    MountEntry,
    MountTable,
)
from sandproof_schema.support.own_python import is_own_python

Kind = Literal["folder", "file", "socket", "device", "other"]
_KINDS: dict[int, Kind] = {
    stat.S_IFDIR: "folder",
    stat.S_IFREG: "file",
    stat.S_IFSOCK: "socket",
    stat.S_IFBLK: "device",
    stat.S_IFCHR: "device",
}
# Some FUSE programs show their settings as the source, keys and all.
_PLAIN_SOURCE = re.compile(r"[\w./:-]+")
_RESTRICTION = re.compile(r"no(?:dev|exec|suid|symfollow)|hidepid=\w+|subset=pid")


def kind_of(mode: int) -> Kind:
    return _KINDS.get(stat.S_IFMT(mode), "other")


def collect(context: Context) -> Mounts:
    started, home = _start_of_the_sandbox(context), context.launch.environment.get("HOME")
    root, parts = context.mounts.visible.get("/"), Parts(context.mounts, context.given, home)
    # A sandbox that narrows its host's files binds the whole root read-only, then covers some.
    may_narrow = root is not None and root.read_only
    return Mounts(
        visible=[
            Mount(
                point=point,
                root=entry.root,
                device=entry.device,
                fstype=entry.fstype,
                read_only=entry.read_only,
                kind=_kind_at(entry),
                lead_seconds=_lead(context, entry, started),
                has_master=entry.has_master,
                openings=None
                if _is_open(entry)
                else openings_on(point, context.openings, context.mounts),
                empty=_is_plain(entry) and _is_empty(entry, context.mounts),
                is_own_python=entry.read_only and _is_own_python(entry),
                source=entry.source if _PLAIN_SOURCE.fullmatch(entry.source) else "",
                options=sorted(filter(_RESTRICTION.fullmatch, entry.options)),
                parts=parts.of(point) if may_narrow and _is_plain(entry) else None,
            )
            for point, entry in sorted(context.mounts.visible.items())
        ],
        var_run_leads_to_run=os.path.realpath("/var/run") == "/run",
        home=home,
    )


def _is_plain(mount: MountEntry) -> bool:
    """The others make up their files when asked, so a listing or a size proves nothing."""
    made_up = mount.fstype in KERNEL_FILESYSTEMS or mount.fstype == "autofs"
    return mount.read_only and not (made_up or SHARES.fullmatch(mount.fstype))


def _kind_at(entry: MountEntry) -> Kind:
    with suppress(OSError):
        return kind_of(os.lstat(entry.point).st_mode)
    return "other"


def _is_open(mount: MountEntry) -> bool:
    if mount.fstype == "autofs":  # to open it would mount something
        return True
    try:
        status = os.lstat(mount.point)
    except OSError as error:
        return error.errno not in NOT_AVAILABLE
    is_folder = stat.S_ISDIR(status.st_mode)
    if not os.access(mount.point, os.R_OK):
        # Whoever may enter a folder can open all in it by name, and an owner can change the mode.
        owned = status.st_uid == os.geteuid() and not mount.read_only
        return owned or os.access(mount.point, os.X_OK if is_folder else os.W_OK)
    if kind_of(status.st_mode) in ("socket", "device"):
        return True
    return (mount.fstype in KERNEL_FILESYSTEMS and not is_folder) or opens(mount.point)


def _is_empty(mount: MountEntry, mounts: MountTable) -> bool:
    with suppress(OSError):
        status = os.lstat(mount.point)
        if stat.S_ISDIR(status.st_mode):
            return _holds_no_data(mount.point, mounts)
        return stat.S_ISREG(status.st_mode) and not status.st_size
    return False


def _is_own_python(mount: MountEntry) -> bool:
    # To look inside an automount would mount something.
    return mount.fstype != "autofs" and is_own_python(mount.point)


def _holds_no_data(folder: str, mounts: MountTable) -> bool:
    """It holds at most other mounts, links to them or elsewhere, and an empty lock file."""
    with os.scandir(folder) as listing:
        return all(
            entry.path in mounts.visible
            or entry.is_symlink()
            or (entry.name == ".lock" and entry.is_file() and not entry.stat().st_size)
            for entry in listing
        )


def _start_of_the_sandbox(context: Context) -> float:
    """A runtime makes its mounts from the process that becomes the first, and mounts /proc."""
    mounted, init = os.stat("/proc").st_ctime, process_of(1)
    if init is None or has_other_mounts(1, context.mounts):
        return mounted
    return min(mounted, _boot_time() + init.started / os.sysconf("SC_CLK_TCK"))


def _boot_time() -> float:
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)


def _lead(context: Context, mount: MountEntry, started: float) -> float | None:
    if mount.fstype in INSTANCE_FILESYSTEMS:
        with suppress(OSError):
            made = os.stat(mount.point).st_ctime
            # Queues come with an IPC namespace, which may be made at any time before the start.
            # Only the kernel's first ones are known by their age.
            if mount.fstype == "devpts" or made < _boot_time() + 1:
                return round(started - made, 3)
    if mount.fstype not in MEMORY_FILESYSTEMS:
        return None
    with suppress(OSError):
        if stat.S_ISREG((status := os.lstat(mount.point)).st_mode):
            return round(started - status.st_ctime, 3)
    with suppress(OSError), os.scandir(mount.point) as listing:
        entries = (one for one in islice(listing, 50) if one.path not in context.mounts.visible)
        changes = [entry.stat(follow_symlinks=False).st_ctime for entry in entries]
        return round(started - min(changes), 3) if changes else None
    return None


COLLECTORS = {"mounts": collect}
