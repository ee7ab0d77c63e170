"""What the Python API returns."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sandproof.evidence import store
from sandproof.evidence.subject import subject_of
from sandproof.render import DIFF_FORMATS, DOSSIER_FORMATS, PREFLIGHT_FORMATS, renderer
from sandproof_schema.documents.assessment import Assessment, Finding, Gap, Verdict
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.provenance import Provenance
from sandproof_schema.documents.report import Report
from sandproof_schema.support.redaction import redact

if TYPE_CHECKING:
    from sandproof_schema.documents.difference import Difference
    from sandproof_schema.documents.drift import Drift, DriftStatus, NotChecked

EXIT_CODES = {"clean": 0, "violating": 1, "broken": 3}
_PREFLIGHT_EXIT_CODES = {"unchanged": 0, "drifted": 1, "broken": 3}
_DIFF_EXIT_CODES = {"no_worse": 0, "worse": 1, "coverage_lost": 3}


@dataclass(repr=False)
class Result:
    """A judged run. It is true only when clean, and it prints as the text report."""

    evidence: Evidence
    provenance: Provenance

    @classmethod
    def of(cls, evidence: Evidence, origin: Provenance | None = None) -> "Result":
        told = {
            name: getattr(evidence, name)
            for name in ("started", "finished", "labels", "comparator_version", "probe_digest")
        }
        if isinstance(report := evidence.facts.report, Report):
            told.update(
                nonce=report.plan.nonce, probe_abi=report.abi, probe_versions=report.versions
            )
        told["subject"] = subject_of(evidence)
        return cls(evidence, (origin or Provenance()).model_copy(update=told))

    @property
    def assessment(self) -> Assessment:
        return self.evidence.assessment

    @property
    def verdict(self) -> Verdict:
        return self.assessment.verdict

    @property
    def findings(self) -> list[Finding]:
        return self.assessment.findings

    @property
    def gaps(self) -> list[Gap]:
        return self.assessment.gaps

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def labelled(self, labels: Mapping[str, str]) -> "Result":
        merged = self.evidence.labels | {redact(key): redact(text) for key, text in labels.items()}
        origin = self.provenance
        origin = origin if merged == self.evidence.labels else origin.adding("labels")
        return self.of(self.evidence.model_copy(update={"labels": merged}), origin)

    def render(self, format: str = "text") -> str:
        more = [self.evidence] if format in DOSSIER_FORMATS else []
        return str(renderer(format).assessment(self.assessment, self.provenance, *more))

    def save(
        self, path: str | os.PathLike[str], *, sign: str | os.PathLike[str] | None = None
    ) -> None:
        """Write the evidence atomically. `sign` names a private key from `sandproof keygen`.

        The result then cites this file, unless it is an unsigned copy of a signed one.
        """
        self.cite(store.write(self.evidence, Path(path), None if sign is None else Path(sign)))

    def cite(self, written: Provenance) -> None:
        cited = self.provenance
        is_copy = cited.signature != "unsigned" and cited.source != written.source
        if written.signature == "signed" or not is_copy:
            origin = written.model_copy(update={"notices": cited.notices})
            self.provenance = self.of(self.evidence, origin).provenance

    def __bool__(self) -> bool:
        return self.verdict == "clean"

    def __repr__(self) -> str:
        return self.render()


@dataclass(frozen=True, repr=False)
class Comparison:
    """Two runs compared. It is true only when nothing got worse and no coverage was lost."""

    difference: "Difference"

    @property
    def exit_code(self) -> int:
        return _DIFF_EXIT_CODES[self.difference.outcome]

    def render(self, format: str = "text") -> str:
        return str(renderer(format, DIFF_FORMATS).difference(self.difference))

    def __bool__(self) -> bool:
        return self.exit_code == 0

    def __repr__(self) -> str:
        return self.render()


@dataclass(frozen=True, repr=False)
class Preflight:
    """A live sandbox held against its baseline. It is true only when unchanged."""

    drift: "Drift"

    @property
    def status(self) -> "DriftStatus":
        return self.drift.status

    @property
    def findings(self) -> list[Finding]:
        return self.drift.findings

    @property
    def gaps(self) -> list[Gap]:
        return self.drift.gaps

    @property
    def not_checked(self) -> "list[NotChecked]":
        return self.drift.not_checked

    @property
    def exit_code(self) -> int:
        return _PREFLIGHT_EXIT_CODES[self.status]

    def render(self, format: str = "text") -> str:
        return str(renderer(format, PREFLIGHT_FORMATS).drift(self.drift))

    def __bool__(self) -> bool:
        return self.status == "unchanged"

    def __repr__(self) -> str:
        return self.render()
