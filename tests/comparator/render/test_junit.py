import pytest
from junitparser import JUnitXml

from sandproof.render import junit
from sandproof_schema.documents.provenance import Provenance
from sandproof_schema.support.redaction import redact
from tests.comparator.render import samples


def outcomes(suite):
    return {case.name: [type(result).__name__ for result in case.result] for case in suite}


def test_each_item_has_its_outcome():
    [suite] = JUnitXml.fromstring(junit.assessment(samples.assessment(), Provenance()).encode())
    assert outcomes(suite) == {
        "check writes": [],
        "host_mount: agent": ["Failure"],
        "gap in network [egress]: agent": ["Error"],
        "gap in network [egress]: agent (2)": ["Error"],
        "host_mount: /cache/pip": ["Skipped"],
        "gap in network [egress]: 192.0.2.7": ["Skipped"],
        "expired waiver: host_mount for agent": ["Skipped"],
        "unused waiver: host_mount for /never": ["Skipped"],
        "detection": ["Skipped"],
        "output": ["Skipped"],
    }
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (10, 1, 2, 6)


def test_runs_of_one_sandbox_get_suites_of_their_own():
    results = [(samples.assessment(), Provenance(source=file)) for file in ("a", "b", "b")]
    report = JUnitXml.fromstring(junit.combined(results).encode())
    assert [suite.name for suite in report] == ["agent (a)", "agent (b)", "agent (b) (2)"]
    assert len({(case.classname, case.name) for suite in report for case in suite}) == report.tests


@pytest.mark.parametrize("name", samples.HOSTILE, ids=ascii)
def test_a_hostile_name_is_text(name):
    page = junit.assessment(samples.assessment(name), samples.provenance(name))
    [suite] = JUnitXml.fromstring(page.encode())
    assert suite.name == redact(name)
    assert outcomes(suite)[f"host_mount: {redact(name)}"] == ["Failure"]
