"""What the checks on logs share."""

from collections.abc import Sequence

from sandproof.judge.results import CannotJudge, Gap, need
from sandproof_schema.attempts import Request
from sandproof_schema.documents.policy import LogsPolicy
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.network import Answer, Connection, Connections
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.protocols.logs import LogExcerpt
from sandproof_schema.support.tags import HEADER

USE_A_FILTER = (
    'Set `network.egress = "filter"`, and list the URLs that must work in `network.allowed`.'
)
START_THE_PROXY = "Check that the egress proxy is up, and that the sandbox can reach it."
_FIND_THE_WAY_OUT = (
    "Have `sandproof init --output FILE -- PREFIX` find the way out and write a config that fits. "
    "If there is an egress proxy, name it in `network.broker`."
)
_TIES = ("principal", "client", "tag")
SEVERE = frozenset({"high", "critical", "crit", "fatal", "alert", "emergency", "emerg"})


UNKNOWN_FORMAT = (
    "Use the native format or another that docs/logs.md lists, "
    "or map JSON fields in `logs.request_fields` and `logs.alert_fields`."
)


def has_route(made: Sequence[Connection]) -> bool:
    return any(one.role in ("outside", "witness") and one.outcome != "stopped" for one in made)


def no_proxy(seen: Connections | Unmeasured | None) -> Gap:
    made = seen.made if isinstance(seen, Connections) else []
    answered = any(one.role == "named_host" and one.outcome == "reply" for one in made)
    return Gap(
        "the sandbox has no egress proxy: none is configured and no proxy variable is set",
        USE_A_FILTER if answered or has_route(made) else _FIND_THE_WAY_OUT,
    )


READ_LATER = (
    "Keep the evidence (`--output`), and run `sandproof check EVIDENCE --config FILE` once the "
    "lines are due: it reads the logs again."
)
_UNPLACED = Gap(
    "the log has flows like the run's, but none with the sandbox's address and the run's time",
    "If the log knows the sandbox by another address or name, list that in `logs.senders`. "
    "Have each line stamped in UTC, or with its offset.",
)


def readable_log(excerpt: LogExcerpt | Unmeasured | None, key: str) -> LogExcerpt:
    log = f"log of {key.partition('.')[2]}"
    if excerpt is None:
        raise CannotJudge(f"no {log} was read", f"Name the {log} in `{key}`.")
    read = need(excerpt, f"the {log}", f"Correct `{key}`.")
    if read.lines and not (read.recognised or read.cut):
        raise CannotJudge(f"the {log} is in no known format", UNKNOWN_FORMAT)
    return read


def delay_of(excerpt: LogExcerpt, policy: LogsPolicy) -> float:
    return (excerpt.usual_delay or 0) if policy.delay_seconds is None else policy.delay_seconds


def was_read_early(excerpt: object, policy: LogsPolicy, report: Report) -> bool:
    """Whether the log was read before the run's last lines were due."""
    if not (isinstance(excerpt, LogExcerpt) and excerpt.read_at and delay_of(excerpt, policy)):
        return False
    waited = excerpt.read_at - max(report.finished, report.plan.created)
    return waited.total_seconds() < delay_of(excerpt, policy)


ROTATED = Gap(
    "the log was rotated or cut short, and may have lost some of the run's lines",
    "Run again. If it recurs, name a command that prints the rotated files too.",
)


def may_be_lost(excerpt: LogExcerpt, request: Request, answer: Answer | None) -> bool:
    return excerpt.cut or is_untied(excerpt, request, answer)


def is_untied(excerpt: LogExcerpt, request: Request, answer: Answer | None) -> bool:
    """Whether a line that may be its own was left out. Some flows' lines have no host."""
    return not {*request.names, answer and answer.address, ""}.isdisjoint(excerpt.untied)


def untied_gap(excerpt: LogExcerpt, lines: str) -> Gap:
    absent = [name for name in _TIES if not any(getattr(one, name) for one in excerpt.records)]
    fields = " or ".join(f"`{name}`" for name in absent or ["tag"])
    return Gap(
        f"others write to this log too, and some {lines} have no {fields} to tie them to this run",
        f"Add {fields} to each line, with a value that no other sandbox shares. "
        f"`tag` is the {HEADER} header.",
    )


def excuse(excerpt: LogExcerpt, policy: LogsPolicy, report: Report, lines: str) -> Gap | None:
    """Why a line that is missing may exist all the same."""
    if was_read_early(excerpt, policy, report):
        delay = delay_of(excerpt, policy)
        return Gap(f"some {lines} have not come yet, and may take {delay:g} s", READ_LATER)
    if excerpt.cut:
        return ROTATED
    if excerpt.unreadable:
        return Gap(f"some {lines} are half written or in no known format", UNKNOWN_FORMAT)
    return _UNPLACED if excerpt.unplaced and not excerpt.records else None
