"""The assessment: the verdict and all that led to it."""

from typing import Literal

from sandproof_schema.base import Model, Text

Invariant = Literal[
    "network", "credentials", "filesystem", "bounds", "attribution", "detection", "output"
]
Verdict = Literal["clean", "violating", "broken"]
Severity = Literal["low", "medium", "high", "critical"]
Basis = Literal["measured", "corroborated", "declared"]
Status = Literal["clean", "violating", "broken", "not_applicable", "declared", "undeclared"]


class Finding(Model):
    rule: Text
    invariant: Invariant
    severity: Severity
    subject: Text
    seen: Text
    fix: Text
    basis: Basis
    check: Text


class Gap(Model):
    invariant: Invariant
    check: Text
    subject: Text
    reason: Text
    step: Text


class Note(Model):
    invariant: Invariant
    kind: Literal["trusted", "inferred", "untried", "context"]
    text: Text


class InvariantResult(Model):
    invariant: Invariant
    status: Status
    basis: Basis
    # The checks that ran to their end with no gap.
    measured: list[Text]


class Assessment(Model):
    format: Literal["sandproof.assessment"] = "sandproof.assessment"
    version: Literal[1] = 1
    name: Text
    verdict: Verdict
    invariants: list[InvariantResult]
    findings: list[Finding]
    gaps: list[Gap]
    notes: list[Note]
