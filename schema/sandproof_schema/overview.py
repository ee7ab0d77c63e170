"""The verdicts of many files, side by side."""

from typing import Literal

from pydantic import AwareDatetime

from sandproof_schema.assessment import Invariant, Status, Verdict
from sandproof_schema.base import Model, Text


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
    # Why the file holds no usable report.
    error: Text | None
    notices: list[Text]


class Overview(Model):
    format: Literal["sandproof.overview"] = "sandproof.overview"
    version: Literal[1] = 1
    verdict: Verdict
    # By name, then oldest first.
    rows: list[Row]

    @property
    def latest(self) -> list[Row]:
        """Each sandbox's newest row, and every bad file's."""
        return list({(row.name, row.error and row.source): row for row in self.rows}.values())
