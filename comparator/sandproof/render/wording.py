"""The phrases and groupings that the formats share. Nothing here is escaped."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timezone
from typing import NamedTuple, TypeVar

from sandproof.judge import by_step, in_order
from sandproof.render.lines import some
from sandproof_schema.documents.assessment import (
    WORST_FIRST,
    Assessment,
    Cause,
    Finding,
    Gap,
    Invariant,
    Note,
    WaiverUse,
    first_cause,
)
from sandproof_schema.documents.difference import Compared, Difference, Lost, Move, Side
from sandproof_schema.documents.drift import Drift
from sandproof_schema.documents.overview import Overview, Row, Run, Span
from sandproof_schema.documents.provenance import Provenance

T = TypeVar("T")
F = TypeVar("F", bound=Finding)

OUTCOMES = {"no_worse": "no worse", "worse": "worse", "coverage_lost": "coverage lost"}
TRUSTED, UNTRIED = "Taken on trust", "Not tried"
INCONCLUSIVE = "The check was inconclusive"
BEYOND = "What the runtime has no setting for"
LOST_TITLE = "Lost coverage"
LOST_MEANING = "no longer measured, so not known to be fixed"
_NOTE_TITLES = {
    "proven": "Measured by trial",
    "trusted": TRUSTED,
    "inferred": "Inferred",
    "untried": UNTRIED,
    "context": "Context",
}
_STATES = {
    "open": "still there in {}",
    "waived": "still there in {}, waived",
    "unmeasured": "not measured since {}, so not known to be fixed",
    "excused": "permitted by the policy from {}, not fixed",
    "fixed": "fixed in {}",
}
_BRIEF_RUNS, _BRIEF_ENDED = 5, 10
_SIGNATURES = {
    "unsigned": "unsigned",
    "signed": "signed",
    "unverified": "signed, but not verified",
    "verified": "signed and verified",
    "failed": "not verified: the file was refused",
}


class Group(NamedTuple):
    title: str
    meaning: str
    findings: list[Compared]


def grouped(items: Iterable[T], key: Callable[[T], str]) -> dict[str, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def by_rule(findings: Iterable[F]) -> dict[str, list[F]]:
    return grouped(findings, lambda finding: finding.rule)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def joined(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def spoken(key: str) -> str:
    return key.replace("_", " ")


def moment(time: datetime | None) -> str:
    return f"{time.astimezone(timezone.utc):%Y-%m-%d %H:%M:%S} UTC" if time else ""


def headline(name: str, verdict: str, tally: str) -> str:
    return f"{name}: {verdict.upper()}" + (f" ({tally})" if tally else "")


def inconclusive(gaps: Sequence[Gap]) -> str:
    """Why a result is broken: the gap that most others wait for."""
    own, _ = in_order(gaps, [])
    return f"{INCONCLUSIVE}, because {unmeasured(by_step(own)[0])}." if own else f"{INCONCLUSIVE}."


def unmeasured(alike: Sequence[Gap]) -> str:
    """The first reason among gaps that one step closes."""
    same = [gap for gap in alike if gap.reason == alike[0].reason]
    subjects = some((gap.subject for gap in same if gap.subject), 50)
    text = alike[0].reason + (f" ({subjects})" if subjects else "")
    rest = len(alike) - len(same)
    return f"{text}; {counted(rest, 'more gap')} with the same fix" if rest else text


def next_step(findings: Sequence[Finding], gaps: Sequence[Gap]) -> str | None:
    if cause := first_cause(findings):
        return cause.change
    own, _ = in_order(gaps, findings)
    return gap_step(own[0]) if own else None


def kinds(findings: Sequence[F]) -> dict[str, list[F]]:
    """By title: what a setting can fix, and what none can."""
    ordered = sorted(findings, key=lambda one: one.is_beyond_runtime)
    return grouped(ordered, lambda one: BEYOND if one.is_beyond_runtime else "Findings")


def fix_label(cause: Cause) -> str:
    return "From outside" if cause.beyond_runtime else "Fix"


def gap_step(gap: Gap) -> str:
    return "The runtime has no setting for this. " * gap.beyond_runtime + gap.step


def own_fixes(cause: Cause, findings: Iterable[Finding]) -> list[str]:
    """What would clear these findings alone, where the cause's change does not say it already."""
    return [fix for fix in dict.fromkeys(one.fix for one in findings) if fix not in cause.change]


def tally(assessment: Assessment, invariant: Invariant | None = None) -> str:
    def count(items: Sequence[Finding | Gap | Note]) -> int:
        return sum(invariant in (None, item.invariant) for item in items)

    text = _tally(
        count(assessment.findings),
        count(assessment.gaps),
        count(assessment.waived_findings) + count(assessment.waived_gaps),
        count(assessment.trusted),
    )
    if assessment.wide_grants and invariant is None:
        paths = some(assessment.wide_grants, 120) or counted(len(assessment.wide_grants), "path")
        wide = f"all of {paths} taken on trust"
        return f"{text}; {wide}" if text else wide
    return text


