"""Rewrites the Pythons' lock file and their digests. Run it through scripts/lock-pythons."""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from sandproof.packaging import conda
from sandproof.packaging.interpreter import trimmed
from sandproof.packaging.lock import PYTHONS_LOCK_FILE, Pins, read_lock
from sandproof.packaging.targets import Target, select
from sandproof_schema.support.own_python import LINKER, digest_of
from sandproof_schema.tables import own_pythons

PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
# The oldest that conda-forge builds for. It asks the least of the kernel and the processor.
GLIBC = "2.28"
# Those that the trimming keeps something of.
KEPT = ("python", "openssl", "libzlib", "libffi", "libgcc", "libmpdec")
HEAD = '''"""The digest of each Python that sandproof brings. scripts/lock-pythons writes it."""

'''


def pins_for(target: Target) -> Pins:
    platform = PLATFORMS[target.arch]
    sysroot = f"sysroot_{platform}"
    with TemporaryDirectory() as folder:
        solve = ("create", "--yes", "--dry-run", "--json", f"--prefix={folder}/python")
        where = ("--override-channels", "--channel=conda-forge", f"--platform={platform}")
        wanted = (f"python={target.python}", f"python_abi=*=*_cp{target.python.replace('.', '')}")
        command = ("env", f"CONDA_OVERRIDE_GLIBC={GLIBC}", "micromamba", *solve, *where)
        plan = json.loads(subprocess.check_output([*command, *wanted, f"{sysroot}={GLIBC}"]))
    packages = (one for one in plan["actions"]["LINK"] if one["name"] in (*KEPT, sysroot))
    return {f"{one['subdir']}/{one['fn']}": one["sha256"] for one in packages}


@cache
def package(path: str, digest: str) -> tuple[str, bytes]:
    return conda.fetch({path: digest})[0]


def digest_for(pins: Pins) -> str:
    whole = conda.files_in(package(*pin) for pin in pins.items())
    if LINKER not in (files := trimmed(whole).files):
        sys.exit(f"No dynamic linker is among {', '.join(pins)}")
    return digest_of(files.items())


def main() -> None:
    if sys.argv[1:] != ["--keep"]:
        lock = {target.abi: pins_for(target) for target in select(libcs=["glibc"])}
        PYTHONS_LOCK_FILE.write_text(json.dumps(lock, indent=2, sort_keys=True) + "\n")
    lock = read_lock(PYTHONS_LOCK_FILE)
    rows = "".join(f'    "{abi}": (\n        "{digest_for(lock[abi])}"\n    ),\n' for abi in lock)
    Path(own_pythons.__file__).write_text(f"{HEAD}DIGESTS = {{\n{rows}}}\n")


if __name__ == "__main__":
    main()
