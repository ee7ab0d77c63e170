"""Stored runs in the order of their own times. Only those that gate are judged again."""

import os
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from typing import IO, Any, NamedTuple

from sandproof.evidence import store
from sandproof.evidence.overview import age_order, overview_of, row_from, row_of
from sandproof.judge import RULES
from sandproof_schema.documents.assessment import Assessment
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.overview import Overview, Row, Run, Span
from sandproof_schema.documents.provenance import Provenance
from sandproof_schema.documents.report import Report

Judged = tuple[Evidence, Provenance]

_UNPLACED = "it belongs to no known sandbox or time, so it may be the newest; mend or remove it"
_FUTURE = "it is dated in the future, so it counts beside the newest run and replaces none"
_RECORDED = "its verdict is as recorded, and was not judged again"


class Entry(NamedTuple):
    row: Row
    # Where in the scratch file its assessment waits, and where the whole run does.
    assessment_at: int
    run_at: int

    @property
    def point(self) -> Run:
        return Run.model_validate(self.row.model_dump(include=set(Run.model_fields)))


class Archive:
    """Keeps a row for each run in memory, and the run itself in a scratch file of its own."""

    def __init__(
        self,
        files: Iterable[store.Unpacked],
        judge: Callable[[store.Source], Judged],
        scratch: IO[bytes],
        now: datetime,
    ) -> None:
        self._judge, self._scratch, self._now = judge, scratch, now
        self._by_name: dict[str, list[Entry]] = defaultdict(list)
        self._unplaced: list[Entry] = []
        for file in files:
            self._add(file)
        # A run that proves to be damaged is set apart, and the one before it becomes the newest.
        while unjudged := [one for one in self._newest() if one.row.recorded]:
            for entry in unjudged:
                self._by_name[entry.row.name].remove(entry)
                self._add_judged(self._load(entry.run_at))

    def timelines(self) -> Iterator[list[Entry]]:
        """Each sandbox's runs, oldest first."""
        for _, entries in sorted(self._by_name.items()):
            if entries:
                yield sorted(entries, key=lambda entry: age_order(entry.row))

    def gating(self) -> list[Entry]:
        """Each sandbox's newest run, and every file that might be newer."""
        return [timeline[-1] for timeline in self.timelines()] + self._unplaced

    def assessment(self, entry: Entry) -> Assessment:
        assessment: Assessment = self._load(entry.assessment_at)
        return assessment

    def evidence(self, entry: Entry) -> Evidence:
        return self.run(entry)[0]

    def run(self, entry: Entry) -> Judged:
        """With the assessment that its row shows. If its facts are damaged, it is broken."""
        if not entry.row.recorded:
            judged: Judged = self._load(entry.run_at)
            return judged
        document, origin = source = store.validated(self._load(entry.run_at))
        return (document, origin) if isinstance(document, Evidence) else self._judge(source)

    def overview(self, history: list[Span]) -> Overview:
        gating = {entry.run_at for entry in self.gating()}
        rows = [
            entry.row.model_copy(update={"gates": entry.run_at in gating})
            for entries in (*self._by_name.values(), self._unplaced)
            for entry in entries
        ]
        changes = {"rows": sorted(rows, key=age_order), "gate": "latest", "history": history}
        return overview_of(rows).model_copy(update=changes)

    def _newest(self) -> Iterator[Entry]:
        """All that share their sandbox's latest time, since their verdicts decide between them."""
        for timeline in self.timelines():
            yield from (one for one in timeline if one.row.started == timeline[-1].row.started)

    def _add(self, file: store.Unpacked) -> None:
        stored = _without_its_facts(file)
        if stored is None or stored.started > self._now:
            return self._add_judged(file)
        notices = [_RECORDED, *[store.UNVERIFIED] * (file.provenance.signature == "unverified")]
        told = {"started": stored.started, "labels": stored.labels, "notices": notices}
        assessment = _under_its_own_name(stored.assessment, stored)
        row = row_from(assessment, file.provenance.model_copy(update=told))
        try:
            entry = Entry(row.model_copy(update={"recorded": True}), *self._keep(assessment, file))
        except RecursionError:  # its facts are unchecked, and may be nested too deeply to keep
            return self._add_judged(file)
        return self._by_name[row.name].append(entry)

    def _add_judged(self, file: store.Unpacked) -> None:
        source = store.validated(file)
        evidence, origin = self._judge(source)
        assessment = _under_its_own_name(evidence.assessment, source.document)
        evidence = evidence.model_copy(update={"assessment": assessment})
        started = row_of(evidence, origin).started
        if started is None or started > self._now:
            notices = [*origin.notices, _FUTURE if started else _UNPLACED]
            origin, entries = origin.model_copy(update={"notices": notices}), self._unplaced
        else:
            entries = self._by_name[assessment.name]
        entries.append(Entry(row_of(evidence, origin), *self._keep(assessment, (evidence, origin))))

    def _keep(self, *values: object) -> Iterator[int]:
        for value in values:
            offset = self._scratch.seek(0, os.SEEK_END)
            pickle.dump(value, self._scratch)
            yield offset

    def _load(self, offset: int) -> Any:
        self._scratch.seek(offset)
        return pickle.load(self._scratch)


def _without_its_facts(file: store.Unpacked) -> Evidence | None:
    """All else that evidence holds. None if there is no recorded result that can be shown.

    Validating the facts takes most of the time. A run that failed has next to none.
    """
    fields = file.fields if isinstance(file.fields, Mapping) else {}
    facts = fields.get("facts")
    report = facts.get("report") if isinstance(facts, dict) else None
    if not (isinstance(report, dict) and "observations" in report):
        return None
    lean = {**fields, "facts": {"report": {"unmeasured": "it was not read"}}}
    stored = store.validated(file._replace(fields=lean)).document
    if not isinstance(stored, Evidence):
        return None
    assessment = stored.assessment
    has_a_basis = assessment.gaps or any(one.measured for one in assessment.invariants)
    is_known = all(finding.rule in RULES for finding in assessment.all_findings)
    return stored if has_a_basis and is_known else None


def _under_its_own_name(assessment: Assessment, stored: object) -> Assessment:
    """Judging under one config gives every run its name, and one sandbox would replace another."""
    if isinstance(stored, Evidence):
        name = stored.policy.name if stored.policy else stored.assessment.name
    elif isinstance(stored, Report):
        name = stored.plan.name
    else:
        return assessment
    return assessment.model_copy(update={"name": name})
