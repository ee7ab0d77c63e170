"""What each area lists: its checks, and the rules that they can fire. All ids are stable."""

from collections.abc import Callable
from typing import NamedTuple

from sandproof.judge.context import Context
from sandproof.judge.results import Results
from sandproof_schema.documents.assessment import Invariant, Severity

SAMPLED = (
    "all forbidden requests but one of each kind: further hosts and ports, staging hosts, "
    "the host's aliases, "
    "a name before an @, other names sent to an allowed host, and any through a second proxy"
)


class Check(NamedTuple):
    id: str
    invariant: Invariant
    judge: Callable[[Context], Results]
    # Most checks judge each full report; these judge the run as a whole.
    once: bool = False
    # The first revision of the plan that has it.
    since: int = 1
    # What a preflight leaves unchecked by not making it. None if a preflight makes it.
    needs_a_run: str | None = None
    # Whether the egress proxy's own sandbox is held to it too.
    for_the_proxy: bool = False
    # The fields of the plan that say how much it looks at.
    extent: tuple[str, ...] = ()


class Rule(NamedTuple):
    id: str
    invariant: Invariant
    severity: Severity
    title: str
    explanation: str
    fix: str
