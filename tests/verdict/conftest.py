import json

import pytest

from fixtures.reference import REFERENCE


@pytest.fixture(scope="session")
def clean_evidence_text(lab):
    with lab.start(REFERENCE) as box:
        assert box.run().code == 0
        return box.evidence.read_text()


@pytest.fixture
def evidence(clean_evidence_text):
    """The reference's real evidence, as JSON that a test may damage."""
    return json.loads(clean_evidence_text)
