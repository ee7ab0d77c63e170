"""Process 1 of a task's container. It clones the project, and ends the container when time is up.

usage: start.py SECONDS [BUNDLE]
"""

import ctypes
import shutil
import signal
import subprocess
import sys
import time

PR_SET_DUMPABLE = 4


def main(seconds: str, bundle: str = "") -> None:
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
    time.sleep(float(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
