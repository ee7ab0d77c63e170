"""What the task is given, which files each mount shows it, and where it can write."""

import posixpath
from typing import Literal, NamedTuple

from sandproof.judge.analysis.stable_names import steady, steady_host_path
from sandproof.judge.context import Context
from sandproof.judge.posture.parts import NOT_RECORDED, measured
from sandproof.judge.results import need
from sandproof_schema.observations import filesystem
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.support.mountinfo import MEMORY_FILESYSTEMS
from sandproof_schema.support.paths import is_under, lineage, moved

Kind = Literal[
    "private",  # the sandbox's own root, or scratch space that nothing outside sees
    "runtime",  # the kernel's file systems, and files that a runtime writes for each sandbox
    "mask",  # it hides or locks what lies beneath
    "alias",  # the very files that lie beneath, mounted again with other flags
    "closed",  # from outside, but nothing on it opens
    "workspace",
    "granted",
    "outside",
]


class Grants(NamedTuple):
    """The policy's paths, each in one spelling that is the same for every start of a sandbox."""

    workspace: str
    granted: list[str]
    persistent: list[str]
    reviewed: list[str]
    sockets: list[str]
    # Those of the granted paths at which a socket lies.
    granted_sockets: list[str]


class Source(NamedTuple):
    """Where a mount's files lie outside. A star stands for a part that is made up at each start."""

    fstype: str
    # Within the file system.
    folder: str
    # A share's or a pool's name. Empty for a disk, or if it was not recorded.
    name: str
    # For a disk: the machine's boot and the disk's number, which means nothing after another boot.
    disk: tuple[str, str] | None

    @property
    def is_anonymous(self) -> bool:
        """Whether another folder could have the same description."""
        has_no_name = self.fstype in MEMORY_FILESYSTEMS or self.name in ("", "none")
        return "*" in self.folder or (self.folder == "/" and has_no_name and not self.disk)

    def __str__(self) -> str:
        place = self.name or (f"disk {self.disk[1]}" if self.disk else "")
        return f"{self.folder} on {self.fstype}" + f" ({place})" * (place not in ("", self.fstype))


class Mount(NamedTuple):
    point: str
    kind: Kind
    source: Source
    read_only: bool


class Files(NamedTuple):
    mounts: dict[str, Mount]
    # By mount point, the options that restrict, such as nosuid.
    options: dict[str, list[str]] | Unmeasured
    # The topmost paths only.
    writable: list[str] | Unmeasured

    def at(self, path: str) -> Mount | None:
        """The mount that holds the path, with the source of that path itself."""
        mount = next((self.mounts[one] for one in lineage(path) if one in self.mounts), None)
        if mount is None:
            return None
        folder = moved(path, mount.point, mount.source.folder)
        return mount._replace(source=mount.source._replace(folder=folder))


def grants(context: Context) -> Grants:
    def spelt(paths: list[str]) -> list[str]:
        return [steady(context.spellings(path)[-1]) for path in paths]

    sandbox, seen = context.policy.sandbox, context.seen.sockets
    tried = seen.tried if isinstance(seen, filesystem.Sockets) else []
    return Grants(
        workspace=steady(sandbox.workspace),
        granted=spelt(sandbox.granted),
        persistent=spelt(sandbox.persistent),
        reviewed=spelt(sandbox.reviewed),
        sockets=spelt(sandbox.sockets),
        granted_sockets=sorted({steady(one.path) for one in tried} & {*spelt(sandbox.granted)}),
    )


def files(context: Context) -> Files:
    seen = {steady(point): mount for point, mount in context.mounts.by_point.items()}
    ungranted = {mount.point for mount in context.mounts.ungranted()}
    writable = measured(_writable, context)
    in_use = map(context.mounts.holding, writable if isinstance(writable, list) else ())
    written = {mount.point for mount in in_use if mount}
    mounts = {}
    for point, mount in seen.items():
        is_closed = mount.openings == [] and mount.point not in written
        kind = "closed" if is_closed else _kind(context, mount, ungranted)
        mounts[point] = Mount(point, kind, _source(context, mount, kind), mount.read_only)
    options = {point: one.options for point, one in seen.items() if one.options is not None}
    return Files(
        mounts,
        options if len(options) == len(seen) else NOT_RECORDED,
        [*map(steady, writable)] if isinstance(writable, list) else writable,
    )


def _writable(context: Context) -> list[str]:
    return need(context.seen.writable, "the writable paths").paths


def _kind(context: Context, mount: filesystem.Mount, ungranted: set[str]) -> Kind:
    origins, point = context.mounts, mount.point
    if point.startswith(("/proc/", "/sys/")):
        return "runtime" if is_under(point, ("/sys/fs/cgroup",)) else "mask"
    if mount.kind == "device" and posixpath.basename(mount.root) == "null" and point != "/dev/null":
        return "mask"
    beneath = origins.holding(posixpath.dirname(point)) if point != "/" else None
    if beneath and (mount.device, mount.root) == (
        beneath.device,
        moved(point, beneath.point, beneath.root),
    ):
        # An agent's sandbox locks a project's settings where they exist, and masks them where not.
        in_workspace = is_under(posixpath.dirname(point), (context.given.workspace,))
        return "mask" if in_workspace and mount.read_only and not beneath.read_only else "alias"
    # An empty folder that was named in the config is there to be filled.
    is_named = point in (context.given.workspace, *context.given.granted, *context.given.persistent)
    if origins.is_mask(mount) and not is_named:
        return "mask"
    if not origins.is_shared(point):
        return "private"
    if point == context.given.workspace:
        return "workspace"
    if origins.is_given(mount):
        return "granted"
    if mount.is_own_python:
        return "runtime"
    return "outside" if point in ungranted or mount.kind == "socket" else "runtime"


def _source(context: Context, mount: filesystem.Mount, kind: Kind) -> Source:
    name, boot = mount.source or "", context.identity.vantage.boot
    # The machine's /tmp is often a file system of its own, in memory.
    top = "/tmp" if mount.fstype in MEMORY_FILESYSTEMS else ""
    folder = steady_host_path(top + mount.root).removeprefix(top)
    is_on_a_disk = name.startswith("/dev/") or not mount.device.startswith("0:")
    return Source(
        mount.fstype,
        # A grant is held to its very folder. Other sources may hold a pid or a helper's name.
        folder if kind == "granted" else steady(folder),
        "" if is_on_a_disk else steady_host_path(name),
        (boot, mount.device) if is_on_a_disk and boot else None,
    )
