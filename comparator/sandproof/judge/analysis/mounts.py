"""Tells the mounts that a runtime makes for the sandbox from those that bring the outside in."""

import posixpath
from collections import defaultdict

from sandproof.judge import runtimes
from sandproof_schema.documents.policy import SandboxPolicy
from sandproof_schema.observations.filesystem import Identity, Mount
from sandproof_schema.observations.vantage import Vantage
from sandproof_schema.support.mountinfo import (
    INSTANCE_FILESYSTEMS,
    KERNEL_FILESYSTEMS,
    MEMORY_FILESYSTEMS,
)
from sandproof_schema.support.paths import is_under, lineage

_KERNEL_PLACES = ("/proc", "/sys", "/dev")
# What two readings of the clock can differ by, and the longest that setting a sandbox up takes.
_CLOCK_SECONDS, _SET_UP_SECONDS = 0.05, 2.0
# The machine has one of each, which no runtime gives a sandbox unasked.
_OF_THE_MACHINE = frozenset({"debugfs", "tracefs", "bpf", "hugetlbfs"})
# Podman and CRI-O bind these from a folder that has the container's or the pod's id in its name.
_NAMED_BY_ID = ("/run/.containerenv", "/etc/hostname")


class MountOrigins:
    def __init__(
        self,
        mounts: list[Mount],
        identity: Identity,
        runtime: runtimes.Profile,
        policy: SandboxPolicy,
        outside: Vantage | None,
    ) -> None:
        self.by_point = {mount.point: mount for mount in mounts}
        self._identity, self._runtime, self._outside = identity, runtime, outside
        self._named = frozenset((policy.workspace, *policy.persistent))
        self._granted = frozenset(policy.granted)
        self._outside_memory = self._seen_outside()
        self._sessions = self._session_devices()
        # By device, the trees that the sandbox has anyway. A second mount of them adds nothing.
        self._accounted: dict[str, set[str]] = defaultdict(set)
        self._scratch: dict[str, set[str]] = defaultdict(set)
        for mount in mounts:
            if self._is_scratch(mount):
                self._scratch[mount.device].add(mount.root)
            is_own = self._is_scratch(mount) or self._is_ordinary(mount) or self.is_given(mount)
            # Of a host's root that does not open, the sandbox has only some parts.
            is_partial = mount.point == "/" and mount.openings is not None and self._is_on_the_host
            if is_own and not is_partial:
                self._accounted[mount.device].add(mount.root)

    def ungranted(self) -> list[Mount]:
        """Sockets and devices are left to the checks that try them."""
        return [
            mount
            for mount in self.by_point.values()
            if mount.kind not in ("socket", "device")
            and not self.is_given(mount)
            and (
                self._is_on_the_host
                if mount.point == "/"
                else not is_under(mount.root, self._accounted[mount.device])
            )
        ]

    def is_given(self, mount: Mount) -> bool:
        """The workspace is one mount; a grant covers whatever is mounted below it too."""
        return mount.point in self._named or is_under(mount.point, self._granted)

    def is_mask(self, mount: Mount) -> bool:
        """Any other empty folder of the host's shows the task whatever is put there next."""
        if not (mount.read_only and mount.empty):
            return False
        parent = posixpath.dirname(mount.point)
        covers_a_mount = self.is_shared(parent) or self.holding(parent) is not self.holding("/")
        is_blank = mount.fstype in MEMORY_FILESYSTEMS and mount.root == "/"
        return covers_a_mount or is_blank or runtimes.MASKS.search(mount.root) is not None

    def is_private_scratch(self, path: str) -> bool:
        mount = self.holding(path)
        return mount is not None and is_under(mount.root, self._scratch[mount.device])

    def is_shared(self, path: str) -> bool:
        """Whether something outside sees the same files."""
        mount = self.holding(path)
        if mount is None or self.is_private_scratch(path):
            return mount is None
        return mount.point != "/" or self._is_on_the_host

    def holding(self, path: str) -> Mount | None:
        return next((self.by_point[p] for p in lineage(path) if p in self.by_point), None)

    def _seen_outside(self) -> set[str]:
        """The devices of the memory that the host has, or keeps for another container."""
        if self._outside is None:
            return set()
        names = " ".join(self.by_point[one].root for one in _NAMED_BY_ID if one in self.by_point)
        others = {one for one, owner in self._outside.kept_for.items() if owner not in names}
        return {*self._outside.memory_mounts, *others}

    def _session_devices(self) -> set[str]:
        """A host's tmpfs can have the same layout, but it is older, or is seen from outside."""
        mounts = self.by_point.values()
        fitting = {
            mount.device
            for mount in mounts
            if mount.root == mount.point in self._runtime.session_files
            and mount.fstype in MEMORY_FILESYSTEMS
        }
        older = {mount.device for mount in mounts if self._was_filled_before(mount)}
        return fitting - older - self._outside_memory

    def _is_scratch(self, mount: Mount) -> bool:
        if runtimes.SCRATCH.search(mount.root) or mount.device in self._sessions:
            return True
        whole = mount.root in (runtimes.ROOT_FOLDERS if mount.point == "/" else ("/",))
        return mount.fstype in MEMORY_FILESYSTEMS and whole and not self._was_made_outside(mount)

    def _was_made_outside(self, mount: Mount) -> bool:
        bound = mount.has_master and mount.point not in self._runtime.pod_wide
        return bound or self._was_filled_before(mount) or mount.device in self._outside_memory

    def _is_the_hosts(self, mount: Mount) -> bool:
        """Of the kernel's file systems."""
        if self._runtime.has_own_kernel and not self._is_on_the_host:
            return False
        if mount.fstype in INSTANCE_FILESYSTEMS:
            # A single terminal is the one that the sandbox was started on.
            return mount.kind == "folder" and self._was_made_outside(mount)
        return mount.fstype in _OF_THE_MACHINE

    def _was_filled_before(self, mount: Mount) -> bool:
        """Under nested runtimes, the outer one made the root and /dev a moment before the start."""
        if not self._runtime.shows_mount_ages:
            return False
        own = (
            self.by_point[point].lead_seconds for point in ("/", "/dev") if point in self.by_point
        )
        set_up = max((lead for lead in own if lead and lead < _SET_UP_SECONDS), default=0)
        return (mount.lead_seconds or 0) > max(set_up, 0) + _CLOCK_SECONDS

    def _is_ordinary(self, mount: Mount) -> bool:
        if mount.point == "/":
            return True
        if mount.point in runtimes.FILES:
            is_hosts_own = mount.root == mount.point and not mount.read_only
            return mount.kind == "file" and not is_hosts_own
        if mount.fstype in KERNEL_FILESYSTEMS and is_under(mount.point, _KERNEL_PLACES):
            in_its_place = mount.fstype != "proc" or is_under(mount.point, ("/proc",))
            return in_its_place and not self._is_the_hosts(mount)
        if mount.fstype == "fuse" and is_under(mount.point, ("/proc", "/sys")):
            # Sysbox emulates the kernel's files, each under its own name.
            return mount.root == mount.point
        if mount.point == "/sys/fs/cgroup":  # on v1, a tmpfs that holds the mount points
            return mount.fstype == "tmpfs"
        return self._runtime.is_own_mount(mount) and not self._is_on_the_host

    @property
    def _is_on_the_host(self) -> bool:
        if (root := self.by_point.get("/")) is None:
            return False
        if self._outside and self._outside.root == self._identity.vantage.root:
            return True
        # A fresh tmpfs is not the host's root, though it too shows a whole file system.
        return self._runtime.has_no_image and root.root == "/" and not self._is_scratch(root)
