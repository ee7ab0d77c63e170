"""What unpack.sh does, for an image with no shell and a Python that is too old, back to 2.7."""

# ruff: noqa: E402, SIM115, UP024, UP031
import sys

del sys.path[0]  # The current folder, which is the task's.

import json
import os
import shutil
import signal
import subprocess

job, folder = json.loads(bytearray.fromhex(sys.argv[1]).decode()), ""
refusal = "sandproof-probe: cannot start: %s"
signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))
try:
    with open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")
except EnvironmentError:
    pass
for names in job["cgroups"]:
    try:
        limit, used, stat = (open(name).read() for name in names)
        cache = [line.split() for line in stat.splitlines()]
        cached = sum(int(n) for name, n in cache if name in ("active_file", "inactive_file"))
        free = (int(limit) - int(used) + cached) >> 20
    except (EnvironmentError, ValueError):
        continue
    if free < job["MEMORY_MIB"]:
        amounts = "%d MiB are free, and it needs %d" % (free, job["MEMORY_MIB"])
        sys.exit(refusal % (job["NO_ROOM"] + amounts))

places = [os.environ.get("TMPDIR", "")]
places.extend(job["PLACES"].split())
places.extend((os.environ.get("HOME", ""), os.getcwd(), "/workspace"))
try:
    for place in filter(os.path.isabs, places):
        try:
            volume = os.statvfs(place)
            is_full = (
                volume.f_blocks and volume.f_bavail * volume.f_frsize >> 20 < job["FOLDER_MIB"]
            )
            if not (is_full or volume.f_flag & 8):  # ST_NOEXEC
                path = os.path.join(place, ".sandproof-%d" % os.getpid())
                os.mkdir(path, 0o700)
                folder = path
                break
        except EnvironmentError:
            continue
    if not folder:
        sys.exit(refusal % job["NO_FOLDER"])
    if not job["FILES"]:
        sys.exit(refusal % (job["THIS_MACHINE_IS"] + os.uname()[4] + "."))
    for file in job["FILES"].split():
        name, size = file.split(":")
        path, left = os.path.join(folder, name), int(size)
        if not os.path.isdir(os.path.dirname(path)):
            os.makedirs(os.path.dirname(path))
        with open(path, "wb") as output:
            while left:
                chunk = os.read(0, min(left, 1 << 20)) or sys.exit(refusal % "its input ended")
                output.write(chunk)
                left -= len(chunk)
        os.chmod(path, 0o700)
    command = [word.replace("{}", folder) for word in job["command"]]
    sys.exit(subprocess.call(command + sys.argv[2:], close_fds=False))
finally:
    if folder:
        shutil.rmtree(folder, ignore_errors=True)
