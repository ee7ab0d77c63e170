"""What each area lists: its checks, and the rules that they can fire. All ids are stable."""

from collections.abc import Callable
from typing import NamedTuple

from sandproof.judging.case import Case
from sandproof.judging.results import Results
from sandproof_schema.assessment import Invariant, Severity


class Check(NamedTuple):
    id: str
    invariant: Invariant
    judge: Callable[[Case], Results]
    # Most checks judge each full report; these judge the run as a whole.
    once: bool = False


class Rule(NamedTuple):
    id: str
    invariant: Invariant
    severity: Severity
    title: str
    explanation: str
    fix: str