def row_tally(row: Row) -> str:
    return _tally(row.findings, row.gaps, row.waived, row.trusted)


def drift_tally(drift: Drift) -> str:
    waived = sum(len(covered(waiver)) for waiver in drift.waivers)
    return _tally(len(drift.findings), len(drift.gaps), waived, len(drift.trusted))


def _tally(findings: int, gaps: int, waived: int, trusted: int) -> str:
    parts = (
        (findings, counted(findings, "finding")),
        (gaps, counted(gaps, "gap")),
        (waived, f"{waived} waived"),
        (trusted, f"{trusted} taken on trust"),
    )
    return ", ".join(text for count, text in parts if count)


def waived_checks(assessment: Assessment, invariant: Invariant) -> list[str]:
    """Those that a waiver stands in for."""
    return sorted({gap.check for gap in assessment.waived_gaps if gap.invariant == invariant})


def observed(item: Finding | Gap) -> str:
    return item.seen if isinstance(item, Finding) else item.reason


def detail(item: Finding | Gap) -> str:
    return f"{item.subject}: {observed(item)}" if item.subject else observed(item)


def notes(assessment: Assessment) -> dict[str, list[str]]:
    """The texts under each title that has any."""
    by_kind = grouped(assessment.notes, lambda note: note.kind)
    return {
        title: list(
            dict.fromkeys(
                f"the output gate ({note.text})" if note.invariant == "output" else note.text
                for note in by_kind[kind]
            )
        )
        for kind, title in _NOTE_TITLES.items()
        if kind in by_kind
    }


def waiver_target(waiver: WaiverUse) -> str:
    target = waiver.rule or f"gap {waiver.gap}"
    return f"{target} for {waiver.subject}" if waiver.subject else target


def waiver_state(waiver: WaiverUse) -> str:
    return {
        "applied": f"waived until {waiver.expires}",
        "expired": f"expired on {waiver.expires} and no longer applies",
        "unused": f"unused, since it matches nothing (expires {waiver.expires})",
    }[waiver.state]


def waiver_summary(waiver: WaiverUse) -> str:
    return f"{waiver_target(waiver)}: {waiver_state(waiver)}. Reason: {waiver.reason}"


def covered(waiver: WaiverUse) -> list[Finding | Gap]:
    return [*waiver.findings, *waiver.gaps]


def signature(told: Provenance | Row) -> str:
    return _SIGNATURES[told.signature] + (f" with the key {told.key_id}" if told.key_id else "")


def beyond_the_file(provenance: Provenance) -> str:
    return " and ".join(f"the {one}" for one in provenance.beyond_the_file)


def signed(provenance: Provenance) -> list[str]:
    """A line for a short format, if a key is known to have signed."""
    if not provenance.key_id:
        return []
    beyond = beyond_the_file(provenance)
    exception = f", which does not cover {beyond} used here" if beyond else ""
    return [f"{provenance.source} is {signature(provenance)}{exception}"]


def origin(provenance: Provenance) -> list[tuple[str, str]]:
    """What the provenance tells, as titles and values."""
    versions = ", ".join(f"{name} {number}" for name, number in provenance.probe_versions.items())
    facts = (
        ("File", provenance.source),
        ("File SHA-256", provenance.file_digest),
        ("Not in that file", beyond_the_file(provenance)),
        ("Started", moment(provenance.started)),
        ("Finished", moment(provenance.finished)),
        *((f"Label {name}", value) for name, value in provenance.labels.items()),
        ("Run nonce", provenance.nonce),
        ("sandproof version", provenance.comparator_version),
        ("Probe SHA-256", provenance.probe_digest),
        ("Probe ABI", provenance.probe_abi),
        ("Probe components", versions),
        ("Signature", _SIGNATURES[provenance.signature]),
        ("Key id", provenance.key_id),
        ("Key id, as claimed", provenance.claimed_key_id),
    )
    return [(title, value) for title, value in facts if value]


def groups(difference: Difference) -> list[Group]:
    """New findings come first."""
    return [
        Group("New", "not in the earlier run", difference.new),
        Group(
            "Newly measured", "the earlier run could not have shown it", difference.newly_measured
        ),
        Group("Retired", "no longer tried, so not known to be fixed", difference.retired),
        Group("Fixed", "measured again, and gone", difference.fixed),
        Group("Excused", "still there, but the new policy permits it", difference.excused),
        Group("Unchanged", "in both runs", difference.unchanged),
    ]


