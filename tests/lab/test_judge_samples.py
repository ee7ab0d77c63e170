"""The real runs that the judge's tests start from.

`scripts/test -m slow --update-snapshots tests/lab/test_judge_samples.py` stores them anew.
"""

import sys

import pytest

from fixtures.lab.system import CHECKOUT
from fixtures.lab.witness import witnessed
from fixtures.matrix import CASES
from fixtures.matrix.case import BASE
from fixtures.matrix.network import dropping
from fixtures.matrix.wire import host_drops
from fixtures.reference import AIR_GAPPED, REFERENCE
from sandproof.collect.own_pip import built_in_hosts
from sandproof.evidence import parsing
from sandproof_schema.documents.evidence import Evidence
from tests.comparator.judge.editing import SAMPLES
from tests.lab import by_hand


def _by_hand(box):
    by_hand.take_two_reports(box)
    return by_hand.check(box, "--output", box.evidence)


KINDS = {
    "reference": (REFERENCE, lambda box: box.run()),
    "forwarding": (CASES["secrets/forwards"].sandbox, lambda box: box.run()),
    "air-gapped": (AIR_GAPPED, lambda box: box.run()),
    "witnessed": (witnessed(dropping()), lambda box: box.run()),
    "watched": (host_drops(), lambda box: box.run()),
    "by-hand": (by_hand.without_exec(BASE), _by_hand),
    "proven": (CASES["trials/real-limits"].sandbox, lambda box: box.run("--prove-limits")),
}


def shape(evidence):
    """What a stale sample would lack."""
    seen = evidence.facts.report.observations
    attempts = [(one.role, one.protocol, one.address) for one in seen.dials.made]
    fields = {name: getattr(part, "model_fields_set", None) for name, part in seen}
    return evidence.assessment.invariants, set(attempts), fields


@pytest.mark.real_limits
@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_sample_is_what_a_real_run_gives(lab, pytestconfig, kind):
    (sandbox, run), sample = KINDS[kind], SAMPLES / f"{kind}.json"
    with lab.start(sandbox) as box:
        outcome = run(box)
        assert outcome.code == 0, outcome.stdout
        text = box.evidence.read_text().replace(str(CHECKOUT), "/checkout")
    text = text.replace(f"{sys.base_prefix}/bin/", "/usr/bin/")
    for host in built_in_hosts():
        text = text.replace(host, "lab.pypi.co")  # no real registry is named in the repo
    if pytestconfig.getoption("update_snapshots"):
        sample.write_text(text)
    kept, fresh = (parsing.parse(one, Evidence) for one in (sample.read_bytes(), text.encode()))
    assert shape(kept) == shape(fresh)
