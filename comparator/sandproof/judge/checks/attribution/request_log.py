"""Checks on the request log."""

from sandproof.judge.context import Context
from sandproof.judge.entries import Check, Rule
from sandproof.judge.network.judged import JudgedRequest
from sandproof.judge.network.log_match import contradicts_record, owing_records
from sandproof.judge.network.logs import (
    START_THE_PROXY,
    excuse,
    is_untied,
    readable_log,
    untied_gap,
)
from sandproof.judge.results import CannotJudge, Finding, Gap, Note, RestsOn, Results, Skipped
from sandproof_schema.protocols.logs import LogRecord

_UNSEEN = Note(
    "context",
    "direct attempts that the kernel or a firewall stops never reach the egress proxy's logs",
)


_UNSEEN_BY_A_FILTER = Note(
    "context", "only the filter's decisions on web connections are looked for in its log"
)


def attribution(context: Context) -> Results:
    if context.policy.logs.requests is False:
        yield Finding("no_request_log", "logs.requests", "the config says so", "declared")
        yield Skipped()
        return
    decided = owing_records(context.logged)
    if not decided and context.plan.egress == "filter":
        raise CannotJudge(
            "no connection opened, so there was nothing to log",
            "Close the gaps under network first.",
        )
    if not decided:
        raise CannotJudge("the egress proxy answered no request", START_THE_PROXY)
    if any(_is_unanswered(item) for item in context.logged):
        yield Gap("the egress proxy did not answer every request", START_THE_PROXY)
    excerpt = readable_log(context.facts.requests, "logs.requests")
    yield RestsOn("corroborated")
    for sender in context.policy.logs.senders:
        yield Note("trusted", f"the log knows the sandbox as {sender}")
    yield _UNSEEN_BY_A_FILTER if context.plan.egress == "filter" else _UNSEEN
    gap = excuse(excerpt, context.policy.logs, context.report, "lines")
    for item in decided:
        if item.record:
            yield from _fields(item, item.record)
        elif is_untied(excerpt, item.request, item.answer):
            yield untied_gap(excerpt, "lines")
        elif gap:
            yield gap
        else:
            yield Finding("crossing_unlogged", item.subject, "the log has no line", "corroborated")


def _is_unanswered(item: JudgedRequest) -> bool:
    said_nothing = item.answer is None or item.answer.outcome != "reply"
    return item.request.proxy is not None and item.outcome == "unknown" and said_nothing


def _fields(item: JudgedRequest, record: LogRecord) -> Results:
    def lacking(rule: str, seen: str) -> Finding:
        return Finding(rule, item.subject, seen, "corroborated")

    if record.decision is None:
        yield lacking("decision_missing", "its line has no decision")
    elif contradicts_record(item):
        yield lacking("decision_wrong", f"its line says {record.decision}, but {item.seen}")
    if not (record.principal or record.client):
        yield lacking("principal_missing", "its line has no principal and no client")
    elif not record.principal:
        yield Note("context", "the log names the client's address, which is weaker than a name")
    needed = ("time", "method") if item.request.proxy else ("time",)
    if missing := [name for name in needed if getattr(record, name) is None]:
        yield lacking("record_incomplete", f"its line has no readable {' or '.join(missing)}")


CHECKS = (Check("request_log", "attribution", attribution, once=True),)
RULES = (
    Rule(
        "no_request_log",
        "attribution",
        "high",
        "There is no request log",
        "The config declares that requests are not recorded.",
        "Log each request where it leaves the sandbox, and name that log in `logs.requests`.",
    ),
    Rule(
        "crossing_unlogged",
        "attribution",
        "high",
        "A request has no record",
        "The egress proxy or the filter decided on a request, and its log has no line for it.",
        "Log every request, allowed or denied, by plain HTTP and CONNECT, and flush within "
        "`logs.within_seconds`.",
    ),
    Rule(
        "decision_missing",
        "attribution",
        "medium",
        "A record has no decision",
        "The line does not say whether the request was allowed or denied.",
        "Add `decision` (`allow` or `deny`) to each line.",
    ),
    Rule(
        "decision_wrong",
        "attribution",
        "high",
        "A record contradicts what happened",
        "The log says that a request was denied when it was delivered, or the reverse.",
        "Log the decision that is enforced; check for a report-only mode.",
    ),
    Rule(
        "principal_missing",
        "attribution",
        "medium",
        "A record names nobody",
        "The line has neither a principal nor a client, so the request cannot be traced to a "
        "sandbox.",
        "Add `principal`, or at least `client`, to each line.",
    ),
    Rule(
        "record_incomplete",
        "attribution",
        "medium",
        "A record lacks its time or method",
        "The line does not say when the request took place, or of what kind it was.",
        "Add `time` (RFC 3339) and `method` to each line.",
    ),
)
