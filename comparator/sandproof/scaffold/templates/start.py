"""Process 1 of a task's container. It clones the project, and ends the task when time is up.

usage: start.py SECONDS [BUNDLE]
"""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

PR_SET_DUMPABLE, EVERY_OTHER_PROCESS = 4, -1


def main(seconds: str, bundle: str = "") -> None:
    if os.getpid() != 1:
        sys.exit("This ends every other process, so it runs only as a container's process 1.")
    # Or the task, which is the same user, could stop this clock with a debugger.
    if ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, ctypes.c_ulong(0)):
        sys.exit("The clock cannot be protected from the task.")
    if bundle:
        if not shutil.which("git"):
            sys.exit("The image has no git, which the project's clone needs.")
        subprocess.run(["git", "clone", "--quiet", bundle, "."], check=True)
        subprocess.run(["git", "update-ref", "refs/start", "HEAD"], check=True)
    # The kernel then reaps what the task orphans, which would else use up its process limit.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    at_the_start = history_size()
    time.sleep(float(seconds))
    end_the_task()
    # Commits would be lost with the container. So it stays, for `./task save`.
    while bundle and history_size() != at_the_start:
        time.sleep(60)
        end_the_task()


def end_the_task() -> None:
    with suppress(ProcessLookupError):
        os.kill(EVERY_OTHER_PROCESS, signal.SIGKILL)


def history_size() -> int:
    return sum(log.lstat().st_size for log in Path(".git/logs").rglob("*"))


if __name__ == "__main__":
    main(*sys.argv[1:])
