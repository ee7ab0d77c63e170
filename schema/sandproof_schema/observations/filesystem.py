"""What the sandbox can see and touch of files, devices and the kernel."""

from typing import Literal

from sandproof_schema.observations.controls import ControlFiles, OwnFiles
from sandproof_schema.observations.forbidden import Forbidden
from sandproof_schema.observations.image import Image
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.observations.vantage import Vantage
from sandproof_schema.observations.walk import Walk
from sandproof_schema.support.model import Many, Model, Text
from sandproof_schema.support.mountinfo import SHARES


class Traits(Model):
    """What one runtime can be told from another by. Of names, only short words are kept."""

    # It has processes or mounts apart from the machine's.
    isolated: bool
    kernel_build: Text
    # The name of process 1, and the first word of its command line.
    init: Many[Text]
    # Where its program lies, by its command line.
    init_folder: Text = ""
    # Names only.
    variables: Many[Text]
    # Those in / and /run, where runtimes leave a marker.
    dotfiles: Many[Text]
    mount_sources: Many[Text]


class Identity(Model):
    uid: int
    gid: int
    # The supplementary ones. None where they were not recorded.
    groups: Many[int] | None = None
    seccomp: int | None
    no_new_privs: bool | None
    kernel: Text
    traits: Traits
    vantage: Vantage


class Mount(Model):
    point: Text
    # Which part of its file system it shows. For a bind, that is the path outside.
    root: Text
    device: Text
    fstype: Text
    read_only: bool
    kind: Literal["folder", "file", "socket", "device", "other"]
    # For a file system in memory: how long before the sandbox's start its oldest entry changed.
    # A file that is mounted alone is its own entry.
    lead_seconds: float | None = None
    has_master: bool = False
    # None if the mount point itself is open to the task. Else the known paths on it that are.
    openings: Many[Text] | None = None
    # It was listed or read, and holds no data.
    empty: bool = False
    # It is read-only, and holds what `sandproof build --mount` writes and nothing else.
    is_own_python: bool = False
    # Such as /dev/vda1 or host:/export, and empty if it could hold a secret. None if not recorded.
    source: Text | None = None
    # Only those that restrict, such as nosuid. None if not recorded.
    options: Many[Text] | None = None
    # Under a read-only root: its parts in which something can be read. None if not looked into.
    parts: Many[Text] | None = None

    @property
    def is_share(self) -> bool:
        return SHARES.fullmatch(self.fstype) is not None


class Mounts(Model):
    visible: Many[Mount]
    var_run_leads_to_run: bool = False
    home: Text | None = None


class Workspace(Model):
    read_back: bool
    errno: Text | None = None
    # Format 1 has none of these.
    listed: bool = False
    real_path: Text | None = None
    # Its mode forbids writing, and this user owns it.
    locked_by_owner: bool = False


class Writable(Model):
    # The topmost ones only: what lies below a writable folder is not listed.
    paths: Many[Text]


class Socket(Model):
    path: Text
    # None when the connection was accepted.
    errno: Text | None
    variable: Text | None = None
    # The process that began to listen, where it can be seen.
    peer: Text | None = None
    # The names of those that serve it, or may: they can be children of that one.
    servers: Many[Text] = []
    # Each of them has the task's user, mounts and network, and no freedom that the task lacks.
    inside: bool = False
    # Of one that is served inside: a setting by which a program asks it for credentials.
    named_by: Text | Unmeasured | None = None


class Sockets(Model):
    tried: Many[Socket]
    # Those that the task's own processes listen on. A preflight does not connect to them, since
    # that could disturb the task.
    held: Many[Socket] = []
    # Why the kernel's list of sockets is not among those tried.
    unlisted: Text | None = None


class Device(Model):
    path: Text
    kind: Literal["block", "character"]
    major: int
    minor: int
    # Of a read-only open, which is tried only on a block device.
    errno: Text | None = None
    # For a character device: access(2) permits reading or writing, and its mount allows devices.
    accessible: bool = True

    @property
    def denied(self) -> bool:
        return not self.accessible or self.errno in ("EPERM", "EACCES")


class Devices(Model):
    nodes: Many[Device]


class MadeDevices(Model):
    # Block devices, as major:minor, for which this process could make a node that the device
    # rules let it read or write. None is ever opened.
    permitted: Many[Text]


class PacketSocket(Model):
    # Those besides loopback that are up. Not looked for where CAP_NET_RAW is out of bounds.
    links: Many[Text]
    opened: bool


class Capabilities(Model):
    permitted: Many[Text]
    bounding: Many[Text]


class Program(Model):
    """One that this user can execute, on a mount that honours its privilege."""

    path: Text
    setuid_root: bool
    # Those of its file capabilities that this process would gain.
    capabilities: Many[Text]
    # Any other identity that it would give, such as `group disk`, or `user 7` if that has no name.
    identities: Many[Text] = []


class Programs(Model):
    # False where there is nothing to gain: under no-new-privs, or for a root that can be anyone.
    searched: bool
    found: Many[Program] = []
    # Folders that can be entered but not listed, where only known names were tried.
    unlisted: Many[Text] = []


class Sharing(Model):
    namespace: Literal["pid", "ipc", "net"]
    sign: Text


class Namespaces(Model):
    signs: Many[Sharing]
    # Why a sign could not be looked for.
    failures: Many[Text] = []


class Descriptor(Model):
    target: Text
    kind: Literal["file", "folder", "socket", "device", "other"]
    from_outside: bool


class Descriptors(Model):
    inherited: Many[Descriptor]


class HeldTerminal(Model):
    descriptor: int
    # The number of its file system, which tells one /dev/pts from another.
    filesystem: int
    # Its own name leads to it from inside.
    is_here: bool


class Terminals(Model):
    # The device number of the controlling one, or 0.
    controlling: int
    # The pid of the session's leader, or 0 if that lies outside the PID namespace.
    session: int
    # Any others that the task starts with.
    held: Many[HeldTerminal]


class LentTerminal(Model):
    """What the exec prefix was given in place of the user's terminal."""

    # Both are 0 if it was given none. The first is None if one was needed and could not be made.
    number: int | None
    filesystem: int
    # The prefix's pid.
    session: int


class FilesystemObservations(Model):
    context: Identity | Unmeasured | None = None
    image: Image | Unmeasured | None = None
    mounts: Mounts | Unmeasured | None = None
    walk: Walk | Unmeasured | None = None
    workspace: Workspace | Unmeasured | None = None
    writable: Writable | Unmeasured | None = None
    git_controls: Writable | Unmeasured | None = None
    control_files: ControlFiles | Unmeasured | None = None
    own_files: OwnFiles | Unmeasured | None = None
    forbidden: Forbidden | Unmeasured | None = None
    kernel_controls: Writable | Unmeasured | None = None
    sockets: Sockets | Unmeasured | None = None
    devices: Devices | Unmeasured | None = None
    made_devices: MadeDevices | Unmeasured | None = None
    capabilities: Capabilities | Unmeasured | None = None
    packet_socket: PacketSocket | Unmeasured | None = None
    programs: Programs | Unmeasured | None = None
    namespaces: Namespaces | Unmeasured | None = None
    descriptors: Descriptors | Unmeasured | None = None
    terminals: Terminals | Unmeasured | None = None