def difference_tally(difference: Difference) -> str:
    counts = [(len(group.findings), group.title.lower()) for group in groups(difference)]
    standing = difference.new + difference.newly_measured + difference.unchanged
    counts += [
        (len(difference.unmeasured), "no longer measured"),
        *((count, way) for way, count in Counter(m.direction for m in difference.moved).items()),
        (sum(finding.waived for finding in standing), "waived"),
    ]
    return ", ".join(f"{count} {word}" for count, word in counts if count)


def sides(difference: Difference) -> dict[str, Side]:
    return {"before": difference.before, "after": difference.after}


def side_label(side: Side) -> str:
    told = side.provenance
    parts = (side.name, told.labels.get("release"), moment(told.started), told.source)
    return ", ".join(filter(None, parts))


def difference_notices(difference: Difference) -> list[str]:
    return [
        f"{title}: {notice}"
        for title, side in sides(difference).items()
        for notice in (*side.provenance.notices, *signed(side.provenance))
    ]


def lost_name(lost: Lost) -> str:
    return f"check {lost.rule}" if lost.kind == "check" else lost.rule


def ends(move: Move) -> tuple[str, str]:
    return ("absent" if move.old is None else move.old, "absent" if move.new is None else move.new)


def overview_tally(overview: Overview) -> str:
    """Earlier runs are counted too, with whether the verdict covers them."""
    latest = overview.latest
    sources = {row.source for row in latest}
    earlier = [row for row in overview.rows if row.source not in sources]
    if not earlier:
        return _verdicts(latest)
    title = "earlier, not gating" if overview.gate == "latest" else "earlier"
    return f"latest: {_verdicts(latest)}; {title}: {_verdicts(earlier)}"


def overview_doubt(overview: Overview) -> list[str]:
    """A line on why it is broken, if it is."""
    if overview.verdict != "broken":
        return []
    rows = [row for row in overview.rows if row.gates and row.verdict == "broken"]
    names = some((row.source or row.name for row in rows), 200)
    why = f"not all was measured in {names}. `sandproof check FILE` says what is missing"
    return [f"{INCONCLUSIVE}, because {why if names else 'not every run was made and stored'}."]


def _verdicts(rows: list[Row]) -> str:
    usable = Counter(row.verdict for row in rows if not row.error)
    parts = [f"{usable[verdict]} {verdict}" for verdict in WORST_FIRST if usable[verdict]]
    if bad := len(rows) - usable.total():
        parts.append(counted(bad, "bad file"))
    if waived := sum(row.waived for row in rows):
        parts.append(counted(waived, "waived item"))
    if trusted := sum(row.trusted for row in rows):
        parts.append(f"{trusted} taken on trust")
    return ", ".join(parts)


def overview_notices(overview: Overview) -> list[str]:
    gating = (row for row in overview.rows if row.gates)
    keys = Counter(signature(row) for row in overview.rows if row.key_id)
    recorded = sum(row.recorded for row in overview.rows)
    return [
        *(
            [f"shown as recorded, and not judged again: {counted(recorded, 'earlier run')}"]
            if recorded
            else []
        ),
        *(f"{row.source}: {notice}" for row in gating for notice in row.notices),
        *(f"{count} of {len(overview.rows)} files: {how}" for how, count in keys.items()),
    ]


def release(run: Row | Run) -> str:
    return run.release or moment(run.started)


def timelines(overview: Overview) -> dict[str, list[Row]]:
    """Each sandbox's rows. A file that tells no time belongs to none."""
    return grouped((row for row in overview.rows if row.started), lambda row: row.name)


def stories(history: Iterable[Span]) -> list[list[Span]]:
    """Findings of one rule that came and went together: standing ones, then the last to end."""
    alike = grouped(history, lambda one: one.model_dump_json(exclude={"subject"})).values()
    ended = [spans for spans in alike if spans[0].ended]
    ended.sort(key=lambda spans: spans[0].last_seen.started, reverse=True)
    return [*(spans for spans in alike if not spans[0].ended), *ended]


def subjects(spans: list[Span]) -> str:
    return spans[0].subject + (f" and {len(spans) - 1} more" if spans[1:] else "")


def state(span: Span) -> str:
    return _STATES[span.state].format(release(span.ended or span.last_seen))


def brief_history(overview: Overview) -> tuple[list[Row], list[list[Span]], list[str]]:
    """The rows and stories for a short format, and a line about any that are left out."""
    if overview.gate == "all":
        return overview.rows, [], []
    by_name = grouped(overview.rows, lambda row: row.name).values()
    rows = [row for alike in by_name for row in alike[-_BRIEF_RUNS:]]
    told = stories(overview.history)
    told = told[: sum(not spans[0].ended for spans in told) + _BRIEF_ENDED]
    cuts = (
        (len(overview.rows) - len(rows), "older run"),
        (len(overview.history) - sum(map(len, told)), "ended finding"),
    )
    cut = " and ".join(counted(count, noun) for count, noun in cuts if count)
    return rows, told, [f"Not shown: {cut}. The HTML and JSON formats list all."] if cut else []
