"""Says in our own words why a command, or the probe behind it, failed."""

import os
import re
from collections.abc import Sequence

from sandproof.packaging.launcher import NO_FOLDER, THIS_MACHINE_IS
from sandproof.packaging.targets import TARGET_OF_ABI
from sandproof.support.commands import STDERR_TAIL_BYTES, Completed
from sandproof.transport import Reply
from sandproof.transport.probe_file import ProbeFile
from sandproof.transport.quoting import quote
from sandproof.transport.ways import Way
from sandproof_probe.loader.manifest import CANNOT_START, NEEDS_SLICE, THIS_PYTHON_IS
from sandproof_probe.system.memory import NO_ROOM
from sandproof_schema.support.own_python import MOUNT_POINT

# Narrow, because the sandbox writes what these match, and their groups are stored.
_UNSERVED_ABI = rf"{THIS_PYTHON_IS}([a-z]{{1,8}}-?\d{{2,3}}[a-z]{{0,2}}(?:-\w{{1,12}}){{1,3}}),"
# The last two: it has no zlib, or the image lacks a library that native code needs.
_UNFIT = r"(?:Python \S+ is too old|No module named|Compression requires|.*\.so\.\d: cannot open)"
_NOT_THERE = re.compile(rb"not found|no such file|not a directory|permission denied", re.IGNORECASE)
_HOW_TO_MOUNT = (
    "Run `sandproof build --mount ~/sandproof-python`, then start the sandbox with that folder "
    f'read-only at {MOUNT_POINT}: `docker run -v "$HOME/sandproof-python:{MOUNT_POINT}:ro" ...`'
)
_CAUSES = {
    rf"{NO_ROOM}(\d{{1,7}}) MiB are free, and it needs (\d{{1,7}})": (
        "the probe declined, so as not to cost a task its memory: {} MiB are free, and it needs "
        "{}; try again when the task is idle"
    ),
    r"only (\d{1,9}) of (\d{1,9}) bytes arrived": (
        "only {} of {} bytes arrived; the exec prefix must pass stdin through"
    ),
    r"Python (\d\.\d{1,2}\.\d{1,2}) is too old": "Python {} is too old; 3.10 is the minimum",
    NO_FOLDER: NO_FOLDER,
    "unpacking the interpreter takes (chmod|head|mkdir|rm)": "the image has no {}",
    "no way to load the native module": (
        "the probe found no way to load native code; docs/runtimes.md says what it needs"
    ),
}


def reply_of(done: Completed, command: Sequence[str], way: Way, hindrance: str) -> Reply:
    """`hindrance` is why sandproof could not bring its own Python, if it tried."""
    if abi := unserved_abi(done):
        return Reply(done.stdout, _how_to_serve(abi))
    if cause := cause_in(done):
        _show(done, command)
    elif done.exit_code or hindrance:
        cause = f"the exec command {ending_of(done, command)}"
        if lacks_python(done, way):
            cause += f"; the image may have no usable {way.argv[0]}"
    else:
        return Reply(done.stdout, show_stderr=lambda: _show(done, command))
    if hindrance:
        cause += f". sandproof could not bring its own Python: {hindrance}. {_HOW_TO_MOUNT}"
    return Reply(done.stdout, cause)


def cause_in(done: Completed) -> str | None:
    matches = ((_refusal(done, pattern), cause) for pattern, cause in _CAUSES.items())
    return next((cause.format(*match.groups()) for match, cause in matches if match), None)


def lacks_python(done: Completed, way: Way) -> bool:
    """Whether it is missing, too old or incomplete. The probe has then tried nothing."""
    if b'{"format"' in done.stdout:
        return False
    said = done.stderr + done.stdout[:4096]
    is_missing = way.argv[0].encode() in said and _NOT_THERE.search(said)
    is_python_2 = said.startswith(b"Unknown option: -I")
    return bool(done.exit_code in (126, 127) or is_missing or is_python_2 or _refusal(done, _UNFIT))


def machine_in(done: Completed) -> str | None:
    """From an unpacker that could go ahead. It is empty if that could not tell."""
    return match[1] if (match := _refusal(done, rf"{THIS_MACHINE_IS}(\w{{0,16}})\.")) else None


def is_final(done: Completed) -> bool:
    """Whether any other unpacker would be refused too."""
    return bool(_refusal(done, f"(?:{NO_ROOM}|{NO_FOLDER})"))


def unserved_abi(done: Completed) -> str | None:
    """That of a Python for which the probe file has no native code."""
    return match[1] if (match := _refusal(done, _UNSERVED_ABI)) else None


def abi_asked_for(done: Completed, probe: ProbeFile) -> str | None:
    """The slice that the probe stopped to ask for."""
    asked = (abi for abi in probe.abis if _refusal(done, rf"{NEEDS_SLICE}{re.escape(abi)}\r?$"))
    return next(asked, None)


def ending_of(done: Completed, command: Sequence[str]) -> str:
    """Its status. What it said goes to the terminal."""
    _show(done, command)
    code = done.exit_code
    return f"was ended by signal {-code}" if code < 0 else f"exited with {code}"


def _refusal(done: Completed, pattern: str) -> re.Match[str] | None:
    # Neither the exit code nor the stream is relied on: some prefixes lose or merge them.
    messages = (done.stderr + b"\n" + done.stdout[:4096]).decode(errors="replace")
    return re.search(f"^{CANNOT_START}{pattern}", messages, re.MULTILINE | re.ASCII)


def _how_to_serve(abi: str) -> str:
    if target := TARGET_OF_ABI.get(abi):
        step = f"run `sandproof build {target.build_options}`"
    else:
        step = "no wheels are pinned for it, so run `sandproof build --offline` on such a Python"
    return (
        f"the probe was not built for the sandbox's Python, {abi}; {step}, "
        "then pass `--probe sandproof-probe.pyz`"
    )


def _show(done: Completed, command: Sequence[str]) -> None:
    # Docker prints a failure to start on stdout.
    output = done.stderr.strip() or (done.stdout.strip() if done.exit_code else b"")
    speaker = os.path.basename(command[0]) if command else "the session"
    quote(speaker, output[-STDERR_TAIL_BYTES:].decode(errors="replace"), command)
