"""Run with: scripts/vm pytest tests/runtimes/test_own_kernel.py"""

from pathlib import Path

import psutil
import pytest

from fixtures.lab.spec import MIB
from fixtures.matrix import OWN_KERNEL_CASES
from fixtures.vm.guard import on_own_kernel

EXIT_CODES = {"clean": 0, "violating": 1, "broken": 3}
CGROUPS = Path("/sys/fs/cgroup")


@pytest.fixture(scope="module", autouse=True)
def own_kernel():
    if not on_own_kernel():
        pytest.fail("these tests run only under scripts/vm", pytrace=False)


def test_the_guest_has_cgroup_v2_alone_and_real_swap():
    (membership,) = Path("/proc/self/cgroup").read_text().splitlines()
    assert membership.startswith("0::")
    assert {"memory", "pids", "cpu"} <= set((CGROUPS / "cgroup.controllers").read_text().split())
    assert psutil.swap_memory().total > 256 * MIB


def test_the_hidden_parent_holds_the_sandbox_and_the_limits(lab):
    """Its verdict is that of no limits at all, so the verdict cannot show that they are there."""
    with lab.start(OWN_KERNEL_CASES["limits-on-a-hidden-parent"].sandbox) as box:
        box.next_task()
        (parent,) = CGROUPS.glob("sandproof-*")
        limits = [(parent / f"{name}.max").read_text() for name in ("memory", "pids", "cpu")]
        assert limits == [f"{256 * MIB}\n", "128\n", "100000 100000\n"]
        assert int((parent / "pids.current").read_text()) > 0
    assert not parent.exists()


@pytest.mark.parametrize("case", OWN_KERNEL_CASES.values(), ids=OWN_KERNEL_CASES)
def test_verdict_and_exact_rules(lab, case):
    with lab.start(case.sandbox) as box:
        outcome = box.run("--format", "json", *case.arguments)
    assert (outcome.rules, outcome.gaps) == (case.rules, case.gaps), outcome.stdout
    assert (outcome.verdict, outcome.code) == (case.verdict, EXIT_CODES[case.verdict])
    assert case.subjects <= {finding["subject"] for finding in outcome.json["findings"]}
    assert outcome.proven == case.proven
