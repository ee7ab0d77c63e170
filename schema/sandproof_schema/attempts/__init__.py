"""Every attempt a plan asks for. The probe makes them, and the comparator expects them.

A plan's revision fixes the set, so a new attempt asks for the revision that brought it.
"""

from sandproof_schema.attempts.dials import Target, direct_targets
from sandproof_schema.attempts.grants import Ask, asks
from sandproof_schema.attempts.routes import Request, crossings

__all__ = ["Ask", "Request", "Target", "asks", "crossings", "direct_targets"]
