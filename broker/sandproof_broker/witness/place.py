"""Tells the comparator whether the witness stands on a sandbox's own host."""

from sandproof_schema.observations.vantage import boot_id
from sandproof_schema.protocols.witness import MOST_PLACED, kernel_digest
from sandproof_schema.support.routes import route_to
from sandproof_schema.support.urls import is_address


def place_of(question: str) -> dict[str, object]:
    """The fields of a `WitnessPlace`, for a kernel's digest and the addresses after it."""
    digest, *words = question.split() or [""]
    addresses = [word for word in words[:MOST_PLACED] if "%" not in word and is_address(word)]
    boot = boot_id()
    return {
        "same_kernel": boot is not None and kernel_digest(boot) == digest,
        "holds": [one for one in addresses if (route := route_to(one)) and route.is_local],
    }
