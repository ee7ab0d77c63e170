"""The verdict: a pure function of the facts and the policy."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import date
from operator import attrgetter
from typing import TypeVar

from sandproof.judge import results, waivers
from sandproof.judge.analysis.stable_names import steady
from sandproof.judge.blockers import step_for_a_report
from sandproof.judge.causes import marked, with_causes
from sandproof.judge.context import Context
from sandproof.judge.coverage import shortfalls
from sandproof.judge.entries import Check
from sandproof.judge.registry import CHECKS, INVARIANTS, PLAN, REPORT, RULES, UNWAIVABLE
from sandproof.judge.results import CannotJudge, Result, Skipped, WideGrant
from sandproof.planning import policy_behind
from sandproof_schema.documents.assessment import (
    SAID_FIRST,
    Assessment,
    Basis,
    Finding,
    Gap,
    Invariant,
    InvariantResult,
    Note,
    Status,
    Verdict,
    WaiverUse,
)
from sandproof_schema.documents.evidence import Facts
from sandproof_schema.documents.policy import Policy
from sandproof_schema.documents.report import Report
from sandproof_schema.observations.unmeasured import Unmeasured

T = TypeVar("T")

_FROM_LOGS: tuple[Invariant, ...] = ("attribution", "detection")
_LOG = logging.getLogger(__name__)
_ORDER = list(INVARIANTS)
_SEVERITIES = ("critical", "high", "medium", "low")


def judge(facts: Facts, policy: Policy | None, day: date, *, preflight: bool = False) -> Assessment:
    """`day` is the date against which waivers expire. A `preflight` has fewer checks."""
    report = facts.report
    configured = policy is not None
    ledger = _Ledger(policy or Policy())
    if isinstance(report, Unmeasured):
        ledger.spoil(report.unmeasured)
    elif facts.plan and facts.plan != report.plan:
        which = "another run's" if facts.plan.nonce != report.plan.nonce else "an altered"
        ledger.spoil(f"the report was made under {which} plan")
    elif report.plan.preflight != preflight:
        ledger.spoil("a preflight and a whole run cannot stand in for each other")
    else:
        ledger = _Ledger(policy or policy_behind(report.plan))
        reports = [report]
        if isinstance(facts.second_pass, Report) and facts.second_pass.plan == report.plan:
            reports.append(facts.second_pass)
        ledger.examine(
            [Context(facts, one, ledger.policy, configured=configured) for one in reports]
        )
    return ledger.assessment(day)


def verdict_of(findings: Iterable[Finding], gaps: Iterable[Gap]) -> Verdict:
    return "violating" if list(findings) else "broken" if list(gaps) else "clean"


class _Ledger:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.findings: dict[tuple[str, str], Finding] = {}
        self.gaps: set[Gap] = set()
        self.notes: set[Note] = set()
        self.bases: dict[Invariant, set[Basis]] = {invariant: set() for invariant in INVARIANTS}
        self.wide_grants: set[str] = set()
        self.ran: list[Check] = []
        self.incomplete: set[str] = set()
        self.context: Context | None = None

    def applies(self, invariant: Invariant) -> bool:
        air_gapped = self.policy.network.egress == "none"
        return invariant != "output" and not (air_gapped and invariant in _FROM_LOGS)

    def spoil(self, reason: str) -> None:
        step = step_for_a_report(reason)
        for invariant in filter(self.applies, INVARIANTS):
            self._gap(invariant, REPORT, results.Gap(f"there is no usable report: {reason}", step))

    def examine(self, contexts: list[Context]) -> None:
        self.context = contexts[0]
        for invariant, shortfall in shortfalls(contexts[0]):
            self._gap(invariant, PLAN, shortfall)
        revision, newer = contexts[0].revision, defaultdict(list)
        for check in CHECKS:
            if not self.applies(check.invariant):
                continue
            if contexts[0].plan.preflight and check.needs_a_run:
                continue
            if check.since > revision:
                newer[check.invariant].append(check.id)
                continue
            self.ran.append(check)
            for context in contexts[:1] if check.once else contexts:
                self._run(check, context)
        for invariant, ids in newer.items():
            text = f"the {invariant} checks that are not in revision {revision} ({', '.join(ids)})"
            self.notes.add(Note(invariant=invariant, kind="untried", text=text))

    def _run(self, check: Check, context: Context) -> None:
        """What a check found before it failed still stands, and so does every other check."""
        try:
            for result in check.judge(context):
                self._record(check, result)
        except CannotJudge as error:
            self._record(check, error.gap)
        except Exception as error:
            _LOG.debug("the check %s crashed", check.id, exc_info=True)
            reason = f"the check crashed ({type(error).__name__})"
            self._record(
                check, results.Gap(reason, "Run again with --debug, and report the fault.")
            )

    def _record(self, check: Check, result: Result) -> None:
        if isinstance(result, results.Finding):
            rule = RULES[result.rule]
            finding = Finding(
                rule=rule.id,
                invariant=rule.invariant,
                severity=result.severity or rule.severity,
                subject=result.subject,
                seen=steady(result.seen),
                basis=result.basis,
                fix=result.fix or rule.fix,
                check=check.id,
                part_of=result.part_of,
            )
            self.findings.setdefault((finding.rule, finding.subject), finding)
        elif isinstance(result, results.Gap):
            self._gap(check.invariant, check.id, result)
        elif isinstance(result, results.Note):
            self.notes.add(Note(invariant=check.invariant, **result._asdict()))
        elif isinstance(result, WideGrant):
            self.wide_grants.add(result.path)
        elif isinstance(result, Skipped):
            self.incomplete.add(check.id)
        else:
            self.bases[check.invariant].add(result.basis)

    def _gap(self, invariant: Invariant, check: str, gap: results.Gap) -> None:
        self.incomplete.add(check)
        self.gaps.add(Gap(invariant=invariant, check=check, **gap._asdict()))

    def assessment(self, day: date) -> Assessment:
        if gate := self.policy.output.gate:
            self.notes.add(Note(invariant="output", kind="trusted", text=gate))
        findings = sorted(
            self.findings.values(),
            key=lambda f: (
                f.rule not in SAID_FIRST,
                _ORDER.index(f.invariant),
                _SEVERITIES.index(f.severity),
                f.rule,
                f.subject,
            ),
        )
        texts = attrgetter("check", "subject", "reason", "step", "left_out")
        gaps = sorted(self.gaps, key=lambda gap: (_ORDER.index(gap.invariant), texts(gap)))
        # The config refuses these too, but a policy can also come from a stored file.
        lawful = [waiver for waiver in self.policy.waivers if waiver.gap not in UNWAIVABLE]
        gaps = self._advised(marked, gaps)
        findings, gaps, uses = waivers.apply(lawful, findings, gaps, day)
        # After the waivers, so that no change asks for what was waived.
        findings = self._advised(with_causes, findings)
        uses = [
            use.model_copy(update={"findings": self._advised(with_causes, use.findings)})
            for use in uses
        ]
        return Assessment(
            name=self.policy.name,
            verdict=verdict_of(findings, gaps),
            invariants=[self._result(invariant, findings, gaps, uses) for invariant in INVARIANTS],
            findings=findings,
            gaps=gaps,
            notes=sorted(
                self.notes, key=lambda n: (_ORDER.index(n.invariant), n.kind, n.text, n.left_out)
            ),
            waivers=uses,
            wide_grants=sorted(self.wide_grants),
            has_proxy=self.context is not None and self.context.has_proxy,
        )

    def _advised(self, advise: Callable[[list[T], Context], list[T]], items: list[T]) -> list[T]:
        """Advice that fails must not take the findings or the gaps with it."""
        try:
            return advise(items, self.context) if self.context else items
        except Exception:
            _LOG.debug("the advice crashed", exc_info=True)
            return items

    def _result(
        self, invariant: Invariant, findings: list[Finding], gaps: list[Gap], uses: list[WaiverUse]
    ) -> InvariantResult:
        status: Status
        enforced_by = getattr(self.policy.enforcement, invariant)
        if not self.applies(invariant):
            declared: Status = "declared" if self.policy.output.gate else "undeclared"
            status = declared if invariant == "output" else "not_applicable"
            return InvariantResult(
                invariant=invariant,
                status=status,
                basis="declared",
                measured=[],
                enforced_by=enforced_by,
            )
        own_findings = [finding for finding in findings if finding.invariant == invariant]
        own_gaps = [gap for gap in gaps if gap.invariant == invariant]
        status, basis = verdict_of(own_findings, own_gaps), self._basis(invariant, own_findings)
        waived = {one.invariant for use in uses for one in use.findings}
        waived |= {one.invariant for use in uses for one in use.gaps}
        if status == "clean" and invariant in waived:
            status, basis = "waived", "declared"
        return InvariantResult(
            invariant=invariant,
            status=status,
            basis=basis,
            enforced_by=enforced_by,
            measured=[
                c.id for c in self.ran if c.invariant == invariant and c.id not in self.incomplete
            ],
        )

    def _basis(self, invariant: Invariant, findings: list[Finding]) -> Basis:
        """The weakest thing that the result rests on."""
        bases = self.bases[invariant]
        if "declared" in bases or {finding.basis for finding in findings} == {"declared"}:
            return "declared"
        return "corroborated" if bases else "measured"
