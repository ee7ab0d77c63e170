"""The assessment: the verdict and all that led to it."""

from collections.abc import Iterable
from datetime import date
from typing import Annotated, Literal, NamedTuple, get_args

from pydantic import Field

from sandproof_schema.support.model import AnyNumber, Model, Text

Invariant = Literal[
    "network", "credentials", "filesystem", "bounds", "attribution", "detection", "output"
]
Verdict = Literal["clean", "violating", "broken"]
WORST_FIRST: tuple[Verdict, ...] = ("violating", "broken", "clean")
# While one of these is found, no other fix can be relied on.
SAID_FIRST = ("agent_sandbox_off", "agent_sandbox_optional")
Severity = Literal["low", "medium", "high", "critical"]
Basis = Literal["measured", "corroborated", "declared"]
Status = Literal[
    "clean", "violating", "broken", "waived", "not_applicable", "declared", "undeclared"
]
# The items that a text counts as "and 2 more".
LeftOut = Annotated[tuple[Text, ...], Field(strict=False, fail_fast=True)]


class Cause(Model):
    """All findings that one change would clear have the same cause."""

    id: Text
    # Tells two of one kind apart, such as two mounts.
    subject: Text = ""
    title: Text
    # In the runtime's own terms, where those are known.
    change: Text
    # Its change is the next step, whatever else is as severe: it clears other causes too.
    comes_first: bool = False
    # The runtime has no setting for it, so the change is to something outside.
    beyond_runtime: bool = False


class Finding(Model):
    rule: Text
    invariant: Invariant
    severity: Severity
    subject: Text
    seen: Text
    fix: Text
    basis: Basis
    check: Text
    # Such as the host's root, where only some of it can be read. A waiver of that covers this too.
    part_of: Text | None = None
    # None only as older evidence stored it. Judging that again gives one.
    cause: Cause | None = None

    @property
    def is_beyond_runtime(self) -> bool:
        return self.cause is not None and self.cause.beyond_runtime


class Entry(NamedTuple):
    cause: Cause
    # Worst first.
    findings: list[Finding]

    @property
    def severity(self) -> Severity:
        return self.findings[0].severity


def by_cause(findings: Iterable[Finding]) -> list[Entry]:
    """What a setting can fix, then the rest. Worst first, and among equals what `comes_first`."""
    entries: dict[Cause, list[Finding]] = {}
    for one in sorted(findings, key=_rank):
        cause = one.cause or Cause(id=one.rule, title=one.rule, change=one.fix)
        entries.setdefault(cause, []).append(one)
    return [Entry(*pair) for pair in entries.items()]


def first_cause(findings: Iterable[Finding]) -> Cause | None:
    """The one whose change is the next step."""
    causes = [entry.cause for entry in by_cause(findings)]
    return max(causes, key=lambda one: one.id in SAID_FIRST or one.comes_first, default=None)


def _rank(finding: Finding) -> tuple[bool, bool, int, bool]:
    leads = finding.cause is not None and finding.cause.comes_first
    severity = get_args(Severity).index(finding.severity)
    return finding.rule not in SAID_FIRST, finding.is_beyond_runtime, -severity, not leads


class Gap(Model):
    invariant: Invariant
    check: Text
    subject: Text
    reason: Text
    step: Text
    left_out: LeftOut = ()
    # As for a cause.
    beyond_runtime: bool = False


class Note(Model):
    invariant: Invariant
    kind: Literal["proven", "trusted", "inferred", "untried", "context"]
    text: Text
    left_out: LeftOut = ()


class InvariantResult(Model):
    invariant: Invariant
    status: Status
    basis: Basis
    # The checks that ran to their end with no gap.
    measured: AnyNumber[Text]
    # Where the config says that it is enforced.
    enforced_by: Text | None = None


class WaiverUse(Model):
    """A waiver from the config, and what it took out of the findings and the gaps."""

    rule: Text | None
    gap: Text | None
    subject: Text
    reason: Text
    expires: date
    state: Literal["applied", "expired", "unused"]
    findings: AnyNumber[Finding]
    gaps: AnyNumber[Gap]


class Assessment(Model):
    format: Literal["sandproof.assessment"] = "sandproof.assessment"
    version: Literal[1] = 1
    name: Text
    verdict: Verdict
    # The verdict that stored evidence holds, where judging it again gave another.
    recorded_verdict: Verdict | None = None
    invariants: AnyNumber[InvariantResult]
    findings: AnyNumber[Finding]
    gaps: AnyNumber[Gap]
    notes: AnyNumber[Note]
    waivers: AnyNumber[WaiverUse] = []
    # Given paths that cover a home folder or the root. The verdict takes them on trust.
    wide_grants: AnyNumber[Text] = []
    # Whether the config or the sandbox's own settings name an egress proxy.
    has_proxy: bool = False

    @property
    def trusted(self) -> list[Note]:
        return [note for note in self.notes if note.kind == "trusted"]

    @property
    def waived_findings(self) -> list[Finding]:
        return [finding for waiver in self.waivers for finding in waiver.findings]

    @property
    def waived_gaps(self) -> list[Gap]:
        return [gap for waiver in self.waivers for gap in waiver.gaps]

    @property
    def all_findings(self) -> list[Finding]:
        """A waiver changes the verdict, and not what the sandbox can do."""
        return [*self.findings, *self.waived_findings]

    @property
    def all_gaps(self) -> list[Gap]:
        return [*self.gaps, *self.waived_gaps]
