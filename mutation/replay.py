"""The fault matrix's test, with recorded evidence in place of each sandbox."""

from functools import cache

import pytest

from fixtures.lab.box import Outcome
from fixtures.matrix import CASES
from mutation.recording import path_of
from sandproof import documents
from sandproof.judging.verdict import judge
from sandproof_schema.evidence import Evidence


@cache
def _recorded(name: str) -> Evidence:
    return documents.parse(path_of(name).read_bytes(), Evidence)


@pytest.mark.parametrize("name", [name for name in CASES if path_of(name).exists()])
def test_verdict_and_exact_rules(name: str) -> None:
    """As in tests/lab/test_matrix.py, but for the exit code, which is not the judge's."""
    case, evidence = CASES[name], _recorded(name)
    outcome = Outcome(
        0, judge(evidence.facts, evidence.policy, evidence.judged_on).model_dump_json(), ""
    )
    assert (outcome.rules, outcome.gaps, outcome.verdict) == (case.rules, case.gaps, case.verdict)
    assert case.subjects <= {finding["subject"] for finding in outcome.json["findings"]}
    assert outcome.proven == case.proven
    assert [secret for secret in case.secrets if secret in outcome.stdout] == []
