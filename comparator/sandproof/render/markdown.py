"""GitHub-flavoured Markdown that fits a pull request comment.

Outside text goes in code spans. Backslashes would not do: GitHub finds mentions, issue numbers
and emoji after it has removed them.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby, zip_longest

from sandproof.judge import INVARIANTS, RULES
from sandproof.render import dossier, wording
from sandproof.render.dossier.parts import Cell, Command, Section, Table
from sandproof_schema.documents.assessment import Assessment, Finding, Gap, WaiverUse, by_cause
from sandproof_schema.documents.difference import Compared, Difference, Lost, Move
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.overview import Overview, Row, Span
from sandproof_schema.documents.provenance import Provenance
from sandproof_schema.support.inert import inert_text

# GitHub caps a comment at 65,536 characters. The rest is room for a line of the caller's own.
MOST_BYTES = 65_000
_LIST_LENGTHS = (500, 200, 100, 50, 20, 10, 5, 2, 1, 0)
# A word, a small number, or a name that is already a code span; each with its punctuation.
_HARMLESS = re.compile(r"\(?([A-Za-z]+(['-][A-Za-z]+)*|[0-9]{1,6}|`[\w./=-]+`)\)?[,.;:]?")
_FEWEST_CAUSES = 10
_BAD = ("violating", "broken")


def assessment(assessment: Assessment, provenance: Provenance, evidence: Evidence) -> str:
    sections = dossier.sections(evidence, provenance)
    return _fitted(partial(_assessment, assessment, provenance, sections))


def difference(difference: Difference) -> str:
    return _fitted(partial(_difference, difference))


def overview(overview: Overview) -> str:
    return _fitted(partial(_overview, overview))


def _fitted(blocks: Callable[[int], Iterable[str]]) -> str:
    """All lists get the same limit, so that a long one cannot crowd out the others."""
    for most in _LIST_LENGTHS:
        page = inert_text("\n\n".join(blocks(most)) + "\n")
        if len(page.encode()) <= MOST_BYTES:
            break
    return page


def _assessment(
    assessment: Assessment, provenance: Provenance, sections: list[Section], most: int
) -> Iterator[str]:
    yield _headline(_code(assessment.name), assessment.verdict, wording.tally(assessment))
    if assessment.verdict == "broken":
        yield _prose(wording.inconclusive(assessment.gaps))
    if step := wording.next_step(assessment.findings, assessment.gaps):
        yield f"**Next:** {_advice(step)}"
    yield from _section("Notices", _bullets(map(_prose, provenance.notices), most))
    yield from _bullets(map(_answer, sections), most)
    rows = [
        [one.invariant, _status(one.status), one.basis, wording.tally(assessment, one.invariant)]
        for one in assessment.invariants
    ]
    yield from _table(["Invariant", "Status", "Basis", "Items"], rows, len(rows))
    for title, findings in wording.kinds(assessment.findings).items():
        yield from _section(title, _findings(findings, most))
    yield from _section("Gaps", _bullets(map(_gap, assessment.gaps), most))
    waivers = (_waiver(waiver, most) for waiver in assessment.waivers)
    yield from _section("Waivers", _bullets(waivers, most))
    for title, texts in wording.notes(assessment).items():
        yield from _section(title, _bullets(map(_prose, texts), most))
    yield "<details><summary>Provenance, limits and attempts</summary>"
    for section in sections:
        yield from _section(section.question, _blocks(section, most))
    yield "</details>"


def _answer(section: Section) -> str:
    figures = ", ".join(map(_cell, section.figures))
    told = filter(None, [figures and f"{figures}.", _prose(section.answer)])
    return f"**{section.question}:** {' '.join(told)}"


def _blocks(section: Section, most: int) -> Iterator[str]:
    for block in section.blocks:
        if isinstance(block, Table):
            rows = [list(map(_cell, row)) for row in block.rows]
            yield from _table([title for title, _ in block.columns], rows, most)
        else:
            yield _code(block.line) if isinstance(block, Command) else block


def _cell(cell: Cell) -> str:
    text = _code(cell.text) if cell.style == "code" else _prose(cell.text)
    return f"{text} ({_prose(cell.note)})" if cell.note else text


def _difference(difference: Difference, most: int) -> Iterator[str]:
    outcome, tally = wording.OUTCOMES[difference.outcome], wording.difference_tally(difference)
    yield _headline(_code(difference.after.name), outcome, tally)
    yield "\n".join(
        f"- {title.capitalize()}: {_status(side.verdict)}, {_code(wording.side_label(side))}"
        for title, side in wording.sides(difference).items()
    )
    notices = map(_prose, wording.difference_notices(difference))
    yield from _section("Notices", _bullets(notices, most))
    new, *others = (
        _section(f"{group.title} ({group.meaning})", _bullets(map(_compared, group.findings), most))
        for group in wording.groups(difference)
    )
    yield from new
    lost_title = f"{wording.LOST_TITLE} ({wording.LOST_MEANING})"
    yield from _section(lost_title, _bullets(map(_lost, difference.unmeasured), most))
    yield from _section("Moved boundaries", _bullets(map(_move, difference.moved), most))
    for section in others:
        yield from section


def _overview(overview: Overview, most: int) -> Iterator[str]:
    files = wording.counted(len(overview.rows), "file")
    yield _headline(files, overview.verdict, wording.overview_tally(overview))
    yield from map(_prose, wording.overview_doubt(overview))
    yield from _section("Notices", _bullets(map(_prose, wording.overview_notices(overview)), most))
    latest = [_statuses(row) for row in overview.latest]
    yield from _section("Latest", _table(["Sandbox", *INVARIANTS, "Items"], latest, most))
    head = ["Sandbox", "Release", "Started", "Verdict", "Items", "File"]
    rows, stories, cut = wording.brief_history(overview)
    yield from _section("History", _table(head, [_run(row) for row in rows], most))
    head = ["Sandbox", "Rule", "Subject", "First seen", "Since"]
    if stories:
        yield from _section("Findings over time", _table(head, [*map(_story, stories)], most))
    yield from cut


def _findings(findings: list[Finding], most: int) -> Iterator[str]:
    entries = by_cause(findings)
    for entry in entries[: max(most, _FEWEST_CAUSES)]:
        yield f"#### {_prose(entry.cause.title)} ({entry.severity})"
        yield f"{wording.fix_label(entry.cause)}: {_advice(entry.cause.change)}"
        for rule, alike in wording.by_rule(entry.findings).items():
            title = "" if rule == entry.cause.id else f"**{RULES[rule].title}** "
            yield f"{title}(`{rule}`, {alike[0].severity})"
            yield from _bullets(map(_detail, alike), most)
    yield from _cut(len(entries) - max(most, _FEWEST_CAUSES))


def _detail(item: Finding | Gap) -> str:
    what = _prose(wording.observed(item))
    return f"{_code(item.subject)}: {what}" if item.subject else what


def _gap(gap: Gap) -> str:
    step = _advice(wording.gap_step(gap))
    return f"{gap.invariant}, {_code(gap.check)}: {_detail(gap)}. Step: {step}"


def _waiver(waiver: WaiverUse, most: int) -> str:
    target, state = _code(wording.waiver_target(waiver)), wording.waiver_state(waiver)
    covered = "\n".join(_bullets(map(_detail, wording.covered(waiver)), most))
    lines = [f"{target}: **{state}**. Reason: {_prose(waiver.reason)}", *covered.splitlines()]
    return "\n  ".join(lines)


def _compared(finding: Compared) -> str:
    waived = ", **waived**" if finding.waived else ""
    return f"{_code(finding.rule)} ({finding.severity}{waived}): {_detail(finding)}"


def _lost(lost: Lost) -> str:
    subject = f" {_code(lost.subject)}" if lost.subject else ""
    return f"{lost.invariant}, {_code(wording.lost_name(lost))}{subject}: {_prose(lost.reason)}"


def _move(move: Move) -> str:
    change = " → ".join(map(_code, wording.ends(move)))
    return f"**{move.direction}**, {move.invariant}: {_prose(move.what)}: {change}"


def _statuses(row: Row) -> list[str]:
    statuses = (_status(row.invariants.get(invariant, "")) for invariant in INVARIANTS)
    return [_code(row.source if row.error else row.name), *statuses, _items(row)]


def _story(spans: list[Span]) -> list[str]:
    span = spans[0]
    named = (span.name, span.rule, wording.subjects(spans), wording.release(span.first_seen))
    return [*map(_code, named), _prose(wording.state(span))]


def _run(row: Row) -> list[str]:
    when = [_code(row.release or ""), wording.moment(row.started)]
    return [_code(row.name), *when, _status(row.verdict), _items(row), _code(row.source)]


def _items(row: Row) -> str:
    return f"**bad file**: {_prose(row.error)}" if row.error else wording.row_tally(row)


def _headline(name: str, verdict: str, tally: str) -> str:
    return f"## sandproof: {name}: {verdict.upper()}" + (f" ({_prose(tally)})" if tally else "")


def _status(status: str) -> str:
    return f"**{status}**" if status in _BAD else wording.spoken(status)


def _section(title: str, body: Iterable[str]) -> list[str]:
    blocks = list(body)
    return [f"### {title}", *blocks] if blocks else []


def _bullets(items: Iterable[str], most: int) -> list[str]:
    listed = list(items)
    shown = [*listed[:most], *_cut(len(listed) - most)]
    return ["\n".join(f"- {item}" for item in shown)] if shown else []


def _table(head: list[str], rows: Sequence[list[str]], most: int) -> list[str]:
    # A pipe ends a cell even inside a code span.
    lines = (
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
        for row in [head, ["---"] * len(head), *rows[:most]]
    )
    return ["\n".join(lines), *_cut(len(rows) - most)]


def _cut(rest: int) -> list[str]:
    return [f"*{rest} more cut to fit a comment; `--format json` lists all.*"] if rest > 0 else []


def _code(text: str) -> str:
    """A code span that no backtick in the text can end."""
    if not text:
        return ""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if text[0] in "` " or text[-1] in "` " else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def _advice(text: str) -> str:
    """Ours marks commands with backticks. It may quote a path, so the rest is prose."""
    pieces = re.split(r"`([^`]+)`([,.;:)]*)", text)
    spans = (_code(code) + end for code, end in zip(pieces[1::3], pieces[2::3], strict=True))
    both = zip_longest(map(_prose, pieces[::3]), spans, fillvalue="")
    return " ".join(filter(None, chain.from_iterable(both)))


def _prose(text: str) -> str:
    """Leaves plain words readable, and puts each run of other ones in a code span."""
    if re.match(r"\s*[0-9]+[.)]", text):  # it would start a list
        return _code(text)
    runs = groupby(text.split(), lambda word: bool(_HARMLESS.fullmatch(word)))
    return " ".join(" ".join(run) if harmless else _code(" ".join(run)) for harmless, run in runs)
