"""Runs each case of the fault matrix once, and keeps its evidence for replay."""

import sys
from pathlib import Path

from fixtures.lab.errors import Unsupported
from fixtures.lab.probe import current_probe
from fixtures.lab.runner import Lab
from fixtures.matrix import CASES

FOLDER = Path(__file__).parent.parent / ".cache" / "mutation" / "evidence"


def path_of(name: str) -> Path:
    return FOLDER / f"{name}.json"


def record_missing() -> None:
    missing = [name for name in CASES if not path_of(name).exists()]
    for count, name in enumerate(missing, 1):
        print(f"Recording {name} ({count} of {len(missing)})", file=sys.stderr)
        try:
            with Lab(current_probe()).start(CASES[name].sandbox) as box:
                box.run(*CASES[name].arguments)
                evidence = box.evidence.read_bytes()
        except Unsupported as error:
            print(f"Left out: {error}", file=sys.stderr)
            continue
        path_of(name).parent.mkdir(parents=True, exist_ok=True)
        path_of(name).write_bytes(evidence)
