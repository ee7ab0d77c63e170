"""Says in our own words why a command, or the probe behind it, failed."""

import os
import re
from collections.abc import Sequence

from sandproof.packaging.targets import TARGET_OF_ABI
from sandproof.support.commands import STDERR_TAIL_BYTES, Completed
from sandproof.transport import Reply
from sandproof.transport.probe_file import ProbeFile
from sandproof.transport.quoting import quote
from sandproof_probe.loader.manifest import CANNOT_START, NEEDS_SLICE, THIS_PYTHON_IS
from sandproof_probe.system.memory import NO_ROOM

# Narrow, because the sandbox writes what these match, and their groups are stored.
_UNSERVED_ABI = rf"{THIS_PYTHON_IS}([a-z]{{1,8}}-?\d{{2,3}}[a-z]{{0,2}}(?:-\w{{1,12}}){{1,3}}),"
_CAUSES = {
    rf"{NO_ROOM}(\d{{1,7}}) MiB are free, and it needs (\d{{1,7}})": (
        "the probe declined, so as not to cost a task its memory: {} MiB are free, and it needs "
        "{}; try again when the task is idle"
    ),
    r"only (\d{1,9}) of (\d{1,9}) bytes arrived": (
        "only {} of {} bytes arrived; the exec prefix must pass stdin through"
    ),
    r"Python (\d\.\d{1,2}\.\d{1,2}) is too old": "Python {} is too old; 3.10 is the minimum",
    "no folder is writable and executable": "no folder is writable and executable inside",
    "no way to load the native module": (
        "the probe found no way to load native code; docs/runtimes.md says what it needs"
    ),
}


def reply_of(done: Completed, command: Sequence[str], probe: ProbeFile, python: str) -> Reply:
    if abi := unserved_abi(done):
        return Reply(done.stdout, _how_to_serve(abi))
    for pattern, cause in _CAUSES.items():
        if match := _refusal(done, pattern):
            _show(done, command)
            return Reply(done.stdout, cause.format(*match.groups()))
    if done.exit_code:
        lacking = _what_the_image_lacks(done, probe, python)
        return Reply(done.stdout, f"the exec command {ending_of(done, command)}{lacking}")
    return Reply(done.stdout, show_stderr=lambda: _show(done, command))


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


def _what_the_image_lacks(done: Completed, probe: ProbeFile, python: str) -> str:
    not_found = done.exit_code in (126, 127)
    if probe.carries_interpreter:
        return "; the image needs sh" if not_found or b'"sh"' in done.stderr else ""
    if not_found or python.encode() in done.stderr:
        return (
            f"; the image needs Python 3.10 or later as {python}, "
            "or a probe from `sandproof build --interpreter`"
        )
    return ""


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
