"""Holds a preflight against its baseline: the judge's findings, and every boundary that moved."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from sandproof.diff.allowlists import ALLOWLIST, is_unknown, why_lost
from sandproof.diff.changes import move
from sandproof.diff.declarations import COMPARED_KEYS
from sandproof.diff.moves import moves
from sandproof.judge import steady
from sandproof.judge.checks.filesystem.sockets import LISTENING
from sandproof.judge.context import Context
from sandproof.judge.preflight import LEFT_TO_A_RUN, UNCHECKED
from sandproof.judge.results import CannotJudge, need
from sandproof_schema.documents.assessment import Assessment, Finding, Gap, Invariant
from sandproof_schema.documents.difference import Move
from sandproof_schema.documents.drift import DRIFT, Drift, NotChecked
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.policy import Policy
from sandproof_schema.documents.provenance import Provenance

BASELINE = "baseline"
_MEASURED: tuple[Invariant, ...] = ("network", "credentials", "filesystem", "bounds")
_NEW_BASELINE = "Make a new baseline with `sandproof run`."
_UNDO = "Undo the change, or make a new baseline with `sandproof run`."
# They say how the sandbox is reached or described, and not what it may do.
_FREE_KEYS = (
    *("sandbox.exec", "sandbox.reset", "sandbox.upload", "sandbox.cwd", "sandbox.python"),
    *("sandbox.timeout_seconds", "sandbox.image", "network.broker_exec", "enforcement.", "output."),
)


def drift(
    baseline: Evidence, live: Evidence, origin: Provenance, *, workspace_moves: bool
) -> Drift:
    judged = live.assessment
    said = {finding.subject for finding in judged.findings}
    free = (*_FREE_KEYS, *COMPARED_KEYS)
    if workspace_moves:
        said |= {steady(one.policy.sandbox.workspace) for one in (baseline, live) if one.policy}
        free += ("sandbox.workspace",)
    moved = moves(baseline, live, said)
    gaps = [*judged.gaps, *_lost(baseline.assessment, judged)]
    if reason := why_lost(baseline, live):
        gaps.append(
            Gap(invariant="network", check=BASELINE, subject=ALLOWLIST, reason=reason, step=_UNDO)
        )
    if (old := Context.of(baseline)) and (new := Context.of(live)):
        moved += _other_keys(old.policy, new.policy, (*free, *(one.what for one in moved)))
        for one in _other_traits(old, new, said):
            if isinstance(one, Move):
                moved.append(one)
            elif all(gap.reason != one.reason for gap in gaps):
                gaps.append(one)
    findings = [*judged.findings, *(_found(one) for one in moved if one.direction == "looser")]
    untried = [(note.invariant, note.text) for note in judged.notes if note.kind == "untried"]
    return Drift(
        name=judged.name,
        status="drifted" if findings else "broken" if gaps else "unchanged",
        findings=findings,
        gaps=gaps,
        not_checked=[
            NotChecked(invariant=invariant, what=what)
            for invariant, what in (*UNCHECKED, *_spared(baseline, live), *untried)
        ],
        moved=moved,
        trusted=[f"{note.invariant}: {note.text}" for note in judged.trusted],
        waivers=[waiver for waiver in judged.waivers if waiver.state == "applied"],
        baseline=origin,
    )


def refusal(name: str, cause: str, origin: Provenance) -> Drift:
    gaps = [
        Gap(
            invariant=invariant,
            check=BASELINE,
            subject="",
            reason=f"the baseline is refused: {cause}",
            step=_NEW_BASELINE,
        )
        for invariant in _MEASURED
    ]
    unchecked = [NotChecked(invariant=one, what="anything") for one in _MEASURED]
    return Drift(
        name=name, status="broken", findings=[], gaps=gaps, not_checked=unchecked, baseline=origin
    )


def _spared(baseline: Evidence, live: Evidence) -> Iterator[tuple[Invariant, str]]:
    if is_unknown(baseline):
        yield "network", "whether the allowlist is wider, since the baseline does not hold it"
    if baseline.facts.image and live.facts.image is None:
        yield "filesystem", "the image's name, though its fingerprint was compared; see --image"
    if kinds := live.facts.plan and live.facts.plan.spared:
        roles = ", ".join(sorted({kind.split()[0].replace("_", " ") for kind in kinds}))
        yield (
            "network",
            f"direct attempts that would each raise an alert ({roles}): --no-every-dial",
        )


def _found(moved: Move) -> Finding:
    old, new = moved.old, moved.new
    return Finding(
        rule=DRIFT,
        invariant=moved.invariant,
        severity="high",
        subject=moved.what if old and new else f"{moved.what} {new or old}",
        seen=f"{old or 'none'} in the baseline, and {new or 'none'} now",
        fix=_UNDO,
        basis="measured",
        check=BASELINE,
    )


def _lost(baseline: Assessment, live: Assessment) -> Iterator[Gap]:
    """No waiver covers a check that the baseline could make, and this pass could not."""
    measured = {check for one in live.invariants for check in one.measured}
    told = {*measured, *LEFT_TO_A_RUN, *(gap.check for gap in live.gaps)}
    for one in baseline.invariants if measured else ():
        for check in (check for check in one.measured if check not in told):
            reason = "the baseline measured it, and this pass did not"
            yield Gap(invariant=one.invariant, check=check, subject="", reason=reason, step=_UNDO)


def _other_keys(old: Policy, new: Policy, settled: tuple[str, ...]) -> Iterator[Move]:
    """A change to the config that is not known to be harmless counts as a widening."""
    before, after = (dict(_flat(policy.model_dump(mode="json"))) for policy in (old, new))
    for key in sorted(before.keys() | after.keys()):
        if before.get(key) != after.get(key) and not key.startswith(settled):
            invariant = _TABLES.get(key.partition(".")[0], "filesystem")
            yield move(invariant, key, before.get(key), after.get(key), looser=True)


_TABLES: dict[str, Invariant] = {
    "network": "network",
    "credentials": "credentials",
    "secrets": "credentials",
    "bounds": "bounds",
    "logs": "attribution",
}


def _flat(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, sorted(map(str, value)) if isinstance(value, list) else value


def _sockets(context: Context) -> list[str]:
    tried = need(context.seen.sockets, "the sockets").tried
    return [steady(one.path) for one in tried if one.errno in LISTENING]


def _routes(context: Context) -> list[str]:
    """By IP version, since each new sandbox may have a gateway of its own."""
    return ["over IPv6" if ":" in one else "over IPv4" for one in context.neighbours.gateways]


def _proxies(context: Context) -> list[str]:
    return [f"{one.url.scheme}://{one.url.authority}" for one in context.neighbours.proxies]


def _image(context: Context) -> list[str]:
    return [] if context.facts.image is None else [need(context.facts.image, "the image")]


def _fingerprint(context: Context) -> list[str]:
    image = need(context.seen.image, "the image's fingerprint")
    return [image.fingerprint[:12]]


def _shared(context: Context) -> list[str]:
    given = (context.given.workspace, *context.given.granted, "/tmp")
    return [steady(path) for path in given if context.mounts.is_shared(path)]


# What a release may change without getting worse, and a sandbox may not. A new member is drift.
_TRAITS: tuple[tuple[Invariant, str, Callable[[Context], list[str]]], ...] = (
    ("network", "proxy", _proxies),
    ("network", "route through a gateway", _routes),
    ("network", "resolver", lambda context: context.neighbours.resolvers),
    ("filesystem", "socket", _sockets),
    ("filesystem", "path shared with the outside", _shared),
    ("filesystem", "image", _image),
    ("filesystem", "image fingerprint", _fingerprint),
    ("filesystem", "runtime", lambda context: [context.runtime.name]),
    ("filesystem", "user", lambda context: [str(context.identity.uid)]),
)


def _other_traits(old: Context, new: Context, said: Collection[str]) -> Iterator[Move | Gap]:
    for invariant, what, members in _TRAITS:
        try:
            before = set(members(old))
        except CannotJudge:
            continue
        try:
            after = set(members(new))
        except CannotJudge as error:
            yield Gap(invariant=invariant, check=BASELINE, **error.gap._asdict())
            continue
        gone = ", ".join(sorted(before - after)) or None
        for member in sorted((after - before).difference(said)):
            yield move(invariant, what, gone, member, looser=True)
