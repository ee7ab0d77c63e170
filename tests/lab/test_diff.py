"""The diff of real runs."""

from dataclasses import replace
from itertools import pairwise

import pytest

import sandproof
from fixtures.lab.spec import Broker, HostFolder
from fixtures.leaky import LEAKY
from fixtures.matrix.broker import STAGING
from fixtures.matrix.case import BASE
from fixtures.reference import REFERENCE

NOTHING = {"new": [], "fixed": [], "excused": [], "unmeasured": [], "moved": []}


def runs(lab, sandbox, count=1):
    with lab.start(sandbox) as box:
        return [(box.run(), sandproof.check(box.evidence))[1] for _ in range(count)]


def changes(old, new):
    comparison = sandproof.diff(old, new)
    return comparison.exit_code, comparison.difference.model_dump(include=set(NOTHING))


@pytest.mark.parametrize("pairs", [1, pytest.param(20, marks=pytest.mark.slow)])
@pytest.mark.parametrize("sandbox", [REFERENCE, LEAKY], ids=lambda sandbox: sandbox.name)
@pytest.mark.slow
def test_an_unchanged_sandbox_shows_no_change(lab, sandbox, pairs):
    results = runs(lab, sandbox, pairs + 1)
    assert [changes(*pair) for pair in pairwise(results)] == [(0, NOTHING)] * pairs
    assert len({result.render("json") for result in results}) == 1
    (with_other_ids_and_host_paths,) = runs(lab, sandbox)
    assert changes(results[0], with_other_ids_and_host_paths) == (0, NOTHING)


@pytest.mark.slow
def test_one_more_mount_shows_exactly_that(lab):
    (old,), (new,) = runs(lab, BASE), runs(lab, BASE.with_mounts(HostFolder("/data")))
    code, found = changes(old, new)
    assert [(one["rule"], one["subject"]) for one in found["new"]] == [("host_mount", "/data")]
    assert (code, found | {"new": []}) == (1, NOTHING)


@pytest.mark.slow
def test_stopping_the_broker_loses_coverage_and_fixes_nothing(lab):
    (old,), (new,) = runs(lab, STAGING), runs(lab, replace(STAGING, broker=Broker(running=False)))
    code, found = changes(old, new)
    lost = {one["rule"] for one in found["unmeasured"]}
    assert lost == {
        *("c2_channel", "broker_control", "allowlist", "allowlist_entries", "misrouting"),
        *("request_log", "alerts"),
    }
    assert (code, found | {"unmeasured": []}) == (3, NOTHING)
