"""What is fetched for each ABI. scripts/lock-wheels and scripts/lock-pythons write the files."""

import json
from pathlib import Path

LOCK_FILE = Path(__file__).with_name("wheels.lock.json")
PYTHONS_LOCK_FILE = Path(__file__).with_name("pythons.lock.json")

Pins = dict[str, str]  # A package's file name to its SHA-256.


def read_lock(file: Path | None = None) -> dict[str, Pins]:
    """By ABI. The wheels, unless another file is named."""
    lock: dict[str, Pins] = json.loads((file or LOCK_FILE).read_bytes())
    return lock
