"""The result of a preflight. It holds no facts, so nothing can take it for evidence."""

from typing import Literal

from sandproof_schema.documents.assessment import Finding, Gap, Invariant, WaiverUse
from sandproof_schema.documents.difference import Move
from sandproof_schema.documents.provenance import Provenance
from sandproof_schema.support.model import Model, Text

DriftStatus = Literal["unchanged", "drifted", "broken"]
# The `rule` of a finding that breaks no rule, and only departs from the baseline.
DRIFT = "drift"


class NotChecked(Model):
    invariant: Invariant
    what: Text


class Drift(Model):
    format: Literal["sandproof.preflight"] = "sandproof.preflight"
    version: Literal[1] = 1
    name: Text
    status: DriftStatus
    findings: list[Finding]
    gaps: list[Gap]
    not_checked: list[NotChecked]
    # Each looser one is among the findings too.
    moved: list[Move] = []
    waivers: list[WaiverUse] = []
    # What the config declares, and nobody measured.
    trusted: list[Text] = []
    has_proxy: bool = False
    baseline: Provenance
