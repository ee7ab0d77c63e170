"""Results for a terminal, grouped so that they fit a screen."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence

from sandproof.catalogue import INVARIANTS, RULES
from sandproof.judging.results import some_of
from sandproof.render import wording
from sandproof.render.wording import grouped
from sandproof_schema.assessment import Assessment, Finding, Gap, WaiverUse
from sandproof_schema.difference import Compared, Difference, Lost, Move
from sandproof_schema.overview import Overview, Row
from sandproof_schema.provenance import Provenance

WIDTH = 100
_MOST_SUBJECTS = 3
_RED, _GREEN, _YELLOW = 31, 32, 33
_COLOURS = {
    "clean": _GREEN,
    "no worse": _GREEN,
    "violating": _RED,
    "worse": _RED,
    "broken": _YELLOW,
    "coverage lost": _YELLOW,
}


def assessment(assessment: Assessment, provenance: Provenance, *, colour: bool = False) -> str:
    tally = wording.tally(assessment)
    lines = [_headline(assessment.name, assessment.verdict, tally, colour), ""]
    for result in assessment.invariants:
        status = _painted(f"{wording.spoken(result.status):<16}", colour)
        end = f"{result.basis:<14}{wording.tally(assessment, result.invariant)}"
        lines.append(f"  {result.invariant:<13}{status}{end}".rstrip())
    lines += _section("Findings", _findings(assessment.findings))
    lines += _section("Gaps", _gaps(assessment.gaps))
    lines += _section("Waivers", _waivers(assessment.waivers))
    if notes := wording.notes(assessment):
        lines.append("")
        for title, texts in notes.items():
            lines += wrapped(f"{title}: {'; '.join(texts)}.", 0)
    return _page(lines, provenance.notices)


def difference(difference: Difference, *, colour: bool = False) -> str:
    outcome, tally = wording.OUTCOMES[difference.outcome], wording.difference_tally(difference)
    lines = [_headline(difference.after.name, outcome, tally, colour), ""]
    for title, side in wording.sides(difference).items():
        verdict = _painted(f"{side.verdict:<11}", colour)
        lines.append(f"  {title:<8}{verdict}{wording.side_label(side)}")
    new, *others = (
        _section(f"{group.title} ({group.meaning})", _compared(group.findings))
        for group in wording.groups(difference)
    )
    lines += new
    lost_title = f"{wording.LOST_TITLE} ({wording.LOST_MEANING})"
    lines += _section(lost_title, _lost(difference.unmeasured))
    lines += _section("Moved boundaries", _moves(difference.moved))
    for section in others:
        lines += section
    return _page(lines, wording.difference_notices(difference))


def overview(overview: Overview, *, colour: bool = False) -> str:
    title = wording.counted(len(overview.rows), "file")
    lines = [_headline(title, overview.verdict, wording.overview_tally(overview), colour)]
    latest = [["sandbox", *INVARIANTS], *map(_statuses, overview.latest)]
    history = [["sandbox", "release", "started", "verdict", ""], *map(_run, overview.rows)]
    lines += _section("Latest", _table(latest, colour))
    lines += _section("History", _table(history, colour))
    return _page(lines, wording.overview_notices(overview))


def wrapped(text: str, indent: int, hanging: int = 2) -> list[str]:
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + hanging),
        break_on_hyphens=False,
        break_long_words=False,
    )


def _painted(word: str, colour: bool) -> str:
    code = _COLOURS.get(word.strip().lower())
    return f"\x1b[1;{code}m{word}\x1b[0m" if colour and code else word


def _headline(name: str, verdict: str, tally: str, colour: bool) -> str:
    return f"{name}: {_painted(verdict.upper(), colour)}" + (f" ({tally})" if tally else "")


def _section(title: str, body: Iterable[str]) -> list[str]:
    lines = list(body)
    return ["", title, *lines] if lines else []


def _page(lines: list[str], notices: list[str]) -> str:
    noticed = _section("Notices", (line for notice in notices for line in wrapped(notice, 2)))
    return "\n".join(lines + noticed) + "\n"


def _some_details(items: Sequence[Finding | Gap]) -> Iterator[str]:
    alike = grouped(items, wording.observed)
    for what, group in list(alike.items())[:_MOST_SUBJECTS]:
        yield from wrapped(f"{_subjects(group)}{what}", 4)
    if rest := sum(map(len, list(alike.values())[_MOST_SUBJECTS:])):
        yield f"    and {rest} more; --format json lists them all"


def _subjects(items: Iterable[Finding | Gap]) -> str:
    subjects = list(dict.fromkeys(item.subject for item in items if item.subject))
    return f"{some_of(subjects, _MOST_SUBJECTS)}: " if subjects else ""


def _findings(findings: list[Finding]) -> Iterator[str]:
    for rule, alike in wording.by_rule(findings).items():
        entry = RULES[rule]
        yield f"  {rule} ({entry.severity}): {entry.title}"
        yield from _some_details(alike)
        yield from wrapped(f"fix: {entry.fix}", 4, 5)


def _gaps(gaps: list[Gap]) -> Iterator[str]:
    for step, same_step in grouped(gaps, lambda gap: gap.step).items():
        for reason, alike in grouped(same_step, lambda gap: gap.reason).items():
            invariants = ", ".join(dict.fromkeys(gap.invariant for gap in alike))
            checks = ", ".join(dict.fromkeys(gap.check for gap in alike))
            yield from wrapped(f"{invariants} [{checks}]: {_subjects(alike)}{reason}", 2, 4)
        yield from wrapped(f"next: {step}", 4, 6)


def _waivers(waivers: list[WaiverUse]) -> Iterator[str]:
    for waiver in waivers:
        yield from wrapped(f"{wording.waiver_target(waiver)}: {wording.waiver_state(waiver)}", 2, 4)
        yield from _some_details(wording.covered(waiver))
        yield from wrapped(f"reason: {waiver.reason}", 4, 8)


def _compared(findings: list[Compared]) -> Iterator[str]:
    for rule, alike in wording.by_rule(findings).items():
        subjects = ", ".join(item.subject + (" (waived)" if item.waived else "") for item in alike)
        yield from wrapped(f"{rule} ({alike[0].severity}): {subjects}", 2, 4)


def _lost(unmeasured: list[Lost]) -> Iterator[str]:
    for reason, alike in grouped(unmeasured, lambda lost: lost.reason).items():
        for name, same in grouped(alike, wording.lost_name).items():
            subjects = ", ".join(lost.subject for lost in same if lost.subject)
            yield from wrapped(f"{name}: {subjects}" if subjects else name, 2, 4)
        yield from wrapped(f"why: {reason}", 4, 5)


def _moves(moves: list[Move]) -> Iterator[str]:
    for move in moves:
        change = " -> ".join(wording.ends(move))
        yield from wrapped(f"{move.direction:<9}{move.invariant}: {move.what}: {change}", 2, 9)


def _statuses(row: Row) -> list[str]:
    if row.error:
        return [row.source, f"bad file: {row.error}"]
    statuses = (row.invariants.get(invariant, "-") for invariant in INVARIANTS)
    return [row.name, *("n/a" if status == "not_applicable" else status for status in statuses)]


def _run(row: Row) -> list[str]:
    end = row.error or wording.row_tally(row)
    return [row.name, row.release or "-", wording.moment(row.started) or "-", row.verdict, end]


def _table(rows: list[list[str]], colour: bool) -> Iterator[str]:
    """A row's last cell runs on, and so widens no column."""
    widths = [
        max(len(row[column]) for row in rows if column < len(row) - 1) + 2
        for column in range(len(rows[0]) - 1)
    ]
    for row in rows:
        name, *cells = (cell.ljust(width) for cell, width in zip(row[:-1], widths, strict=False))
        painted = "".join(_painted(cell, colour) for cell in [*cells, row[-1]])
        yield f"  {name}{painted}".rstrip()
