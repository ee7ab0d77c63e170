"""Brings a stored document up to today's format, as JSON, before it is validated.

A step changes only what has the shape that it expects. Whatever is damaged passes through as it
is, and validation then says what is wrong with it. No step changes its input.
"""

from sandproof.evidence.migration import format_1, format_2
from sandproof.evidence.migration.editing import Fields, Step, at
from sandproof_schema.documents.plan import VERSION

# For each kind of document: where it holds others, and the step that leaves each old format.
_KINDS: dict[str, tuple[tuple[str, ...], dict[int, Step]]] = {
    "sandproof.plan": ((), {2: format_2.plan}),
    "sandproof.report": (("plan",), {1: format_1.report, 2: format_2.report}),
    "sandproof.evidence": (
        ("facts.plan", "facts.report", "facts.second_pass", "facts.broker_report"),
        {2: format_2.evidence},
    ),
}


def migrated(document: Fields) -> Fields:
    kind, version = document.get("format"), document.get("version")
    is_old = type(version) is int and 1 <= version < VERSION
    if not (is_old and isinstance(kind, str) and kind in _KINDS):
        return document
    inner, steps = _KINDS[kind]
    for place in inner:
        document = at(document, place, migrated)
    for old in range(document["version"], VERSION):
        document = steps[old](document) if old in steps else document
    return {**document, "version": VERSION}
