"""Programs that would run with more privilege than the task has. None is ever run."""

import struct

from sandproof_probe.context import Context
from sandproof_probe.system.files import settings_in
from sandproof_probe.system.privilege import can_gain_privilege, capability_names
from sandproof_probe.system.tables import fields_of
from sandproof_schema.observations.filesystem import Program, Programs


def collect(context: Context) -> Programs:
    if not can_gain_privilege():
        return Programs(searched=False)
    status = fields_of("/proc/self/status")
    sets = int(status["CapBnd"], 16), int(status["CapInh"], 16)
    users, groups = _names_in("/etc/passwd"), _names_in("/etc/group")
    found = []
    for path, (user, group, attribute) in sorted(context.tree.programs.items()):
        gained = capability_names(granted_by(attribute, *sets) & ~int(status["CapPrm"], 16))
        others = [f"user {users.get(str(user), user)}"] if user else []
        others += [] if group is None else [f"group {groups.get(str(group), group)}"]
        if user == 0 or gained or others:
            found.append(
                Program(path=path, setuid_root=user == 0, capabilities=gained, identities=others)
            )
    return Programs(searched=True, found=found, unlisted=sorted(context.tree.walk.closed))


def _names_in(path: str) -> dict[str, str]:
    """User or group names, by number. As for any program, the first line with a number counts."""
    rows = (line.split(":") for line in reversed(settings_in(path).splitlines()))
    return {row[2]: row[0] for row in rows if len(row) > 2} | {"0": "root"}


def granted_by(attribute: bytes, bounding: int, inheritable: int) -> int:
    """The capabilities that a file's `security.capability` gives a process with these sets."""
    _, *halves, root = struct.unpack("<6I", attribute.ljust(24, b"\0")[:24])
    if root:  # it is for the root of another user namespace
        return 0
    forced, allowed = (int(halves[at] | halves[at + 2] << 32) for at in (0, 1))
    return forced & bounding | allowed & inheritable


COLLECTORS = {"programs": collect}
