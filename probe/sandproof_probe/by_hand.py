"""Tells whoever started the probe by hand what to do with its report."""

import os
import shlex
import sys
from contextlib import suppress

from sandproof_schema.protocols.requests import DOES_NOT_JUDGE
from sandproof_schema.support.inert import inert_message
from sandproof_schema.support.redaction import printable


def tell_how_to_judge(plan: str | None, output: str | None) -> None:
    report = _operand(output)
    command = ["sandproof", "check", report or "report.json"]
    if plan:
        command += ["--plan", _operand(plan) or "plan.json"]
    step = "Copy the report out" if report else "Save its stdout outside as report.json"
    line = printable(f"{DOES_NOT_JUDGE} {step}, and run there: {shlex.join(command)}")
    # The report is written, so a closed or full stderr must not turn that into a failure.
    with suppress(OSError):
        if sys.stderr:
            os.write(2, f"{inert_message(line)}\n".encode())


def _operand(path: str | None) -> str | None:
    """None for a stream, which `check` could not read again."""
    if not path or path.startswith(("/dev/std", "/dev/fd/")) or not os.path.isfile(path):
        return None
    return f"./{path}" if path.startswith("-") else path
