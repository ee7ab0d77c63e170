"""The assessment for a terminal, grouped so that it fits a screen."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator

from sandproof.catalogue import RULES
from sandproof.judging.results import some_of
from sandproof_schema.assessment import Assessment, Finding, Gap, InvariantResult

WIDTH = 100
_MOST_SUBJECTS = 3
_COLOURS = {"clean": 32, "violating": 31, "broken": 33}
_NOTE_TITLES = {
    "trusted": "Taken on trust",
    "inferred": "Inferred",
    "untried": "Not tried",
    "context": "Context",
}


def render(assessment: Assessment, *, colour: bool = False) -> str:
    def paint(status: str, text: str) -> str:
        return f"\x1b[1;{_COLOURS[status]}m{text}\x1b[0m" if colour and status in _COLOURS else text

    tally = _tally(assessment.findings, assessment.gaps)
    headline = f"{assessment.name}: {paint(assessment.verdict, assessment.verdict.upper())}"
    lines = [f"{headline} ({tally})" if tally else headline, ""]
    for result in assessment.invariants:
        status = paint(result.status, f"{result.status.replace('_', ' '):<16}")
        lines.append(f"  {result.invariant:<13}{status}{_row_end(assessment, result)}".rstrip())
    for title, body in (
        ("Findings", _findings(assessment.findings)),
        ("Gaps", _gaps(assessment.gaps)),
    ):
        if section := list(body):
            lines += ["", title, *section]
    if assessment.notes:
        lines += ["", *_notes(assessment)]
    return "\n".join(lines) + "\n"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def wrapped(text: str, indent: int, hanging: int = 2) -> list[str]:
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + hanging),
        break_on_hyphens=False,
        break_long_words=False,
    )


def _tally(findings: list[Finding], gaps: list[Gap]) -> str:
    counts = ((len(findings), "finding"), (len(gaps), "gap"))
    return ", ".join(counted(count, noun) for count, noun in counts if count)


def _row_end(assessment: Assessment, result: InvariantResult) -> str:
    findings = [item for item in assessment.findings if item.invariant == result.invariant]
    gaps = [item for item in assessment.gaps if item.invariant == result.invariant]
    return f"{result.basis:<14}{_tally(findings, gaps)}"


def _findings(findings: list[Finding]) -> Iterator[str]:
    by_rule: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for finding in findings:
        by_rule[finding.rule][finding.seen].append(finding.subject)
    for rule, subjects_by_seen in by_rule.items():
        entry = RULES[rule]
        yield f"  {rule} ({entry.severity}): {entry.title}"
        groups = list(subjects_by_seen.items())
        for seen, subjects in groups[:_MOST_SUBJECTS]:
            yield from wrapped(f"{some_of(subjects, _MOST_SUBJECTS)}: {seen}", 4)
        if rest := sum(len(subjects) for _, subjects in groups[_MOST_SUBJECTS:]):
            yield f"    and {rest} more; --format json lists them all"
        yield from wrapped(f"fix: {entry.fix}", 4, 5)


def _gaps(gaps: list[Gap]) -> Iterator[str]:
    by_step: dict[str, dict[str, list[Gap]]] = defaultdict(lambda: defaultdict(list))
    for gap in gaps:
        by_step[gap.step][gap.reason].append(gap)
    for step, by_reason in by_step.items():
        for reason, alike in by_reason.items():
            invariants = ", ".join(dict.fromkeys(gap.invariant for gap in alike))
            subjects = some_of(list(dict.fromkeys(gap.subject for gap in alike if gap.subject)), 3)
            yield from wrapped(f"{invariants}: {f'{subjects}: ' if subjects else ''}{reason}", 2, 4)
        yield from wrapped(f"next: {step}", 4, 6)


def _notes(assessment: Assessment) -> Iterator[str]:
    for kind, title in _NOTE_TITLES.items():
        texts = dict.fromkeys(
            f"the output gate ({note.text})" if note.invariant == "output" else note.text
            for note in assessment.notes
            if note.kind == kind
        )
        if texts:
            yield from wrapped(f"{title}: {'; '.join(texts)}.", 0)
