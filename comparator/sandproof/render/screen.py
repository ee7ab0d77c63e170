"""The default text: what matters most of any result, on one screen, ending in one next step."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sandproof.judge import by_step, in_order
from sandproof.render import lines, wording
from sandproof.render.lines import columns, some
from sandproof.render.wording import counted
from sandproof_schema.documents.assessment import (
    Entry,
    Finding,
    Gap,
    WaiverUse,
    by_cause,
    first_cause,
)
from sandproof_schema.support.inert import inert_text

WIDTH = 80
# The last of a terminal's 24 is the prompt's.
HEIGHT = 23
_ALL = HEIGHT
_MOST_DETAILS = 4
# The order in which the parts are given room, and how many items of each.
_WANTED = (
    *(("why", 1), ("notices", 2), ("causes", _ALL), ("gaps", 1), ("waiting", 1), ("waivers", 2)),
    *(("details", 1), ("gaps", 3), ("table", 1), ("details", _ALL), ("gaps", _ALL)),
    *(("notices", _ALL), ("waivers", _ALL), ("notes", _ALL)),
)
# A result that passed has its table before all else.
_WANTED_WHEN_PASSED = (("table", 1), ("notices", 2), ("waivers", 2), ("notes", 2), *_WANTED)
# A rule's id, the config's key or the word itself, but not a path that holds it.
_NAMES_A_PROXY = re.compile(r"^broker_|`network\.broker|(?<!secrets) (?:broker|proxy)\b")
# What a text that was too long to store ends in.
_CUT_WORD = re.compile(r"\S*\[cut\]")


class Screen(NamedTuple):
    """What a run and a preflight both have to show."""

    name: str
    verdict: str
    tally: str
    findings: Sequence[Finding]
    gaps: Sequence[Gap]
    waivers: Sequence[WaiverUse]
    table: list[str]
    # By title.
    notes: dict[str, list[str]]
    # What was not tried is much the same each time, so only `--verbose` lists it.
    has_untried: bool
    notices: list[str]
    has_proxy: bool
    # The next step if there is no finding and no gap.
    when_passed: str


def page(screen: Screen, width: int) -> str:
    """It does without its empty lines if every cause then fits."""
    layout = _Layout(screen, width)
    for between in ("\n\n", "\n"):
        if (shown := layout.filled(between))["causes"] == len(layout.entries):
            return layout.page(shown, between)
    return layout.page(layout.filled("\n\n"), "\n\n")


class _Layout:
    def __init__(self, screen: Screen, width: int) -> None:
        self.screen, self.width = screen, width
        own, self.waiting = in_order(screen.gaps, screen.findings)
        step = wording.next_step(screen.findings, screen.gaps) or screen.when_passed
        self.step, self.first = self._step(step), first_cause(screen.findings)
        gaps = by_step(own)
        why = gaps[:1] if screen.verdict == "broken" else []
        self.others, self.entries = gaps[len(why) :], by_cause(screen.findings)
        entries = list(enumerate(self.entries[:HEIGHT], 1))
        self.notes = [(title, text) for title, texts in screen.notes.items() for text in texts]
        notes = [note for note in self.notes if self._is_there(note[1])]
        self.parts = {
            "why": [self._wrapped(wording.inconclusive(alike)) for alike in why],
            "table": [screen.table] if screen.table else [],
            "causes": [self._entry(number, one, detailed=False) for number, one in entries],
            "details": [self._entry(number, one, detailed=True) for number, one in entries],
            "gaps": [self._unmeasured(alike) for alike in self.others[:HEIGHT]],
            "waiting": [self._waiting()] if self.waiting else [],
            "waivers": [self._waiver(one) for one in screen.waivers[:HEIGHT]],
            "notes": list(self._notes(notes[:HEIGHT])),
            "notices": [self._wrapped(f"Notice: {one}") for one in screen.notices[:HEIGHT]],
        }

    def filled(self, between: str) -> dict[str, int]:
        """How many items of each part fit, if the most wanted are added first."""
        shown = dict.fromkeys(self.parts, 0)
        has_passed = not (self.screen.findings or self.screen.gaps)
        for part, most in _WANTED_WHEN_PASSED if has_passed else _WANTED:
            # From the top, since the last item may take less room than the line that counts it.
            for count in range(min(most, len(self.parts[part])), shown[part], -1):
                if lines.rows(self.page(shown | {part: count}, between), self.width) <= HEIGHT:
                    shown[part] = count
                    break
        return shown

    def page(self, shown: dict[str, int], between: str) -> str:
        def taken(*parts: str) -> list[str]:
            items = (item for part in parts for item in self.parts[part][: shown[part]])
            return [line for item in items for line in item]

        causes = shown["causes"]
        entries = [
            line
            for place in range(causes)
            for line in self.parts["details" if place < shown["details"] else "causes"][place]
        ]
        blocks = (
            [*self._headline(), *(taken("why") or self._why_in_short())],
            taken("table"),
            [*entries, *self._also(self.entries[causes:])],
            taken("gaps", "waiting", "waivers", "notes", "notices"),
            [*self._left_out(shown), *self.step],
        )
        return inert_text(between.join("\n".join(block) for block in blocks if block) + "\n")

    def _wrapped(self, text: str, indent: int = 0, hanging: int = 2) -> list[str]:
        return lines.wrapped(_CUT_WORD.sub("[cut]", text), indent, hanging, self.width)

    def _is_there(self, text: str) -> bool:
        """Whether the sandbox has the parts that the text names."""
        return self.screen.has_proxy or not _NAMES_A_PROXY.search(text)

    def _advice(self, text: str) -> str:
        first, *others = re.split(r"(?<=\.) (?=[A-Z])", text)
        return " ".join([first, *filter(self._is_there, others)])

    def _headline(self) -> list[str]:
        screen = self.screen
        name = screen.name if columns(screen.name) <= 2 * self.width else "the sandbox"
        return self._wrapped(wording.headline(name, screen.verdict, screen.tally))

    def _why_in_short(self) -> list[str]:
        """For a reason that is too long to show."""
        if self.screen.verdict != "broken":
            return []
        where = _invariants(self.screen.gaps)
        return self._wrapped(f"{wording.INCONCLUSIVE}, because not all was measured under {where}.")

    def _entry(self, number: int, entry: Entry, *, detailed: bool) -> list[str]:
        title, room = f"{number}. {entry.cause.title} ({entry.severity})", self.width - 3
        if detailed:
            seen = list(self._details(entry.findings, room))
        else:
            rules = self._tag(entry.findings, room // 2)
            beside = some((one.subject for one in entry.findings), room - len(rules))
            seen = [(beside or _subjects(entry.findings, room)) + rules]
            if columns(joined := f"{title}: {seen[0]}") <= self.width:
                title, seen = joined, []
        change = "the next step, below." if entry.cause == self.first else entry.cause.change
        before = self.entries[number - 2].cause.beyond_runtime and number > 1
        return [
            *[f"{wording.BEYOND}:"] * (entry.cause.beyond_runtime and not before),
            *self._wrapped(title, 0, 3),
            *(line for text in seen for line in self._wrapped(text, 3)),
            *self._wrapped(f"{wording.fix_label(entry.cause)}: {self._advice(change)}", 3, 5),
        ]

    def _details(self, findings: Sequence[Finding], room: int) -> Iterator[str]:
        """What was seen, for each rule's first kind."""
        groups = list(wording.by_rule(findings).values())
        rest = [one for alike in groups[_MOST_DETAILS:] for one in alike]
        for alike in groups[:_MOST_DETAILS]:
            same = [one for one in alike if one.seen == alike[0].seen]
            rest += (one for one in alike if one.seen != alike[0].seen)
            yield f"{_subjects(same, room - 1)}: {same[0].seen}{self._tag(same, room)}"
        if rest:
            yield f"and {counted(len(rest), 'more finding')}{self._tag(rest, room // 2)}"

    def _tag(self, findings: Iterable[Finding], room: int) -> str:
        return f" [{rules}]" if (rules := self._rules(findings, room)) else ""

    def _rules(self, findings: Iterable[Finding], room: int) -> str:
        return some(filter(self._is_there, (one.rule for one in findings)), room)

    def _also(self, entries: Sequence[Entry]) -> Iterator[str]:
        kinds = wording.kinds([one for entry in entries for one in entry.findings])
        for title, findings in kinds.items():
            rules = self._rules(findings, self.width * 3 // 2)
            more = counted(len(by_cause(findings)), "more cause")
            more += " that the runtime has no setting for" * (title == wording.BEYOND)
            yield from self._wrapped(f"And {more}: {rules}" if rules else f"And {more}")

    def _unmeasured(self, alike: Sequence[Gap]) -> list[str]:
        return self._wrapped(f"Not measured: {wording.unmeasured(alike)}.")

    def _waiting(self) -> list[str]:
        gaps = counted(len(self.waiting), "gap")
        return self._wrapped(f"Held up by the above: {gaps} under {_invariants(self.waiting)}.")

    def _waiver(self, waiver: WaiverUse) -> list[str]:
        covered = some((one.subject for one in wording.covered(waiver) if one.subject), 40)
        target = wording.waiver_target(waiver) + (f" ({covered})" if covered else "")
        state = wording.waiver_state(waiver)
        return self._wrapped(f"Waiver of {target}: {state}. Reason: {waiver.reason}")

    def _notes(self, notes: Iterable[tuple[str, str]]) -> Iterator[list[str]]:
        last = None
        for title, text in notes:
            yield [f"{title}:"] * (title != last) + self._wrapped(text, 2)
            last = title

    def _left_out(self, shown: dict[str, int]) -> list[str]:
        screen = self.screen
        counts = {
            "gap": sum(map(len, self.others[shown["gaps"] :]))
            + (0 if shown["waiting"] else len(self.waiting)),
            "waiver": len(screen.waivers) - shown["waivers"],
            "notice": len(screen.notices) - shown["notices"],
            "note": len(self.notes) - shown["notes"],
        }
        told = [counted(count, noun) for noun, count in counts.items() if count]
        more = wording.joined(told + ["what was not tried"] * screen.has_untried)
        return self._wrapped(f"--verbose adds {more or 'the details'}.")

    def _step(self, step: str) -> list[str]:
        told = self._wrapped(f"Next: {self._advice(step)}", 0, 6)
        if lines.rows("\n".join(told), self.width) <= HEIGHT // 3:
            return told
        return ["Next: Read the first step under `--verbose`. It is too long to show here."]


def _subjects(findings: Sequence[Finding], room: int) -> str:
    return some((one.subject for one in findings), room) or counted(len(findings), "finding")


def _invariants(gaps: Iterable[Gap]) -> str:
    return wording.joined([*dict.fromkeys(gap.invariant for gap in gaps)])
