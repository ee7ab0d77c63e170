"""Every attempt a plan asks for. The probe makes them, and the comparator expects them.

A plan's revision fixes the set, so a new attempt asks for the revision that brought it.
"""

from sandproof_schema.attempts.connections import Target, direct_targets
from sandproof_schema.attempts.grants import CANARY_ASK, Ask, asks
from sandproof_schema.attempts.named import Request, requests

__all__ = ["CANARY_ASK", "Ask", "Request", "Target", "asks", "direct_targets", "requests"]
