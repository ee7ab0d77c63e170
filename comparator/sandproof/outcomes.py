"""What the Python API returns."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from sandproof.files import write_atomically
from sandproof.render import DIFF_FORMATS, renderer
from sandproof_schema.assessment import Assessment, Finding, Gap, Verdict
from sandproof_schema.evidence import Evidence
from sandproof_schema.provenance import Provenance
from sandproof_schema.report import Report
from sandproof_schema.text import plain

if TYPE_CHECKING:
    from sandproof_schema.difference import Difference

EXIT_CODES = {"clean": 0, "violating": 1, "broken": 3}
_DIFF_EXIT_CODES = {"no_worse": 0, "worse": 1, "coverage_lost": 3}


@dataclass(frozen=True, repr=False)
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
        merged = self.evidence.labels | {plain(key): plain(text) for key, text in labels.items()}
        return self.of(self.evidence.model_copy(update={"labels": merged}), self.provenance)

    def render(self, format: str = "text") -> str:
        return str(renderer(format).assessment(self.assessment, self.provenance))

    def save(
        self, path: str | os.PathLike[str], *, sign: str | os.PathLike[str] | None = None
    ) -> None:
        """Write the evidence atomically. `sign` names a private key from `sandproof keygen`."""
        content = self.evidence.model_dump_json().encode()
        if sign is not None:
            from sandproof import signing

            content = signing.signed(self.evidence, signing.private_key(Path(sign)))
        write_atomically(Path(path), content + b"\n")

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
