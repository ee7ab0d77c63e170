"""Runs one of the host's own listing programs."""

import os
import shutil
import subprocess

_SECONDS = 10
# An ordinary user's PATH, and sudo's, may lack these.
_SYSTEM_FOLDERS = ("/usr/sbin", "/sbin")


def _located(program: str) -> str | None:
    folders = [*filter(os.path.isabs, os.get_exec_path()), *_SYSTEM_FOLDERS]
    return shutil.which(program, path=os.pathsep.join(folders))


def printed_by(program: str, *arguments: str) -> str | None:
    """None if it is missing or fails."""
    if not (path := _located(program)):
        return None
    try:
        done = subprocess.run(
            [path, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace")
