"""JUnit XML: a suite for each sandbox, and a test for each finding, gap and passed check."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from sandproof.render import names, wording
from sandproof_schema.documents.assessment import Assessment, Finding, Gap
from sandproof_schema.documents.provenance import Provenance
from sandproof_schema.support.inert import inert_markup

_TOTALS = {"failure": "failures", "error": "errors", "skipped": "skipped"}
_UNMEASURED = {
    "not_applicable": "not applicable: the sandbox is declared air-gapped",
    "waived": "waived by the operator, so it is not shown to hold",
    "declared": "declared by the operator; no probe can measure it",
    "undeclared": "undeclared; no probe can measure it",
}


class _Test(NamedTuple):
    group: str
    name: str
    outcome: Literal["failure", "error", "skipped"] | None = None
    message: str = ""
    advice: str = ""


def assessment(assessment: Assessment, provenance: Provenance) -> str:
    return combined([(assessment, provenance)])


def combined(results: Sequence[tuple[Assessment, Provenance]]) -> str:
    root = Element("testsuites", name="sandproof")
    for name, result in zip(names.of_sandboxes(results), results, strict=True):
        root.append(_suite(name, *result))
    for total in ("tests", *_TOTALS.values()):
        root.set(total, str(sum(int(suite.attrib[total]) for suite in root)))
    indent(root)
    body = inert_markup(tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'


def _suite(name: str, assessment: Assessment, provenance: Provenance) -> Element:
    tests = [*_checks(assessment), *_problems(assessment), *_waivers(assessment)]
    tests += [_Test("notices", "notice", "skipped", notice) for notice in provenance.notices]
    outcomes = Counter(str(test.outcome) for test in tests)
    totals = {total: str(outcomes[outcome]) for outcome, total in _TOTALS.items()}
    suite = Element("testsuite", {"name": name, "tests": str(len(tests)), **totals})
    properties = SubElement(suite, "properties")
    headline = [("Verdict", assessment.verdict), ("Tally", wording.tally(assessment))]
    for title, value in headline + wording.origin(provenance):
        SubElement(properties, "property", name=title, value=value)
    for test, test_name in zip(tests, names.unique(test.name for test in tests), strict=True):
        case = SubElement(suite, "testcase", classname=f"{name}.{test.group}", name=test_name)
        if test.outcome:
            # GitLab shows the text and Jenkins the message.
            outcome = SubElement(case, test.outcome, message=test.message)
            outcome.text = f"{test.message}\n{test.advice}".rstrip()
    return suite


def _checks(assessment: Assessment) -> Iterator[_Test]:
    items: list[Finding | Gap] = [*assessment.all_findings, *assessment.all_gaps]
    not_passed = {item.check for item in items}
    for result in assessment.invariants:
        if why := _UNMEASURED.get(result.status):
            yield _Test(result.invariant, result.invariant, "skipped", why)
        for check in result.measured:
            if check not in not_passed:
                yield _Test(result.invariant, f"check {check}")


def _problems(assessment: Assessment) -> Iterator[_Test]:
    for finding in assessment.findings:
        message = f"{wording.detail(finding)} ({finding.severity}, {finding.basis})"
        yield _Test(finding.invariant, _name(finding), "failure", message, f"Fix: {finding.fix}")
    for gap in assessment.gaps:
        yield _Test(gap.invariant, _name(gap), "error", wording.detail(gap), f"Next: {gap.step}")


def _waivers(assessment: Assessment) -> Iterator[_Test]:
    for waiver in assessment.waivers:
        summary = wording.waiver_summary(waiver)
        for item in wording.covered(waiver):
            yield _Test(item.invariant, _name(item), "skipped", summary, wording.detail(item))
        if waiver.state != "applied":
            name = f"{waiver.state} waiver: {wording.waiver_target(waiver)}"
            yield _Test("waivers", name, "skipped", summary)


def _name(item: Finding | Gap) -> str:
    kind = item.rule if isinstance(item, Finding) else f"gap in {item.invariant} [{item.check}]"
    return f"{kind}: {item.subject}" if item.subject else kind
