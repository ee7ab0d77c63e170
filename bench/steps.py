"""Runs a command, and prints the seconds up to each line of its stderr, and from the last on."""

import subprocess
import sys
import time
from itertools import pairwise

if __name__ == "__main__":
    times = [time.perf_counter()]
    with subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
        times += (time.perf_counter() for _ in child.stderr or ())
    times.append(time.perf_counter())
    print(child.returncode, *(end - start for start, end in pairwise(times)))
