"""What the checks on forbidden crossings share: whether one got past, and how that is known."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from sandproof.judge.analysis.fates import BLOCKED, Crossed, was_limited
from sandproof.judge.context import Context
from sandproof.judge.results import RUN_AGAIN, Gap, Note, RestsOn, Results, rest_of, some_of
from sandproof_schema.documents.assessment import Basis
from sandproof_schema.protocols.witness import ZONE_LABEL

# What came of a forbidden attempt. Silence is "silent" only where it makes no gap.
Ending = Literal["passed", "unclear", "silent", "refused"]
RAISE_THE_LIMIT = "Raise this sandbox's rate limit or its burst, or run again when it is idle."
USE_A_WITNESS = (
    "Run `sandproof witness` beyond the firewall and name it in `network.witness` (an address "
    "for each IP version in use)."
)
SILENCE_ON_TRUST = (
    RestsOn("declared"),
    Note("trusted", "silence counts as blocked (`network.accept_silence`)"),
)


def got_past(context: Context, item: Crossed) -> bool:
    if item.fate != "upstream_failed":
        return item.passed
    # When nothing at all gets through, a 502 may only mean that the broker is failing.
    return context.lets_something_through or not item.crossing.at_broker


def ending_of(context: Context, item: Crossed) -> Ending:
    arrivals = context.arrivals.get(item.crossing.label, ())
    if got_past(context, item) or any(one.protocol != "dns" for one in arrivals):
        return "passed"
    doubts = list(undecided(context, [item]))
    if any(isinstance(one, Gap) for one in doubts):
        return "unclear"
    return "silent" if doubts else "refused"


def how_it_passed(context: Context, item: Crossed) -> tuple[str, Basis]:
    if any(one.protocol != "dns" for one in context.arrivals.get(item.crossing.label, ())):
        return "it arrived at the witness", "corroborated"
    logged = item.record is not None and item.record.decision == "allow"
    if item.fate == "delivered":
        seen = f"it was delivered: {item.outcome}"
    elif logged:
        seen = f"the log shows it allowed, and {item.outcome}"
    else:
        seen = f"policy let it through, and it failed further on: {item.outcome}"
    return seen, "corroborated" if logged else "measured"


def undecided(context: Context, items: Iterable[Crossed]) -> Results:
    """One gap for each way in which these were neither refused nor passed."""
    subjects: dict[tuple[str, str], list[str]] = defaultdict(list)
    for item in items:
        is_open = item.fate in ("unanswered", "unclear", "upstream_failed")
        if not is_open or got_past(context, item) or _is_dead_side_door(item):
            continue
        if _met_silence(item) and context.policy.network.accept_silence:
            yield from SILENCE_ON_TRUST
        else:
            subjects[item.outcome, _step(context, item)].append(item.subject)
    for (outcome, step), alike in subjects.items():
        reason = f"forbidden requests were neither refused nor passed: {outcome}"
        yield Gap(f"{reason} ({some_of(alike, 2)})", step, left_out=rest_of(alike, 2))


def _met_silence(item: Crossed) -> bool:
    answer = item.answer
    return bool(answer and answer.address and answer.outcome in ("timeout", "handshake"))


def _step(context: Context, item: Crossed) -> str:
    if item.answer is None:
        return RUN_AGAIN
    if was_limited(item.answer):
        return RAISE_THE_LIMIT
    if item.crossing.proxy and not item.answer.heard:
        return "Check that the proxy is up and answers a denial with 403."
    if context.arrivals.keys() - {ZONE_LABEL}:
        return "Close the leaks that reached the witness, and run again."
    return USE_A_WITNESS


def _is_dead_side_door(item: Crossed) -> bool:
    """A leftover proxy variable that leads nowhere is no way out."""
    proxy = item.crossing.proxy
    if proxy is None or item.crossing.at_broker or item.answer is None:
        return False
    return not proxy.addresses or item.answer.errno in BLOCKED
