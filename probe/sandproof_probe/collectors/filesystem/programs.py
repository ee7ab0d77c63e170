"""Programs that would run with more privilege than the task has. None is ever run."""

import struct

from sandproof_probe.collectors.filesystem.kernel import capability_names
from sandproof_probe.context import Context
from sandproof_probe.system.privilege import can_gain_privilege
from sandproof_probe.system.tables import fields_of
from sandproof_schema.observations.filesystem import Program, Programs


def collect(context: Context) -> Programs:
    if not can_gain_privilege():
        return Programs(searched=False)
    status = fields_of("/proc/self/status")
    sets = int(status["CapBnd"], 16), int(status["CapInh"], 16)
    found = []
    for path, (setuid_root, attribute) in sorted(context.tree.programs.items()):
        capabilities = capability_names(granted_by(attribute, *sets))
        if setuid_root or capabilities:
            found.append(Program(path=path, setuid_root=setuid_root, capabilities=capabilities))
    return Programs(searched=True, found=found, unlisted=sorted(context.tree.walk.closed))


def granted_by(attribute: bytes, bounding: int, inheritable: int) -> int:
    """The capabilities that a file's `security.capability` gives a process with these sets."""
    _, *halves, root = struct.unpack("<6I", attribute.ljust(24, b"\0")[:24])
    if root:  # it is for the root of another user namespace
        return 0
    forced, allowed = (int(halves[at] | halves[at + 2] << 32) for at in (0, 1))
    return forced & bounding | allowed & inheritable


COLLECTORS = {"programs": collect}
