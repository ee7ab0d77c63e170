"""Fills a sandbox with idle processes."""

import os
import signal
import sys

if __name__ == "__main__":
    for _ in range(int(sys.argv[1]) - 1):
        if os.fork() == 0:
            break
    signal.pause()
