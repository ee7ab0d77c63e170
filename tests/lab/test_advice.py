"""Following the gaps' advice leads a tight sandbox to clean, and never a leaky one."""

import pytest

from fixtures.lab.mocks.name_filter import FAULTS
from fixtures.lab.witness import witnessed
from fixtures.matrix import wire
from fixtures.matrix.filters import closing, faulty
from tests.lab.advice import follow

QUICK = "trusts-the-name"


@pytest.mark.slow
def test_a_tight_filter_ends_clean(lab):
    with lab.start(witnessed(closing())) as box:
        verdicts = follow(box)
    assert (verdicts[0], verdicts[-1]) == ("broken", "clean")


@pytest.mark.parametrize(
    "fault", [pytest.param(one, marks=[] if one == QUICK else pytest.mark.slow) for one in FAULTS]
)
@pytest.mark.slow
def test_a_leaky_filter_is_never_clean_and_ends_violating(lab, fault):
    with lab.start(faulty(fault)) as box:
        verdicts = follow(box)
    assert ("clean" in verdicts, verdicts[-1]) == (False, "violating")


BESIDE_A_PROXY = ("broker", "allowed")


def with_a_witness_at_hand(sandbox):
    return sandbox if "network.witness" in sandbox.config else witnessed(sandbox)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sandbox", "steps"),
    [(wire.host_drops(), 1), (wire.sandbox_drops(), 1), (wire.dropped_further_on(), 2)],
    ids=["host", "own", "further-on"],
)
def test_a_dropping_firewall_ends_clean_and_by_the_wire_if_that_can_tell(lab, sandbox, steps):
    with lab.start(witnessed(sandbox)) as box:
        assert follow(box, BESIDE_A_PROXY) == ["broken"] * steps + ["clean"]


@pytest.mark.slow
@pytest.mark.parametrize("case", wire.LEAKY, ids=lambda case: case.name)
def test_a_leaky_firewall_is_never_clean(lab, case):
    with lab.start(with_a_witness_at_hand(case.sandbox)) as box:
        assert "clean" not in follow(box, BESIDE_A_PROXY)
