"""Whether the agent's image needs sandproof's own Python, for its process 1 and for the probe."""

import re

from sandproof.packaging.interpreter import Interpreter
from sandproof.packaging.own_python import own_python, target_for
from sandproof.support.commands import CommandFailed, Completed, run_command
from sandproof.support.terminal import tell
from sandproof_schema.support.errors import SandproofError

_OFFICIAL = re.compile(r"(docker\.io/)?(library/)?python(:(3\.1\d|3$|3-|latest|slim|alpine).*)?")
_CONTAINED = (
    *("run", "--rm", "--pull=never", "--network=none", "--read-only", "--cap-drop=ALL"),
    *("--security-opt=no-new-privileges", "--user=1000:1000", "--entrypoint=python3"),
)
_IS_ENOUGH = "import ctypes, pathlib, subprocess, sys; sys.exit(sys.version_info < (3, 10))"
_SECONDS, _MOST_BYTES = 30, 64 * 1024


def python_for(image: str) -> Interpreter | None:
    """None if the image has one. Where that cannot be told, it gets ours if that can be had."""
    if _OFFICIAL.fullmatch(image):
        return None
    machine = _docker("image", "inspect", "--format={{.Architecture}}", image)
    if machine and _docker(*_CONTAINED, image, "-Ic", _IS_ENOUGH):
        return None
    try:
        return own_python(target_for(machine.stdout.decode().strip() if machine else ""), tell)
    except SandproofError as error:
        if machine:
            raise SandproofError(f"{image} has no Python 3.10 or later, and {error}") from None
        tell(f"{image} is taken to have Python 3.10 or later, since sandproof {error}")
        return None


def _docker(*words: str) -> Completed | None:
    """None unless it succeeds."""
    try:
        done = run_command(["docker", *words], timeout=_SECONDS, max_output=_MOST_BYTES)
    except CommandFailed:
        return None
    return None if done.exit_code else done
