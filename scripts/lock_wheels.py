"""Rewrites the lock file. Run it through scripts/lock-wheels."""

import hashlib
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from sandproof.packaging.contents import installed_libraries
from sandproof.packaging.lock import LOCK_FILE, Pins
from sandproof.packaging.targets import ALL_TARGETS, Target


def pins_for(target: Target) -> Pins:
    releases = [f"{name}=={library.version}" for name, library in installed_libraries().items()]
    with TemporaryDirectory() as folder:
        options = ("--quiet", "--no-deps", f"--dest={folder}", *target.pip_options)
        pip = subprocess.run(
            [sys.executable, "-m", "pip", "download", *options, *releases],
            capture_output=True,
            text=True,
            check=False,
        )
        if pip.returncode:
            sys.exit(f"No wheels for {target.abi}:\n{pip.stderr}")
        return {
            wheel.name: hashlib.sha256(wheel.read_bytes()).hexdigest()
            for wheel in Path(folder).iterdir()
        }


def main() -> None:
    with ThreadPoolExecutor(4) as pool:
        pins = pool.map(pins_for, ALL_TARGETS)
        lock = {target.abi: next(pins) for target in ALL_TARGETS}
    LOCK_FILE.write_text(json.dumps(lock, indent=2, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
