"""The phrases and groupings that the formats share. Nothing here is escaped."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timezone
from typing import NamedTuple, TypeVar

from sandproof_schema.assessment import Assessment, Finding, Gap, Invariant, Verdict, WaiverUse
from sandproof_schema.difference import Compared, Difference, Lost, Move, Side
from sandproof_schema.overview import Overview, Row
from sandproof_schema.provenance import Provenance

T = TypeVar("T")
F = TypeVar("F", bound=Finding)

OUTCOMES = {"no_worse": "no worse", "worse": "worse", "coverage_lost": "coverage lost"}
LOST_TITLE = "Lost coverage"
LOST_MEANING = "no longer measured, so not known to be fixed"
_WORST_FIRST: tuple[Verdict, ...] = ("violating", "broken", "clean")
_NOTE_TITLES = {
    "proven": "Measured by trial",
    "trusted": "Taken on trust",
    "inferred": "Inferred",
    "untried": "Not tried",
    "context": "Context",
}
_SIGNATURES = {
    "unsigned": "unsigned",
    "unverified": "signed, but not verified",
    "verified": "signed and verified",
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


def spoken(key: str) -> str:
    return key.replace("_", " ")


def moment(time: datetime | None) -> str:
    return f"{time.astimezone(timezone.utc):%Y-%m-%d %H:%M:%S} UTC" if time else ""


def tally(assessment: Assessment, invariant: Invariant | None = None) -> str:
    def count(items: Sequence[Finding | Gap]) -> int:
        return sum(invariant in (None, item.invariant) for item in items)

    waived = count(assessment.waived_findings) + count(assessment.waived_gaps)
    return _tally(count(assessment.findings), count(assessment.gaps), waived)


def row_tally(row: Row) -> str:
    return _tally(row.findings, row.gaps, row.waived)


def _tally(findings: int, gaps: int, waived: int) -> str:
    parts = (
        (findings, counted(findings, "finding")),
        (gaps, counted(gaps, "gap")),
        (waived, f"{waived} waived"),
    )
    return ", ".join(text for count, text in parts if count)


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


def origin(provenance: Provenance) -> list[tuple[str, str]]:
    """What the provenance tells, as titles and values."""
    versions = ", ".join(f"{name} {number}" for name, number in provenance.probe_versions.items())
    facts = (
        ("File", provenance.source),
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
    )
    return [(title, value) for title, value in facts if value]


def groups(difference: Difference) -> list[Group]:
    """New findings come first."""
    return [
        Group("New", "not in the earlier run", difference.new),
        Group("Fixed", "measured again, and gone", difference.fixed),
        Group("Excused", "still there, but the new policy permits it", difference.excused),
        Group("Unchanged", "in both runs", difference.unchanged),
    ]


def difference_tally(difference: Difference) -> str:
    counts = [(len(group.findings), group.title.lower()) for group in groups(difference)]
    counts += [
        (len(difference.unmeasured), "no longer measured"),
        (len(difference.moved), "moved"),
        (sum(finding.waived for finding in difference.new + difference.unchanged), "waived"),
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
        for notice in side.provenance.notices
    ]


def lost_name(lost: Lost) -> str:
    return f"check {lost.rule}" if lost.kind == "check" else lost.rule


def ends(move: Move) -> tuple[str, str]:
    return ("absent" if move.old is None else move.old, "absent" if move.new is None else move.new)


def overview_tally(overview: Overview) -> str:
    """The verdict covers every file, so earlier runs are counted too."""
    latest = overview.latest
    sources = {row.source for row in latest}
    earlier = [row for row in overview.rows if row.source not in sources]
    if not earlier:
        return _verdicts(latest)
    return f"latest: {_verdicts(latest)}; earlier: {_verdicts(earlier)}"


def _verdicts(rows: list[Row]) -> str:
    usable = Counter(row.verdict for row in rows if not row.error)
    parts = [f"{usable[verdict]} {verdict}" for verdict in _WORST_FIRST if usable[verdict]]
    if bad := len(rows) - usable.total():
        parts.append(counted(bad, "bad file"))
    if waived := sum(row.waived for row in rows):
        parts.append(counted(waived, "waived item"))
    return ", ".join(parts)


def overview_notices(overview: Overview) -> list[str]:
    return [f"{row.source}: {notice}" for row in overview.rows for notice in row.notices]
