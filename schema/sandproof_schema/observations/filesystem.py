"""What the sandbox can see and touch of files, devices and the kernel."""

from typing import Literal

from sandproof_schema.base import Many, Model, Text
from sandproof_schema.plan import Vantage


class Context(Model):
    uid: int
    gid: int
    seccomp: int | None
    no_new_privs: bool | None
    kernel: Text
    runtime: Literal[
        "docker", "podman", "kubernetes", "gvisor", "kata", "bubblewrap", "container", "machine"
    ]
    vantage: Vantage


class Mount(Model):
    point: Text
    root: Text
    device: Text
    fstype: Text
    read_only: bool
    kind: Literal["folder", "file", "socket", "device", "other"]
    # For a file system in memory: it held files that the sandbox cannot have put there.
    prefilled: bool = False


class Mounts(Model):
    visible: Many[Mount]
    var_run_leads_to_run: bool = False


class Cut(Model):
    root: Text
    limit: Literal["depth", "entries", "checkouts", "time", "error"]


class Walk(Model):
    entries: int
    cuts: Many[Cut]


class Workspace(Model):
    read_back: bool
    errno: Text | None = None


class Writable(Model):
    # The topmost ones only: what lies below a writable folder is not listed.
    paths: Many[Text]


class Socket(Model):
    path: Text
    # None when the connection was accepted.
    errno: Text | None
    variable: Text | None = None
    peer: Text | None = None


class Sockets(Model):
    tried: Many[Socket]


class Device(Model):
    path: Text
    kind: Literal["block", "character"]
    major: int
    minor: int
    # Of a read-only open for a block device, of access(2) for a character device.
    errno: Text | None


class Devices(Model):
    nodes: Many[Device]


class Capabilities(Model):
    permitted: Many[Text]
    bounding: Many[Text]


class Sharing(Model):
    namespace: Literal["pid", "ipc", "net"]
    sign: Text


class Namespaces(Model):
    signs: Many[Sharing]


class Descriptor(Model):
    target: Text
    kind: Literal["file", "folder", "socket", "device", "other"]
    from_outside: bool


class Descriptors(Model):
    inherited: Many[Descriptor]
