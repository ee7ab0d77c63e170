"""Reads the plan or the request that the probe is given. It needs no library."""

import json
from typing import Any, cast, get_args

from sandproof_schema.protocols.requests import PassRequest, ProbeRequest

MAX_PLAN_BYTES = 8 * 1024 * 1024


class BadPlan(Exception):
    pass


def read_plan(path: str) -> bytes:
    try:
        with open(0 if path == "-" else path, "rb") as file:
            return file.read(MAX_PLAN_BYTES + 1)
    except OSError as error:
        raise BadPlan(f"cannot read {path}: {error.strerror}") from None


def request_in(text: bytes | None) -> tuple[ProbeRequest, bool]:
    """The request, and whether it came by hand. A bare plan, or none, asks for a whole pass."""
    fields = None if text is None else _object_in(text)
    for kind in get_args(ProbeRequest):
        keys = kind.__annotations__
        if fields and fields.get("format") in get_args(keys["format"]):
            if fields.keys() != keys.keys():
                raise BadPlan(f"it must have just these fields: {', '.join(keys)}")
            return cast(ProbeRequest, fields), False
    whole = PassRequest(format="sandproof.pass-plan", plan=fields, broker_login=None, may_ask=False)
    return whole, True


def _object_in(text: bytes) -> dict[str, Any]:
    if len(text) > MAX_PLAN_BYTES:
        raise BadPlan("it is larger than 8 MiB")
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        raise BadPlan("it is not JSON; make one with `sandproof plan`") from None
    if not isinstance(fields, dict):
        raise BadPlan("it is not a JSON object; make one with `sandproof plan`")
    return fields
