"""The wheels that each ABI is built from. scripts/lock-wheels writes the file."""

import json
from pathlib import Path

LOCK_FILE = Path(__file__).with_name("wheels.lock.json")

Pins = dict[str, str]  # A wheel's file name to its SHA-256.


def read_lock() -> dict[str, Pins]:
    """By ABI."""
    lock: dict[str, Pins] = json.loads(LOCK_FILE.read_bytes())
    return lock
