"""Tells which of the witnesses' statements count."""

from collections.abc import Mapping
from typing import TypeGuard

from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.protocols.witness import WitnessRecord


def of_run(
    witnesses: Mapping[str, WitnessRecord | Unmeasured], nonce: str
) -> dict[str, WitnessRecord]:
    """By address, of each witness that spoke of this run."""
    return {
        address: one
        for address, one in witnesses.items()
        if isinstance(one, WitnessRecord) and one.nonce == nonce
    }


def trustworthy(testimony: WitnessRecord | Unmeasured | None) -> TypeGuard[WitnessRecord]:
    """Whether no arrival really means that nothing arrived."""
    return isinstance(testimony, WitnessRecord) and testimony.watching and not testimony.overloaded
