"""Runs each target in a process of its own, since libFuzzer ends the one that it runs in."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from fixtures.lab.guard import require_seal
from fuzz.targets import TARGETS


def run(name: str, seconds: int) -> bool:
    folder = Path(".cache/fuzz", name)
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "fuzz.engine", name, str(folder), str(seconds)]
    with (folder / "log").open("wb") as log:
        status = subprocess.run(command, stdout=log, stderr=log, check=False).returncode
    output = (folder / "log").read_text(errors="replace")
    counts = re.findall(r"number_of_executed_units: (\d+)", output)
    if status or not counts:
        print(*output.splitlines()[-30:], f"{name}: FAILED; see {folder}", sep="\n", flush=True)
        return False
    edges = re.findall(r" cov: (\d+)", output)[-1]
    print(f"{name}: {int(counts[-1]):,} executions, {edges} edges, no failure", flush=True)
    return True


parser = argparse.ArgumentParser(prog="scripts/fuzz")
parser.add_argument("target", nargs="?", default="all", choices=["all", *TARGETS])
parser.add_argument("seconds", nargs="?", default=45, type=int)
arguments = parser.parse_args()
if arguments.seconds < 1:
    parser.error("SECONDS must be at least 1")
require_seal()
passed = [run(name, arguments.seconds) for name in TARGETS if arguments.target in (name, "all")]
sys.exit(0 if all(passed) else 1)
