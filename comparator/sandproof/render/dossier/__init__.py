"""An auditor's questions about one run, answered from its evidence. Nothing here is escaped.

Each answer says when it is not known, so that an empty list never reads as "nothing".
"""

from sandproof.judge import REPORT
from sandproof.judge.context import Context
from sandproof.render.dossier import attempts, ceilings, reach, tested, word
from sandproof.render.dossier.parts import Section
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.provenance import Provenance


def sections(evidence: Evidence, provenance: Provenance) -> list[Section]:
    context, assessment = _context(evidence), evidence.assessment
    return [
        tested.what(provenance, context),
        tested.when(provenance, context),
        reach.section(assessment, context),
        ceilings.section(assessment, context),
        attempts.section(context),
        word.section(evidence, provenance),
    ]


def _context(evidence: Evidence) -> Context | None:
    """The first pass as the judge saw it, unless the judge threw the report out."""
    is_spoiled = any(gap.check == REPORT for gap in evidence.assessment.gaps)
    return None if is_spoiled else Context.of(evidence)
