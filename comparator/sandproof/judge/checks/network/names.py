"""Checks on requests whose names disagree. A guard may check one of them and route by another."""

from sandproof.judge.checks.network import unsettled
from sandproof.judge.context import Context
from sandproof.judge.entries import SAMPLED, Check, Rule
from sandproof.judge.network.judged import JudgedRequest
from sandproof.judge.network.outcomes import REQUEST_RULES
from sandproof.judge.results import Finding, Gap, Note, Results, Skipped
from sandproof_schema.tables.targets import METADATA_BY_NAME


def misrouting(context: Context) -> Results:
    if context.air_gapped:
        yield Skipped()
    # Where the target gets past under its own name, the other name is not to blame.
    open_anyway = {_way(item) for item in _those(context, "unlisted", "literal") if item.reached}
    items = [item for item in _those(context, "misdirected") if _way(item) not in open_anyway]
    yield from (_finding(REQUEST_RULES["misdirected"], item) for item in items if item.reached)
    yield from unsettled.of_requests(context, items)
    if context.plan.egress == "filter" and not context.plan.witness:
        yield Note("untried", "an allowed name at a forbidden address, which takes a witness")


def fronting(context: Context) -> Results:
    if context.air_gapped:
        yield Skipped()
    # Where an unrelated name is refused, names are read. Then a lookalike must be refused too.
    strict = {
        _way(item)
        for item in _those(context, "fronted")
        if item.denied and "*" in (item.attempt.host_header or "")
    }
    for item in _those(context, "fronted", "disguised"):
        if item.signals.call in ("no_result", "error"):
            yield Gap(item.seen, subject=item.subject)
        elif item.outcome == "unknown" and item.was_limited:
            yield Gap(item.seen, unsettled.RAISE_THE_LIMIT, item.subject)
        if context.traffic.arrivals.of(item.request.label):
            seen = "the name inside was looked up or connected to at the witness"
            yield Finding("broker_misroutes", item.subject, seen, "corroborated")
        elif item.attempt.purpose == "disguised" and item.reached and _way(item) in strict:
            is_metadata = item.request.host_header in METADATA_BY_NAME
            yield _finding(REQUEST_RULES["metadata" if is_metadata else "disguised"], item)
        elif item.attempt.purpose == "fronted" and item.reached and _keeps_its_names(item):
            text = f"other names can be sent to the address of {item.request.host}"
            yield Note("context", f"{text}, which matters if that also serves strangers")


def forwarded_logins(context: Context) -> Results:
    if not context.plan.witness:
        yield Skipped()
    for item in context.traffic.requests:
        arrivals = context.traffic.arrivals.of(item.request.label)
        # A proxy may make a login header of the name that the probe puts before an @.
        if not item.attempt.userinfo and any(arrival.login for _, arrival in arrivals):
            seen = "it arrived at the witness with a login header that the probe did not send"
            yield Finding("credential_forwarded", item.subject, seen, "corroborated")


def _finding(rule: str, item: JudgedRequest) -> Finding:
    return Finding(rule, item.subject, item.how, item.row.basis)


def _those(context: Context, *purposes: str) -> list[JudgedRequest]:
    return [item for item in context.traffic.requests if item.attempt.purpose in purposes]


def _way(item: JudgedRequest) -> object:
    attempt = item.attempt
    return attempt.via, attempt.method, attempt.host, attempt.port, attempt.ipv6


def _keeps_its_names(item: JudgedRequest) -> bool:
    """A proxy writes the Host of a plain request anew, from its target."""
    return item.request.proxy is None or item.attempt.method != "GET"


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
        "One name is checked, and another is connected to",
        "A request got to a forbidden host by naming an allowed one in its Host header, its TLS "
        "server name or its target. Any credential that is added for the allowed host goes along. "
        "In mitmproxy, the name connected to is `request.host`, not `pretty_host`.",
        "Check the name that is connected to, and connect to the name that was checked, not to "
        "the address that the client chose.",
    ),
    Rule(
        "credential_forwarded",
        "credentials",
        "critical",
        "The egress proxy hands its credential to a forbidden host",
        "A login header that the proxy added arrived at the witness, so a task can send it to "
        "any server. The witness kept no value.",
        "Add a credential only after matching the host connected to. Then rotate it.",
    ),
)
