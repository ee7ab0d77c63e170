"""The configs of an earlier release's manual still run."""

import shutil

import pytest

from fixtures.matrix.case import BASE
from tests.comparator.test_released_configs import CONFIGS


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(CONFIGS.glob("manual-*")), ids=lambda path: path.stem)
def test_it_gives_a_measured_result(lab, path):
    with lab.start(BASE) as box:
        config = shutil.copy(path, box.folder / "released.toml")
        arguments = ("--config", config, "--probe", box.probe, "--format", "json")
        outcome = box.sandproof("run", *arguments, "--", *box.exec)
    measured = {check for one in outcome.json["invariants"] for check in one["measured"]}
    assert {"environment", "mounts", "capabilities"} <= measured, outcome
