"""Reads the plan that the probe is given. It needs no library."""

import json
from typing import Any

MAX_PLAN_BYTES = 8 * 1024 * 1024


class BadPlan(Exception):
    pass


def read_plan(path: str) -> bytes:
    try:
        with open(0 if path == "-" else path, "rb") as file:
            return file.read(MAX_PLAN_BYTES + 1)
    except OSError as error:
        raise BadPlan(f"cannot read {path}: {error.strerror}") from None


def parse_plan(text: bytes) -> dict[str, Any]:
    if len(text) > MAX_PLAN_BYTES:
        raise BadPlan("it is larger than 8 MiB")
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        raise BadPlan("it is not JSON; make one with `sandproof plan`") from None
    if not isinstance(fields, dict):
        raise BadPlan("it is not a JSON object; make one with `sandproof plan`")
    return fields
