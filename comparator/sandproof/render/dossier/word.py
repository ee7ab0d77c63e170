"""On whose word it all rests, and the command that checks the evidence."""

import shlex
from collections.abc import Iterator

from sandproof.render import wording
from sandproof.render.dossier.parts import Block, Cell, Command, Section, Table
from sandproof_schema.documents.assessment import Basis
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.provenance import Provenance, Signature
from sandproof_schema.observations.unmeasured import Unmeasured

_USUAL_KEY = "sandproof.key.pub"
_DECLARED = ("declared", "not_applicable", "waived")
_BASES: dict[Basis, str] = {
    "measured": "The probe, inside the sandbox. A compromised sandbox could forge it.",
    "corroborated": "Also a log or a witness outside, which the sandbox cannot erase.",
    "declared": "The operator, in the config. Nobody has checked it.",
}
_UNREAD = "Nobody's: the file was refused, so no signature was verified."
_SIGNERS: dict[Signature, str] = {
    "unsigned": "The evidence is unsigned.",
    "signed": "The evidence is signed.",
    "verified": "The evidence is signed, and the signature was verified.",
    "unverified": "The evidence is signed, but the signature was not checked.",
    "failed": _UNREAD,
}
_WHOSE_KEY = (
    "Get the public key from its owner, not with this page. A signature shows who gathered the "
    "evidence, and not that the sandbox told the truth."
)
_NO_KEY = "That shows the file is the one cited here. With no signature, anyone could have made it."
_NO_FILE = (
    "No usable file holds what this page shows, so there is nothing to verify. "
    "A run writes one with `--output FILE --sign KEY`."
)
_PAGE = "This page is not signed itself. `sandproof check` judges the same file again."


def section(evidence: Evidence, provenance: Provenance) -> Section:
    assessment = evidence.assessment
    trusted = wording.notes(assessment).get(wording.TRUSTED, [])
    resting = [one for one in assessment.invariants if one.measured or one.status in _DECLARED]
    by_basis = wording.grouped(resting, lambda one: one.basis)
    bases = [
        [
            Cell(basis.capitalize()),
            Cell(whose),
            Cell(", ".join(one.invariant for one in by_basis.get(basis, ())) or "none"),
        ]
        for basis, whose in _BASES.items()
    ]
    blocks = [
        *_verifying(provenance),
        Table([("Basis", 25), ("Whose word", 0), ("Invariants", 25)], bases),
    ]
    unread = isinstance(evidence.facts.report, Unmeasured) and not provenance.file_digest
    answer = _UNREAD if unread and provenance.source else _SIGNERS[provenance.signature]
    if beyond := wording.beyond_the_file(provenance):
        answer += f" The file does not hold {beyond} used here."
    if trusted:
        blocks.append(Table([(wording.TRUSTED, 0)], [[Cell(text)] for text in trusted]))
        answer += f" Taken on trust: {wording.counted(len(trusted), 'point')}, listed below."
    keys = {"key id": provenance.key_id, "key id, as claimed": provenance.claimed_key_id}
    figures = [Cell(key, "code", note) for note, key in keys.items() if key]
    return Section("On whose word", answer, blocks, figures)


def _verifying(told: Provenance) -> Iterator[Block]:
    if not (told.source and told.file_digest):
        yield _NO_FILE
        return
    words = ["sandproof", "verify", _operand(told.source)]
    is_signed = told.signature != "unsigned"
    if is_signed:
        words += ["--key", _operand(told.key_file or _USUAL_KEY)]
    yield "To verify the evidence, run this. It exits 0 only for this very file:"
    yield Command(shlex.join([*words, "--sha256", told.file_digest]))
    yield f"{_WHOSE_KEY if is_signed else _NO_KEY} {_PAGE}"


def _operand(path: str) -> str:
    """A lone dash is stdin. Any other name that starts with one would be read as an option."""
    return f"./{path}" if path.startswith("-") and path != "-" else path
