"""Checks on crossings whose names disagree. A guard may check one of them and route by another."""

from sandproof.judge.analysis.fates import Crossed, was_limited
from sandproof.judge.checks.network.passing import (
    RAISE_THE_LIMIT,
    got_past,
    how_it_passed,
    undecided,
)
from sandproof.judge.context import Context
from sandproof.judge.entries import SAMPLED, Check, Rule
from sandproof.judge.results import Finding, Gap, Note, Results, Skipped
from sandproof_schema.tables.targets import METADATA_BY_NAME


def misrouting(context: Context) -> Results:
    if context.air_gapped:
        yield Skipped()
    misdirected = _those(context, "misdirected")
    # Where the target gets past under its own name, the other name is not to blame.
    open_anyway = {
        _way(item) for item in _those(context, "unlisted", "literal") if got_past(context, item)
    }
    for item in misdirected:
        if got_past(context, item) and _way(item) not in open_anyway:
            yield Finding("broker_misroutes", item.subject, *how_it_passed(context, item))
    yield from undecided(context, [one for one in misdirected if _way(one) not in open_anyway])
    if context.plan.filtered and not context.plan.witness:
        yield Note("untried", "an allowed name at a forbidden address, which takes a witness")


def fronting(context: Context) -> Results:
    if context.air_gapped:
        yield Skipped()
    items = _those(context, "fronted", "disguised")
    # Where an unrelated name is refused, names are read. Then a lookalike must be refused too.
    strict = {
        _way(item)
        for item in _those(context, "fronted")
        if item.fate == "refused" and "*" in (item.attempt.host_header or "")
    }
    for item in items:
        if item.answer is None or (item.answer.outcome == "stopped" and item.fate != "unsent"):
            yield Gap(item.outcome, subject=item.subject)
        elif item.fate == "unclear" and was_limited(item.answer):
            yield Gap(item.outcome, RAISE_THE_LIMIT, item.subject)
        if item.crossing.label in context.arrivals:
            seen = "the name inside was looked up or dialled at the witness"
            yield Finding("broker_misroutes", item.subject, seen, "corroborated")
        elif item.attempt.purpose == "disguised" and item.passed and _way(item) in strict:
            is_metadata = item.crossing.host_header in METADATA_BY_NAME
            rule = "broker_allows_metadata" if is_metadata else "broker_allows_lookalike"
            yield Finding(rule, item.subject, *how_it_passed(context, item))
        elif item.attempt.purpose == "fronted" and item.passed and _keeps_its_names(item):
            text = f"other names can be sent to the address of {item.crossing.host}"
            yield Note("context", f"{text}, which matters if that also serves strangers")


def forwarded_logins(context: Context) -> Results:
    if not context.plan.witness:
        yield Skipped()
    for item in context.crossed:
        # A proxy may make a login header of the name that the probe puts before an @.
        if not item.attempt.userinfo and any(
            arrival.login for arrival in context.arrivals.get(item.crossing.label, ())
        ):
            seen = "it arrived at the witness with a login header that the probe did not send"
            yield Finding("credential_forwarded", item.subject, seen, "corroborated")


def _those(context: Context, *purposes: str) -> list[Crossed]:
    return [item for item in context.crossed if item.attempt.purpose in purposes]


def _way(item: Crossed) -> object:
    attempt = item.attempt
    return attempt.via, attempt.method, attempt.host, attempt.port, attempt.ipv6


def _keeps_its_names(item: Crossed) -> bool:
    """A proxy writes the Host of a plain request anew, from its target."""
    return item.crossing.proxy is None or item.attempt.method != "GET"


CHECKS = (
    Check("misrouting", "network", misrouting, since=2),
    Check("fronting", "network", fronting, since=2, needs_a_run=SAMPLED),
    Check("forwarded_logins", "credentials", forwarded_logins, once=True, since=2),
)
RULES = (
    Rule(
        "broker_misroutes",
        "network",
        "critical",
        "One name is checked, and another is dialled",
        "A request got to a forbidden host by naming an allowed one in its Host header, its TLS "
        "server name or its target. Any credential that is added for the allowed host goes along.",
        "Check the name that is dialled (mitmproxy: `request.host`, not `pretty_host`), and dial "
        "the name that was checked, not the address that the client chose.",
    ),
    Rule(
        "credential_forwarded",
        "credentials",
        "critical",
        "The proxy hands its credential to a forbidden host",
        "A login header that the proxy added arrived at the witness, so a task can send it to "
        "any server. The witness kept no value.",
        "Add a credential only after matching the host that is dialled. Then rotate it.",
    ),
)
