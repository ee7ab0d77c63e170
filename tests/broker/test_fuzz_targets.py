"""Keeps the fuzz targets in step with the code, with no need for the fuzzer."""

import pytest

from fuzz.targets import TARGETS


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_each_target_passes_its_own_seeds(target):
    assert target.seeds
    for seed in target.seeds:
        target.check(seed)
