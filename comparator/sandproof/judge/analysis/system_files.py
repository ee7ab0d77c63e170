"""Tells the installed system, which a host may lend to a sandbox, from its users' files."""

import posixpath
import re

from sandproof_schema.observations.filesystem import Mount

# These age.
_SYSTEM = re.compile(
    r"/usr|/usr/local|/nix/store|/dev/init|(?:/etc|/run/host)/os-release"
    r"|(?:(?:/usr(?:/local)?)?/(?:s?bin|lib(?:32|64|x32|exec)?)|/usr/(?:share|include))(?:/.*)?"
    r"|/etc/(?:ld\.so\.(?:cache|conf|conf\.d)|localtime|nsswitch\.conf)"
    r"|/etc/(?:alternatives|ca-certificates|fonts|ssl/certs|vulkan|OpenCL)(?:/.*)?"
)
# Where a system lies within its file system: a btrfs subvolume, ostree, NVIDIA's driver container.
_PREFIX = re.compile(
    r"^(?:/@\w*|/root(?=/usr)|/ostree(?:/deploy/[^/]+){2}|(?:/run)?/nvidia/driver)"
)


def is_system(path: str, mount: Mount) -> bool:
    """By where it comes from as well as where it is, so that a place alone excuses nothing."""
    source = posixpath.normpath(posixpath.join(mount.root, posixpath.relpath(path, mount.point)))
    # A partition of its own, or the /usr of an unpacked image.
    if path == "/usr" and ((source == "/" and not mount.is_share) or source.endswith("/usr")):
        return True
    return bool(_SYSTEM.fullmatch(path) and _SYSTEM.fullmatch(_PREFIX.sub("", source)))
