"""An auditor's questions about one run, answered from its posture. Nothing here is escaped.

Each answer says when it is not known, so that an empty list never reads as "nothing".
"""

from sandproof.judge import posture_of
from sandproof.render.dossier import attempts, ceilings, reach, tested, word
from sandproof.render.dossier.parts import Section
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.provenance import Provenance


def sections(evidence: Evidence, provenance: Provenance) -> list[Section]:
    posture, assessment = posture_of(evidence), evidence.assessment
    return [
        tested.what(provenance, posture),
        tested.when(provenance, posture),
        reach.section(assessment, posture),
        ceilings.section(posture),
        attempts.section(posture),
        word.section(evidence, provenance),
    ]
