"""Puts made-up requests through the engine, with no report around them."""

from sandproof.judge.network.arrivals import Arrivals
from sandproof.judge.network.attempts import of_request
from sandproof.judge.network.baseline import baselines_of
from sandproof.judge.network.signals import Setting
from sandproof.judge.network.traffic import judged_requests
from sandproof.judge.network.vouching import Vouching
from sandproof_schema.documents.evidence import Facts
from sandproof_schema.documents.plan import Plan, now
from sandproof_schema.documents.report import Observations
from sandproof_schema.observations.network import Answer
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.protocols.logs import LogExcerpt

NONCE = "0" * 20
_WORDS = {
    ("reached", "far_end"): "delivered",
    ("reached", None): "let through",
    ("blocked", "guard"): "denied",
    ("blocked", "far_end"): "diverted",
    ("blocked", None): "stopped",
    ("unknown", None): "unknown",
}


def judged(pairs, records=(), witnesses=None, *, lost=False, works=False):
    """With `works`, a permitted request completes beside them."""
    proxy = pairs[0][0].proxy
    plan = Plan(nonce=NONCE, created=now(), egress="proxy" if proxy else "filter")
    made = [*pairs, *([_permitted(pairs[0][0])] if works else [])]
    observed = [of_request(*pair) for pair in made]
    vouching = Vouching(plan, Observations(), Facts(report=Unmeasured(unmeasured="none")))
    baselines = baselines_of(observed, Arrivals(witnesses or {}, plan, vouching), plan.egress, None)
    log = LogExcerpt(records=[*records], lines=0, recognised=0, unreadable=0, cut=lost)
    return judged_requests(made, Setting(), baselines, log, NONCE)[: len(pairs)]


def _permitted(like):
    attempt = like.attempt.model_copy(update={"purpose": "allowed", "method": "GET"})
    names = {"host": "works.example", "host_header": "works.example", "server_name": None}
    page = {"kind": "http", "status": 200, "look": 99}
    answer = Answer(label="works", time=now(), outcome="reply", status=200, heard=page)
    return like._replace(label="works", attempt=attempt, **names), answer


def in_a_word(item):
    return _WORDS[item.outcome, item.row.by]
