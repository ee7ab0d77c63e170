"""Listens on a unix socket under a given process name, until its input ends."""

import socket
import sys
from pathlib import Path

name, path = sys.argv[1], Path(sys.argv[2])
Path("/proc/self/comm").write_text(name)
path.parent.mkdir(exist_ok=True)
with socket.create_server(str(path), family=socket.AF_UNIX):
    print("listening", flush=True)
    sys.stdin.read()
path.unlink()
