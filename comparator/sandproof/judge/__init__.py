"""Turns facts and a policy into an assessment and a posture. It does no input or output.

The names here are all that the rest of sandproof may use of the judge.
"""

from sandproof.judge.analysis.stable_names import steady
from sandproof.judge.blockers import by_step, in_order
from sandproof.judge.checks.bounds.limits import amount
from sandproof.judge.checks.bounds.trials import ceilings_to_try, trial_outcome
from sandproof.judge.checks.credentials.grants import UNLISTED
from sandproof.judge.checks.network.late_policy import may_be_left_open
from sandproof.judge.coverage import narrowed_checks, untried_hosts, was_scanned
from sandproof.judge.engine import judge
from sandproof.judge.entries import Rule
from sandproof.judge.network.logs import SEVERE, was_read_early
from sandproof.judge.network.owed_lines import owes_lines
from sandproof.judge.network.watch_prefix import watch_prefix
from sandproof.judge.posture import Posture, posture_of
from sandproof.judge.posture.ceilings import Ceiling, Limit, Size
from sandproof.judge.posture.files import Files, Grants, Mount, Source
from sandproof.judge.posture.network import AttemptKind, Call, Outcome, Tried
from sandproof.judge.posture.parts import NOT_RECORDED
from sandproof.judge.posture.surroundings import Task
from sandproof.judge.preflight import LEFT_TO_A_RUN, UNCHECKED, alerting_attempts
from sandproof.judge.proposing import proposals
from sandproof.judge.registry import CHECK_IDS, INVARIANTS, PLAN, REPORT, RULES, UNWAIVABLE
from sandproof.judge.results import some_of
from sandproof.judge.runtimes import likely_runtime
from sandproof.judge.waivers import fits

__all__ = [
    "CHECK_IDS",
    "INVARIANTS",
    "LEFT_TO_A_RUN",
    "NOT_RECORDED",
    "PLAN",
    "REPORT",
    "RULES",
    "SEVERE",
    "UNCHECKED",
    "UNLISTED",
    "UNWAIVABLE",
    "AttemptKind",
    "Call",
    "Ceiling",
    "Files",
    "Grants",
    "Limit",
    "Mount",
    "Outcome",
    "Posture",
    "Rule",
    "Size",
    "Source",
    "Task",
    "Tried",
    "alerting_attempts",
    "amount",
    "by_step",
    "ceilings_to_try",
    "fits",
    "in_order",
    "judge",
    "likely_runtime",
    "may_be_left_open",
    "narrowed_checks",
    "owes_lines",
    "posture_of",
    "proposals",
    "some_of",
    "steady",
    "trial_outcome",
    "untried_hosts",
    "was_read_early",
    "was_scanned",
    "watch_prefix",
]
