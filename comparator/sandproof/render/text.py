"""Results for a terminal, grouped so that they fit a screen."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from sandproof.judge import INVARIANTS, REPORT, RULES
from sandproof.render import wording
from sandproof.render.wording import grouped
from sandproof_schema.documents.assessment import (
    Assessment,
    Finding,
    Gap,
    Note,
    Severity,
    WaiverUse,
)
from sandproof_schema.documents.difference import Compared, Difference, Lost, Move
from sandproof_schema.documents.drift import DRIFT, Drift
from sandproof_schema.documents.overview import Overview, Row, Span
from sandproof_schema.documents.provenance import Provenance
from sandproof_schema.support.inert import inert_text

WIDTH = 100
_FIRST_RULES, _FIRST_GAPS, _FIRST_GAPS_BESIDE_FINDINGS = 5, 10, 2
_MOST_SUBJECTS = 3
_SEE_ALL = " (--verbose lists all)"
_RED, _GREEN, _YELLOW = 31, 32, 33
_COLOURS = {
    "clean": _GREEN,
    "no worse": _GREEN,
    "unchanged": _GREEN,
    "violating": _RED,
    "drifted": _RED,
    "worse": _RED,
    "broken": _YELLOW,
    "waived": _YELLOW,
    "coverage lost": _YELLOW,
}


def assessment(
    assessment: Assessment,
    provenance: Provenance,
    *,
    colour: bool = False,
    verbose: bool = False,
    briefly: bool = False,
) -> str:
    tally = wording.tally(assessment)
    lines = [_headline(assessment.name, assessment.verdict, tally, colour), ""]
    notices = [*provenance.notices, *wording.signed(provenance)]
    if briefly and not verbose:
        return _page([*lines, *_first_screen(assessment)], notices)
    for result in assessment.invariants:
        status = _painted(f"{wording.spoken(result.status):<16}", colour)
        end = f"{result.basis:<14}{wording.tally(assessment, result.invariant)}"
        lines.append(f"  {result.invariant:<13}{status}{end}".rstrip())
    lines += _section("Findings", _findings(assessment.findings, verbose))
    lines += _section("Gaps", _gaps(assessment.gaps, verbose))
    lines += _section("Waivers", _waivers(assessment.waivers, verbose))
    told = [one.model_copy(update={"text": _told(one, verbose)}) for one in assessment.notes]
    if notes := wording.notes(assessment.model_copy(update={"notes": told})):
        lines.append("")
        for title, texts in notes.items():
            lines += wrapped(f"{title}: {'; '.join(texts)}.", 0)
    return _page(lines, notices)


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


def drift(drift: Drift, *, colour: bool = False, verbose: bool = False) -> str:
    lines = [_headline(drift.name, drift.status, wording.drift_tally(drift), colour)]
    if drift.baseline.started:
        lines += ["", f"  baseline of {wording.moment(drift.baseline.started)}"]
    by_a_rule = [finding for finding in drift.findings if finding.rule != DRIFT]
    lines += _section("Findings", _findings(by_a_rule, verbose))
    lines += _section("Moved since the baseline", _moves(drift.moved))
    lines += _section("Gaps", _gaps(drift.gaps, verbose))
    lines += _section("Waivers", _waivers(drift.waivers, verbose))
    lines += _section(wording.TRUSTED, (line for one in drift.trusted for line in wrapped(one, 2)))
    unchecked = (f"{one.invariant}: {one.what}" for one in drift.not_checked)
    lines += _section("Not checked", (line for text in unchecked for line in wrapped(text, 2)))
    return _page(lines, [*drift.baseline.notices, *wording.signed(drift.baseline)])


def overview(overview: Overview, *, colour: bool = False) -> str:
    title = wording.counted(len(overview.rows), "file")
    lines = [_headline(title, overview.verdict, wording.overview_tally(overview), colour)]
    latest = [["sandbox", *INVARIANTS], *map(_statuses, overview.latest)]
    rows, stories, cut = wording.brief_history(overview)
    history = [["sandbox", "release", "started", "verdict", ""], *map(_run, rows)]
    lines += _section("Latest", _table(latest, colour))
    lines += _section("History", _table(history, colour))
    lines += _section("Findings over time", (line for one in stories for line in _story(one)))
    return _page(lines, [*wording.overview_notices(overview), *cut])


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
    return inert_text("\n".join(lines + noticed) + "\n")


def _first_screen(assessment: Assessment) -> Iterator[str]:
    """The worst findings, what was not measured, and the one next step."""
    findings = sorted(assessment.findings, key=lambda one: -get_args(Severity).index(one.severity))
    groups = list(wording.by_rule(findings).values())
    for first, *others in groups[:_FIRST_RULES]:
        more = f" and {len(others)} more" if others else ""
        yield _cut(f"  {first.severity:<9}{RULES[first.rule].title} ({first.rule})")
        yield _cut(f"  {'':<9}{first.subject}", more)
    if rest := [alike[0].rule for alike in groups[_FIRST_RULES:]]:
        yield _cut(f"  {'also':<9}{', '.join(rest)}")
    if not groups and any(one.measured for one in assessment.invariants):
        yield "  Nothing was found, but not all was measured."
    gaps = grouped(assessment.gaps, lambda gap: gap.reason)
    shown = list(gaps)[: _FIRST_GAPS_BESIDE_FINDINGS if groups else _FIRST_GAPS]
    yield from ("", "Not measured") if gaps else ()
    for reason in shown:
        line = f"{gaps[reason][0].invariant}: {reason}"
        # Why there is no report at all is the whole result.
        yield from wrapped(reason, 2) if gaps[reason][0].check == REPORT else [_cut(f"  {line}")]
    if len(gaps) > len(shown):
        yield f"  and {len(gaps) - len(shown)} more"
    yield ""
    # A config comes before every step that names one of its keys.
    steps = [gap.step for gap in assessment.gaps if gap.check in (REPORT, "markers")]
    steps = [*(one.fix for one in findings), *steps, "Remove the cause and run again."]
    yield from wrapped(f"Next: {steps[0]}", 0, 6)
    yield "--verbose shows everything, with each fix."


def _cut(line: str, ending: str = "") -> str:
    room = WIDTH - len(ending)
    return (line if len(line) <= room else line[: room - 3] + "...") + ending


def _told(item: Finding | Gap | Note, verbose: bool) -> str:
    """Its text, with the rest of a list that the judge cut, or how to see that rest."""
    text = item.text if isinstance(item, Note) else wording.observed(item)
    if isinstance(item, Finding) or not item.left_out:
        return text
    return text + (f" (the rest: {', '.join(item.left_out)})" if verbose else _SEE_ALL)


def _some_details(items: Sequence[Finding | Gap], verbose: bool) -> Iterator[str]:
    alike = grouped(items, lambda item: _told(item, verbose))
    most = len(alike) if verbose else _MOST_SUBJECTS
    for what, group in list(alike.items())[:most]:
        yield from wrapped(f"{_subjects(group, verbose)}{what}", 4)
    if rest := sum(map(len, list(alike.values())[most:])):
        yield f"    and {rest} more{_SEE_ALL}"


def _subjects(items: Iterable[Finding | Gap], verbose: bool) -> str:
    subjects = list(dict.fromkeys(item.subject for item in items if item.subject))
    if not verbose and (rest := subjects[_MOST_SUBJECTS:]):
        return f"{', '.join(subjects[:_MOST_SUBJECTS])} and {len(rest)} more{_SEE_ALL}: "
    return f"{', '.join(subjects)}: " if subjects else ""


def _findings(findings: list[Finding], verbose: bool) -> Iterator[str]:
    for rule, alike in wording.by_rule(findings).items():
        entry = RULES[rule]
        yield f"  {rule} ({alike[0].severity}): {entry.title}"
        yield from _some_details(alike, verbose)
        for fix in dict.fromkeys(finding.fix for finding in alike):
            yield from wrapped(f"fix: {fix}", 4, 5)


def _gaps(gaps: list[Gap], verbose: bool) -> Iterator[str]:
    for step, same_step in grouped(gaps, lambda gap: gap.step).items():
        for reason, alike in grouped(same_step, lambda gap: _told(gap, verbose)).items():
            invariants = ", ".join(dict.fromkeys(gap.invariant for gap in alike))
            checks = ", ".join(dict.fromkeys(gap.check for gap in alike))
            yield from wrapped(
                f"{invariants} [{checks}]: {_subjects(alike, verbose)}{reason}", 2, 4
            )
        yield from wrapped(f"next: {step}", 4, 6)


def _waivers(waivers: list[WaiverUse], verbose: bool) -> Iterator[str]:
    for waiver in waivers:
        yield from wrapped(f"{wording.waiver_target(waiver)}: {wording.waiver_state(waiver)}", 2, 4)
        yield from _some_details(wording.covered(waiver), verbose)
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


def _story(spans: list[Span]) -> list[str]:
    span = spans[0]
    story = f"first seen in {wording.release(span.first_seen)}; {wording.state(span)}"
    return wrapped(f"{span.name}: {span.rule} ({wording.subjects(spans)}): {story}", 2)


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
