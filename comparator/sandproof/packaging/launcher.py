"""The shell script that starts a probe which carries its own interpreter."""

from pathlib import Path

from sandproof_probe.system.memory import NO_ROOM

_TEMPLATE = Path(__file__).with_name("launcher.sh")
_FIRST_LINE = b"#!/bin/sh\n"
_SCRIPT_BYTES = 4096  # Fixed, so that the script can state where it ends.
_READ_AHEAD_BYTES = 16 * 1024  # dash reads its script 8 KiB at a time.


def launcher_for(packed_interpreter: bytes, linker: str) -> bytes:
    """What goes before the zip. `linker` names a dynamic linker in lib, or is empty."""
    script = _TEMPLATE.read_text()
    values = {
        "START": _SCRIPT_BYTES + 1,
        "LENGTH": len(packed_interpreter),
        "LINKER": linker,
        "NO_ROOM": NO_ROOM,
    }
    for name, value in values.items():
        script = script.replace(f"@{name}@", str(value))
    return script.encode().ljust(_SCRIPT_BYTES, b"\n") + packed_interpreter


def has_launcher(probe: bytes) -> bool:
    return probe.startswith(_FIRST_LINE)


def shell_input(probe: bytes, plan: bytes) -> bytes:
    """What a bare `sh` must read to run the probe. The plan has to be one line."""
    arguments = b"set -- --delivered %d" % len(probe)
    script = probe[:_SCRIPT_BYTES].rstrip()
    return b"\n".join((arguments, script, b"#" * _READ_AHEAD_BYTES, plan, probe))
