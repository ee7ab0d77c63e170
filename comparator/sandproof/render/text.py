"""Results for a terminal. Without `verbose`, a run or a preflight is cut down to one screen."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from sandproof.judge import INVARIANTS, REPORT, RULES, in_order
from sandproof.render import screen, wording
from sandproof.render.lines import wrapped as wrapped_at
from sandproof.render.screen import Screen
from sandproof.render.wording import grouped
from sandproof_schema.documents.assessment import (
    Assessment,
    Finding,
    Gap,
    Note,
    WaiverUse,
    by_cause,
)
from sandproof_schema.documents.difference import Compared, Difference, Lost, Move
from sandproof_schema.documents.drift import DRIFT, Drift
from sandproof_schema.documents.overview import Overview, Row, Span
from sandproof_schema.documents.provenance import Provenance
from sandproof_schema.support.inert import inert_text

WIDTH = 100
_KEEP_EVIDENCE = "Keep the evidence with `--output FILE`, as a baseline for `sandproof preflight`."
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
    width: int = screen.WIDTH,
    when_passed: str | None = None,
) -> str:
    """`when_passed` is the next step for a clean result, where the caller knows its files."""
    notices = [*provenance.notices, *wording.signed(provenance)]
    told = [one.model_copy(update={"text": _told(one)}) for one in assessment.notes]
    notes = wording.notes(assessment.model_copy(update={"notes": told}) if verbose else assessment)
    untried = [] if verbose else notes.pop(wording.UNTRIED, [])
    has_report = all(gap.check != REPORT for gap in assessment.gaps)
    shown = Screen(
        name=assessment.name,
        verdict=assessment.verdict,
        tally=wording.tally(assessment),
        findings=assessment.findings,
        gaps=assessment.gaps,
        waivers=assessment.waivers,
        table=[*_invariants(assessment, WIDTH if verbose else width)] * (verbose or has_report),
        notes=notes,
        has_untried=bool(untried),
        notices=notices,
        has_proxy=assessment.has_proxy,
        when_passed=when_passed or _KEEP_EVIDENCE,
    )
    return _shown(shown, colour, verbose, width)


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


def drift(
    drift: Drift, *, colour: bool = False, verbose: bool = False, width: int = screen.WIDTH
) -> str:
    started = wording.moment(drift.baseline.started)
    unchecked = [f"{one.invariant}: {one.what}" for one in drift.not_checked]
    notes = {
        # A looser one is a finding too.
        "Moved since the baseline": [
            f"{one.direction}: {_move(one)}" for one in drift.moved if one.direction != "looser"
        ],
        wording.TRUSTED: drift.trusted,
        "Not checked": unchecked if verbose else [],
    }
    shown = Screen(
        name=drift.name,
        verdict=drift.status,
        tally=wording.drift_tally(drift),
        findings=drift.findings,
        gaps=drift.gaps,
        waivers=drift.waivers,
        table=[f"  baseline of {started}"] if started else [],
        notes=notes,
        has_untried=bool(unchecked),
        notices=[*drift.baseline.notices, *wording.signed(drift.baseline)],
        has_proxy=drift.has_proxy,
        when_passed="Start the task.",
    )
    return _shown(shown, colour, verbose, width)


def overview(overview: Overview, *, colour: bool = False) -> str:
    title = wording.counted(len(overview.rows), "file")
    lines = [_headline(title, overview.verdict, wording.overview_tally(overview), colour)]
    lines += [line for text in wording.overview_doubt(overview) for line in wrapped(text, 0)]
    latest = [["sandbox", *INVARIANTS], *map(_statuses, overview.latest)]
    rows, stories, cut = wording.brief_history(overview)
    history = [["sandbox", "release", "started", "verdict", ""], *map(_run, rows)]
    lines += _section("Latest", _table(latest, colour))
    lines += _section("History", _table(history, colour))
    lines += _section("Findings over time", (line for one in stories for line in _story(one)))
    return _page(lines, [*wording.overview_notices(overview), *cut])


def wrapped(text: str, indent: int, hanging: int = 2) -> list[str]:
    return wrapped_at(text, indent, hanging, WIDTH)


def _painted(word: str, colour: bool) -> str:
    code = _COLOURS.get(word.strip().lower())
    return f"\x1b[1;{code}m{word}\x1b[0m" if colour and code else word


def _headline(name: str, verdict: str, tally: str, colour: bool) -> str:
    return _coloured(wording.headline(name, verdict, tally), verdict, colour)


def _coloured(page: str, verdict: str, colour: bool) -> str:
    """Its verdict, and each invariant's status."""
    page = page.replace(verdict.upper(), _painted(verdict.upper(), colour), 1)
    rows = rf"(?m)^(  (?:{'|'.join(INVARIANTS)})  +)(\w+)"
    return re.sub(rows, lambda row: row[1] + _painted(row[2], colour), page)


