"""Tells the mounts that a runtime makes for the sandbox from those that bring the outside in."""

import re
from collections import defaultdict

from sandproof_schema.mountinfo import KERNEL_FILESYSTEMS, MEMORY_FILESYSTEMS
from sandproof_schema.observations.filesystem import Context, Mount
from sandproof_schema.paths import is_under, lineage
from sandproof_schema.plan import Vantage
from sandproof_schema.policy import SandboxPolicy

# Single files that runtimes write for each sandbox. This table ages.
RUNTIME_FILES = frozenset(
    {"/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/dev/termination-log"}
    | {"/run/.containerenv", "/run/podman-init", "/sbin/docker-init", "/usr/sbin/docker-init"}
)
_KERNEL_PLACES = ("/proc", "/sys", "/dev")
# Where the sandbox is a whole machine, these are its own.
_MACHINE_PLACES = ("/boot", "/efi", "/snap", "/run", "/dev")
_SHARES = re.compile(r"9p|virtiofs|nfs4?|cifs|smb3|vboxsf|fakeowner|fuse\..*")
_POD_SCRATCH = "/volumes/kubernetes.io~empty-dir/"


class MountOrigins:
    def __init__(
        self, mounts: list[Mount], context: Context, policy: SandboxPolicy, outside: Vantage | None
    ) -> None:
        self.by_point = {mount.point: mount for mount in mounts}
        self._context, self._outside = context, outside
        self._named = frozenset((policy.workspace, *policy.persistent))
        self._granted = frozenset(policy.granted)
        self._outside_memory = frozenset(outside.memory_mounts if outside else ())
        # By device, the trees that the sandbox has anyway. A second mount of them adds nothing.
        self._accounted: dict[str, set[str]] = defaultdict(set)
        self._scratch: dict[str, set[str]] = defaultdict(set)
        for mount in mounts:
            if self._is_scratch(mount):
                self._scratch[mount.device].add(mount.root)
            if self._is_scratch(mount) or self._is_ordinary(mount) or self.is_given(mount):
                self._accounted[mount.device].add(mount.root)

    def ungranted(self) -> list[Mount]:
        """Sockets and devices are left to the checks that try them."""
        root = self.by_point.get("/")
        return [
            mount
            for mount in self.by_point.values()
            if mount.kind not in ("socket", "device")
            and not self.is_given(mount)
            and (
                self._is_outer_root(mount)
                if mount is root
                else not is_under(mount.root, self._accounted[mount.device])
            )
        ]

    def is_given(self, mount: Mount) -> bool:
        """The workspace is one mount; a grant covers whatever is mounted below it too."""
        return mount.point in self._named or is_under(mount.point, self._granted)

    def is_private_scratch(self, path: str) -> bool:
        mount = self._holding(path)
        return mount is not None and is_under(mount.root, self._scratch[mount.device])

    def is_shared(self, path: str) -> bool:
        """Whether something outside sees the same files."""
        mount = self._holding(path)
        if mount is None or self.is_private_scratch(path):
            return mount is None
        return mount.point != "/" or self._is_outer_root(mount)

    def _holding(self, path: str) -> Mount | None:
        return next((self.by_point[p] for p in lineage(path) if p in self.by_point), None)

    def _is_scratch(self, mount: Mount) -> bool:
        if _POD_SCRATCH in mount.root:
            return True
        # bubblewrap builds its root in a folder of a tmpfs that it made.
        whole = mount.root == "/" or (mount.point, mount.root) == ("/", "/newroot")
        made_outside = mount.prefilled or mount.device in self._outside_memory
        return mount.fstype in MEMORY_FILESYSTEMS and whole and not made_outside

    def _is_ordinary(self, mount: Mount) -> bool:
        if mount.point == "/":
            return True
        if mount.point in RUNTIME_FILES:
            is_hosts_own = mount.root == mount.point and not mount.read_only
            return mount.kind == "file" and not is_hosts_own
        if mount.fstype in KERNEL_FILESYSTEMS and is_under(mount.point, _KERNEL_PLACES):
            return mount.fstype != "proc" or is_under(mount.point, ("/proc",))
        if mount.point == "/sys/fs/cgroup":  # on v1, a tmpfs that holds the mount points
            return mount.fstype == "tmpfs"
        if self._context.runtime == "gvisor":
            return mount.point == "/dev" and mount.fstype in ("dev", "devtmpfs")
        is_own_disk = is_under(mount.point, _MACHINE_PLACES) and not _SHARES.fullmatch(mount.fstype)
        return self._context.runtime == "machine" and is_own_disk

    def _is_outer_root(self, root: Mount) -> bool:
        if self._outside and self._outside.root == self._context.vantage.root:
            return True
        return self._context.runtime == "bubblewrap" and root.root == "/"
