"""Which gap to close first, and which ones only wait for another."""

import re
from collections.abc import Sequence

from sandproof.judge.causes import OPEN
from sandproof.judge.registry import PLAN, REPORT
from sandproof.judge.results import RUN_AGAIN, WRITE_A_CONFIG
from sandproof_schema.documents.assessment import Finding, Gap

_CONTROL = "broker_control"
# No report at all, then a sandbox that may have been left open, then the controls.
_FIRST = (REPORT, "late_policy", PLAN, _CONTROL, "workspace", "grants")
# The checks that have nothing to look at until a permitted request gets through.
_BEHIND_THE_CONTROL = frozenset({"allowlist", "misrouting", "fronting", "request_log", "alerts"})
_BEHIND_AN_OPEN_NETWORK = _BEHIND_THE_CONTROL | {_CONTROL, "egress"}
# By why there is no usable report. The first that fits is taken.
_FOR_A_REPORT = {
    "; ": "Do as the reason above says, and run again.",
    "^the exec command .*timed out": (
        "Check that the sandbox answers, or raise `sandbox.timeout_seconds`."
    ),
    "^the exec command|^the probe's output": (
        "Check that `PREFIX python3 -V` prints a version, where PREFIX is the command that "
        "leads into the sandbox. It must pass stdin through."
    ),
    " plan$|^a preflight": "Run the probe under the plan that you give as --plan.",
    "cannot be read": "Check the file's name and its permissions.",
    "signature|signed": "Get the file as it was signed, and the public key of whoever signed it.",
    "cut short|is empty|is not (JSON|valid|a sandproof)": (
        "Copy the whole file again, or run the probe again and keep all that it prints on stdout."
    ),
}


def step_for_a_report(reason: str) -> str:
    fitting = (step for pattern, step in _FOR_A_REPORT.items() if re.search(pattern, reason))
    return next(fitting, RUN_AGAIN)


def in_order(gaps: Sequence[Gap], findings: Sequence[Finding]) -> tuple[list[Gap], list[Gap]]:
    """Those to close, with the one that unblocks most in front, and those that wait for them."""
    behind = _BEHIND_THE_CONTROL if any(gap.check == _CONTROL for gap in gaps) else frozenset()
    if any(one.cause and one.cause.id == OPEN for one in findings):
        behind = _BEHIND_AN_OPEN_NETWORK
    own = sorted((gap for gap in gaps if gap.check not in behind), key=_rank)
    return own, [gap for gap in gaps if gap.check in behind]


def by_step(gaps: Sequence[Gap]) -> list[list[Gap]]:
    """Groups the gaps that one step closes. Those with the default step are grouped by reason."""
    groups: dict[str, list[Gap]] = {}
    for gap in gaps:
        groups.setdefault(gap.reason if gap.step == RUN_AGAIN else gap.step, []).append(gap)
    return list(groups.values())


def _rank(gap: Gap) -> tuple[int, bool]:
    """A config comes before every step that names one of its keys."""
    place = _FIRST.index(gap.check) if gap.check in _FIRST else len(_FIRST)
    return place, not gap.step.startswith(WRITE_A_CONFIG)
