"""The verdicts of many files, side by side."""

from typing import Literal

from pydantic import AwareDatetime

from sandproof_schema.documents.assessment import Invariant, Severity, Status, Verdict
from sandproof_schema.documents.provenance import Signature
from sandproof_schema.support.model import Digest, Model, Text


class Row(Model):
    source: Text
    name: Text
    # The label of that name.
    release: Text | None
    started: AwareDatetime | None
    verdict: Verdict
    invariants: dict[Invariant, Status]
    findings: int
    gaps: int
    waived: int
    trusted: int = 0
    # Why the file holds no usable report.
    error: Text | None
    notices: list[Text]
    # Whether it counts towards the verdict. Under --latest, a replaced run does not.
    gates: bool = True
    # Whether its verdict was only read from the file, and not judged again. Such a row never gates.
    recorded: bool = False
    signature: Signature = "unsigned"
    key_id: Digest | None = None


class Run(Model):
    """A point in a sandbox's history."""

    source: Text
    release: Text | None
    started: AwareDatetime


class Span(Model):
    """One stay of a finding. If it comes back after it went, that is another."""

    name: Text
    rule: Text
    severity: Severity
    subject: Text
    state: Literal["open", "waived", "unmeasured", "excused", "fixed"]
    first_seen: Run
    last_seen: Run
    # The run that showed it to be fixed or excused.
    ended: Run | None = None


class Overview(Model):
    format: Literal["sandproof.overview"] = "sandproof.overview"
    version: Literal[1] = 1
    verdict: Verdict
    # By name, then oldest first.
    rows: list[Row]
    gate: Literal["all", "latest"] = "all"
    # Only under --latest. By name, then in the order that they came.
    history: list[Span] = []

    @property
    def latest(self) -> list[Row]:
        """Each sandbox's newest row, and every bad file's."""
        if self.gate == "latest":
            return [row for row in self.rows if row.gates]
        return list({(row.name, row.error and row.source): row for row in self.rows}.values())
