"""One profile for each runtime: how to tell it, its ordinary mounts and its quirks.

The probe knows no runtime, and the checks name none. To add one, add a row to PROFILES, and
its settings to changes.py. These facts age.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from sandproof_schema.documents.report import Observations
from sandproof_schema.observations.filesystem import Identity, Mount, Mounts, Traits
from sandproof_schema.support.paths import is_under

_POD_WIDE = ("/dev/shm", "/dev/mqueue")
_ID = "[0-9a-f]{64}"
_TIME_ZONE = re.compile(r"/etc/localtime$|/share/zoneinfo/")
_NAME_FILES = ("/etc/hosts", "/etc/hostname", "/etc/resolv.conf")
# With no shared file system, Kata copies a container's files into its guest's /run.
_KATAS_COPIES = "/kata-containers/shared/containers/"


class Clues(NamedTuple):
    """What a runtime is told by."""

    kernel: str
    traits: Traits
    # By mount point.
    mounts: Mapping[str, Mount]


class Profile(NamedTuple):
    name: str
    fits: Callable[[Clues], bool]

    # Runtimes nest, and only one is recognised. So these five count in every sandbox.
    # Single files that it writes for each sandbox, and those of them that a task may write.
    files: tuple[str, ...] = ()
    writable_files: tuple[str, ...] = ()
    # Patterns for the source of a mount: one that it keeps for a single sandbox, and one that it
    # keeps empty to hide a path with.
    scratch: tuple[str, ...] = ()
    masks: tuple[str, ...] = ()
    # The folder of a new tmpfs in which it builds the root.
    root_folder: str = "/"

    # The rest count only where this profile fits.
    is_own_mount: Callable[[Mount], bool] = lambda _: False
    # Files that it writes into a new tmpfs for each sandbox, and binds from there under the same
    # names. They show which tmpfs that is.
    session_files: tuple[str, ...] = ()
    # Where it takes a sandbox's status messages, on a tmpfs of that sandbox's own.
    status_socket: str = ""
    # Made for a whole pod before its containers start, and bound into each.
    pod_wide: tuple[str, ...] = ()
    # A root that shows a whole file system is the host's, since this runtime has no images.
    has_no_image: bool = False
    # The namespaces that the kernel booted with, and its debugfs, are then the sandbox's own.
    has_own_kernel: bool = False
    # Its boot id is the host's, so a machine with another one is not its host.
    shows_the_hosts_boot_id: bool = False
    # Every user has the full bounding set, so that says nothing.
    is_whole_machine: bool = False
    # Folders of kernel controls that it only imitates, where a write changes nothing outside.
    emulates: tuple[str, ...] = ()
    # Whether its cgroup files are enforced, and whether a mount's age can be told from /proc's.
    has_real_cgroups: bool = True
    shows_mount_ages: bool = True
    # Whether a node for a block device can lead anywhere.
    has_block_devices: bool = True
    # Another runtime starts it, and holds its settings.
    runs_under_another: bool = False
    # It has a setting that lifts all restrictions, and gives /dev/shm with the IPC namespace.
    is_an_engine: bool = False


# The first that fits is taken.
PROFILES = (
    Profile(
        "gvisor",
        lambda seen: (
            "gvisor" in seen.kernel
            or seen.traits.kernel_build == "#1 SMP Sun Jan 10 15:06:54 PST 2016"
        ),
        is_own_mount=lambda mount: mount.point == "/dev" and mount.fstype in ("dev", "devtmpfs"),
        has_own_kernel=True,
        # A host's /proc that is bound in shows as a share, and is judged as a mount.
        emulates=("/proc",),
        has_real_cgroups=False,
        shows_mount_ages=False,
        has_block_devices=False,
        runs_under_another=True,
    ),
    Profile(
        "kata",
        # Taken from its source, and never run.
        lambda seen: (
            "kataShared" in seen.traits.mount_sources
            or any(
                mount.fstype == "tmpfs" and mount.root.startswith(_KATAS_COPIES)
                for point, mount in seen.mounts.items()
                if point in _NAME_FILES
            )
        ),
        # A pod's emptyDir. The copy of any other volume is named for its container.
        scratch=(
            f"^(?:/|/passthrough/|{_KATAS_COPIES}){_ID}/rootfs/local/[^/]+$",
            f"^{_KATAS_COPIES}sandbox-[0-9a-f]{{16}}-[^/]+$",
        ),
        pod_wide=_POD_WIDE,
        has_own_kernel=True,
        runs_under_another=True,
    ),
    Profile(
        "kubernetes",
        lambda seen: (
            "KUBERNETES_SERVICE_HOST" in seen.traits.variables
            or "/dev/termination-log" in seen.mounts
        ),
        files=("/dev/termination-log",),
        writable_files=("/dev/termination-log",),
        scratch=(r"/volumes/kubernetes\.io~empty-dir/",),
        pod_wide=_POD_WIDE,
        is_an_engine=True,
    ),
    Profile(
        "bubblewrap",
        # sandbox-runtime and Codex are built on it, and each puts a process 1 of its own in front.
        lambda seen: (
            not {"bwrap", "apply-seccomp", "codex-linux-sandbox"}.isdisjoint(seen.traits.init)
            or ("/" in seen.mounts and seen.mounts["/"].root == "/newroot")
        ),
        masks=(r"/codex-arg0\w{6}$",),  # the links to Codex's own program
        root_folder="/newroot",
        has_no_image=True,
    ),
    Profile(
        # It comes before the marker files, since a machine made from an image may keep one.
        "machine",
        lambda seen: not seen.traits.isolated,
        is_own_mount=lambda mount: (
            is_under(mount.point, ("/boot", "/efi", "/snap", "/run", "/dev")) and not mount.is_share
        ),
        has_own_kernel=True,
        is_whole_machine=True,
    ),
    Profile(
        "apptainer",
        # Apptainer sets the variables of Singularity, its former name, too.
        lambda seen: (
            not {"APPTAINER_CONTAINER", "SINGULARITY_CONTAINER"}.isdisjoint(seen.traits.variables)
            or not {"appinit", "sinit"}.isdisjoint(seen.traits.init)
        ),
        session_files=("/etc/resolv.conf", "/etc/passwd"),
        # It lends the time zone with no read-only flag. A task that can write it is still found.
        is_own_mount=lambda mount: (
            mount.kind == "file" and all(map(_TIME_ZONE.search, (mount.point, mount.root)))
        ),
    ),
    Profile(
        "nspawn",
        lambda seen: "/run/host/incoming" in seen.mounts,
        status_socket="/run/host/notify",
    ),
    Profile(
        "podman",
        lambda seen: "/run/.containerenv" in {*seen.traits.dotfiles, *seen.mounts},
        files=("/run/.containerenv", "/run/podman-init"),
        scratch=(rf"/\w+-containers/{_ID}/userdata/",),  # CRI-O's too
        pod_wide=_POD_WIDE,
        shows_the_hosts_boot_id=True,
        is_an_engine=True,
    ),
    Profile(
        "docker",
        lambda seen: "/.dockerenv" in seen.traits.dotfiles,
        files=("/sbin/docker-init", "/usr/sbin/docker-init"),
        scratch=(rf"/sysbox/[\w-]+/{_ID}$",),
        shows_the_hosts_boot_id=True,
        is_an_engine=True,
    ),
    Profile(
        "container",
        lambda _: True,
        files=_NAME_FILES,
        # crun's and sandbox-runtime's empty folders, and a file that is gone.
        masks=(r"(?:\bempty|/deleted)\b[^/]*$",),
        is_an_engine=True,
    ),
)

FILES = frozenset(path for one in PROFILES for path in one.files)
WRITABLE_FILES = frozenset(path for one in PROFILES for path in one.writable_files)
SCRATCH = re.compile("|".join(pattern for one in PROFILES for pattern in one.scratch))
MASKS = re.compile("|".join(pattern for one in PROFILES for pattern in one.masks))
ROOT_FOLDERS = frozenset(one.root_folder for one in PROFILES)


def profile_of(identity: Identity, mounts: object) -> Profile:
    return next(_fitting(identity, mounts))


def started_by(identity: Identity, mounts: object) -> str:
    """The runtime that holds the sandbox's settings."""
    first, *others = _fitting(identity, mounts)
    if not first.runs_under_another:
        return first.name
    return next(one.name for one in others if not one.has_own_kernel)


def _fitting(identity: Identity, mounts: object) -> Iterator[Profile]:
    """`mounts` is the report's observation, which may be missing or unmeasured."""
    visible = mounts.visible if isinstance(mounts, Mounts) else []
    clues = Clues(identity.kernel, identity.traits, {mount.point: mount for mount in visible})
    return (profile for profile in PROFILES if profile.fits(clues))


def likely_runtime(seen: Observations) -> str | None:
    identity = seen.context
    return profile_of(identity, seen.mounts).name if isinstance(identity, Identity) else None
