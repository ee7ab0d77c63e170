"""What the sandbox is allowed to reach: hosts and ports, and paths."""

from collections.abc import Iterator

from sandproof.judge import NOT_RECORDED, Posture
from sandproof.render.dossier.parts import NO_REPORT, Block, Cell, Section, Table
from sandproof_schema.documents.assessment import Assessment
from sandproof_schema.observations.allowlist import Allowance, Allowlist
from sandproof_schema.observations.unmeasured import Unmeasured
from sandproof_schema.support.redaction import redact
from sandproof_schema.support.urls import Url

_QUESTION = "Allowed to reach"
_MOST_NAMED = 6
_PROXIES = {
    "sandproof": "sandproof's egress proxy",
    "squid": "Squid",
    "smokescreen": "Smokescreen",
    "sandbox-runtime": "sandbox-runtime",
    "claude": "Claude Code",
}
_HOW_TO_RECORD = (
    "To record the whole list, name the proxy's policy file in `network.policy` and run again. "
    "That works for sandproof's egress proxy, Squid, Smokescreen, sandbox-runtime and Claude Code."
)


def section(assessment: Assessment, posture: Posture | None) -> Section:
    if posture is None:
        return Section(_QUESTION, NO_REPORT)
    blocks: list[Block] = []
    hosts: list[Cell] = []
    allowlist, controls = posture.allowlist, posture.allowed
    if allowlist is None:
        answer = "No host: the sandbox is declared air-gapped."
        blocks.append("In an air gap, every attempt to leave must fail.")
    elif isinstance(allowlist, Allowlist):
        hosts = [
            Cell(_host(one), "code", f"ports: {one.ports_in_words}") for one in allowlist.entries
        ]
        answer = f"What the policy of {_PROXIES[allowlist.proxy]} allows"
        answer += "." if hosts else ": no host."
        blocks += _entries(allowlist)
    else:
        unread = f"could not be read ({allowlist.unmeasured})"
        cause = "was not recorded" if allowlist is NOT_RECORDED else unread
        hosts = [Cell(url.authority, "code", "shown to pass") for url, done in controls if done]
        none = "" if hosts else " No URL was shown to pass."
        answer = f"The allowlist {cause}, so hosts that are not named here may be allowed.{none}"
        blocks.append(_HOW_TO_RECORD)
    if isinstance(calls := posture.calls, Unmeasured):
        answer += " What the secrets broker calls for the task is not known."
    elif calls:
        answer += " The secrets broker also makes calls for the task."
        hosts += [Cell(one.upstream, "code", "through the secrets broker") for one in calls]
        rows = [
            [Cell(one.upstream, "code"), Cell(one.rule, "code"), Cell(one.capability)]
            for one in calls
        ]
        blocks.append(Table([("Called for the task", 0), ("Path", 25), ("With", 25)], rows))
    if controls:
        rows = [_control(url, done=done) for url, done in controls]
        blocks.append(Table([("URL that must work", 0), ("Port", 25), ("Result", 25)], rows))
    blocks.append(Table([("Also given", 0), ("As", 50)], list(_given(posture))))
    hosts = list(dict.fromkeys(hosts))
    if rest := hosts[_MOST_NAMED:]:
        hosts[_MOST_NAMED:] = [Cell(f"{len(rest)} more", note="listed below")]
    return Section(_QUESTION, answer + _caveat(assessment), blocks, hosts)


def _caveat(assessment: Assessment) -> str:
    if any(one.invariant == "network" for one in assessment.all_findings):
        return " The network has findings, so more may be in reach."
    if any(one.invariant == "network" for one in assessment.all_gaps):
        return " The network has gaps, so more may be in reach."
    return ""


def _host(entry: Allowance) -> str:
    return "any host" if entry.host == "*" else entry.host


def _entries(allowlist: Allowlist) -> Iterator[Block]:
    yield f"The list was read outside the sandbox, by way of `{allowlist.source}`."
    rows = [
        [
            Cell(_host(one), "code", f"except {', '.join(one.excluded)}" if one.excluded else ""),
            Cell(one.ports_in_words),
            Cell(one.principal or "every caller"),
        ]
        for one in allowlist.entries
    ]
    if rows:
        yield Table([("Allowed host", 0), ("Ports", 25), ("For", 25)], rows)
    if ranges := [[Cell(one, "code")] for one in allowlist.private_ranges]:
        yield Table([("Private range in which an allowed host may lie", 0)], ranges)


def _control(url: Url, *, done: bool) -> list[Cell]:
    host = url.authority.rpartition(":")[0]
    result = Cell("passed", "clean") if done else Cell("not shown to pass", "broken")
    return [Cell(redact(f"{url.scheme}://{host}{url.path}"), "code"), Cell(str(url.port)), result]


def _given(posture: Posture) -> Iterator[list[Cell]]:
    sandbox = posture.policy.sandbox
    given = {
        f"its workspace{', read-only' * sandbox.workspace_read_only}": [sandbox.workspace],
        "a grant": sandbox.granted,
        "a place that outlives a task": sandbox.persistent,
        "a socket": sandbox.sockets,
        "a port of the host that leads in": posture.policy.network.published,
        "its secrets broker": [posture.policy.secrets.broker] if posture.policy.secrets else [],
    }
    for kind, paths in given.items():
        yield from ([Cell(redact(path), "code"), Cell(kind)] for path in paths)