def _section(title: str, body: Iterable[str]) -> list[str]:
    lines = list(body)
    return ["", title, *lines] if lines else []


def _page(lines: list[str], notices: list[str]) -> str:
    noticed = _section("Notices", (line for notice in notices for line in wrapped(notice, 2)))
    return inert_text("\n".join(lines + noticed) + "\n")


def _shown(shown: Screen, colour: bool, verbose: bool, width: int) -> str:
    return _coloured(_whole(shown) if verbose else screen.page(shown, width), shown.verdict, colour)


def _whole(shown: Screen) -> str:
    lines = [wording.headline(shown.name, shown.verdict, shown.tally)]
    if shown.verdict == "broken":
        lines += wrapped(wording.inconclusive(shown.gaps), 0)
    lines += ["", *shown.table] if shown.table else []
    numbers = count(1)
    for title, findings in wording.kinds(shown.findings).items():
        lines += _section(title, _findings(findings, numbers))
    own, waiting = in_order(shown.gaps, shown.findings)
    lines += _section("Gaps", _gaps([*own, *waiting]))
    lines += _section("Waivers", _waivers(shown.waivers))
    for title, texts in {**shown.notes, "Notices": shown.notices}.items():
        lines += _section(title, (line for text in texts for line in wrapped(text, 2)))
    step = wording.next_step(shown.findings, shown.gaps) or shown.when_passed
    return _page([*lines, "", *wrapped(f"Next: {step}", 0, 6)], [])


def _invariants(assessment: Assessment, width: int) -> Iterator[str]:
    for result in assessment.invariants:
        row = f"  {result.invariant:<13}{wording.spoken(result.status):<16}{result.basis:<14}"
        first, *rest = wrapped_at(wording.tally(assessment, result.invariant), len(row), 0, width)
        yield from ((row + first.strip()).rstrip(), *rest)


def _told(item: Finding | Gap | Note) -> str:
    """Its text, with the rest of a list that the judge cut."""
    text = item.text if isinstance(item, Note) else wording.observed(item)
    if isinstance(item, Finding) or not item.left_out:
        return text
    return f"{text} (the rest: {', '.join(item.left_out)})"


def _details(items: Sequence[Finding | Gap], indent: int) -> Iterator[str]:
    for what, alike in grouped(items, _told).items():
        yield from wrapped(f"{_subjects(alike)}{what}", indent)


def _subjects(items: Iterable[Finding | Gap]) -> str:
    subjects = list(dict.fromkeys(item.subject for item in items if item.subject))
    return f"{', '.join(subjects)}: " if subjects else ""


def _findings(findings: Sequence[Finding], numbers: Iterator[int]) -> Iterator[str]:
    for entry, number in zip(by_cause(findings), numbers, strict=False):
        yield from wrapped(f"{number}. {entry.cause.title} ({entry.severity})", 2, 3)
        yield from wrapped(f"{wording.fix_label(entry.cause)}: {entry.cause.change}", 5, 5)
        for rule, alike in wording.by_rule(entry.findings).items():
            title = "" if rule == DRIFT else f": {RULES[rule].title}"
            yield f"     {rule} ({alike[0].severity}){title}"
            yield from _details(alike, 7)
            for fix in wording.own_fixes(entry.cause, alike):
                yield from wrapped(f"by itself: {fix}", 7)


def _gaps(gaps: list[Gap]) -> Iterator[str]:
    for step, same_step in grouped(gaps, wording.gap_step).items():
        for reason, alike in grouped(same_step, _told).items():
            invariants = ", ".join(dict.fromkeys(gap.invariant for gap in alike))
            checks = ", ".join(dict.fromkeys(gap.check for gap in alike))
            yield from wrapped(f"{invariants} [{checks}]: {_subjects(alike)}{reason}", 2, 4)
        yield from wrapped(f"step: {step}", 4, 6)


def _waivers(waivers: Sequence[WaiverUse]) -> Iterator[str]:
    for waiver in waivers:
        yield from wrapped(f"{wording.waiver_target(waiver)}: {wording.waiver_state(waiver)}", 2, 4)
        yield from _details(wording.covered(waiver), 4)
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
        first, *rest = wrapped(_move(move), 11, 0)
        yield from (f"  {move.direction:<9}{first.strip()}", *rest)


def _move(move: Move) -> str:
    return f"{move.invariant}: {move.what}: {' -> '.join(wording.ends(move))}"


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
