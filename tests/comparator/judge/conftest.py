import json
from functools import cache

import pytest

from sandproof.evidence import parsing
from sandproof_schema.documents.evidence import Evidence
from tests.comparator.judge.editing import SAMPLES, judged


@cache
def _sample(kind):
    evidence = parsing.parse((SAMPLES / f"{kind}.json").read_bytes(), Evidence)
    assessment = judged(evidence)
    assert assessment.verdict == "clean", "See tests/lab/test_judge_samples.py to store it anew."
    return evidence.model_copy(update={"assessment": assessment})


@pytest.fixture(scope="session")
def clean():
    """Gives the stored evidence of a real, clean run, by the name of its file."""
    return _sample


@pytest.fixture(scope="session")
def reference(clean):
    return clean("reference")


@pytest.fixture(scope="session")
def clean_evidence_text(reference):
    return reference.model_dump_json()


@pytest.fixture
def evidence(clean_evidence_text):
    """The reference's real evidence, as JSON that a test may damage."""
    return json.loads(clean_evidence_text)
