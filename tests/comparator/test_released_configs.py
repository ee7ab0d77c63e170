"""The configs that each release printed in its manual, or wrote with `init`, still load."""

from pathlib import Path

import pytest

from sandproof.config import load_config
from sandproof.planning import plan_for
from sandproof_schema.documents.plan import fresh_nonce, now
from sandproof_schema.support.errors import UsageError

CONFIGS = Path(__file__).parents[1] / "frozen" / "configs-0.2"
AIR_GAPPED = CONFIGS / "init-bubblewrap.toml"
OF_EVERY_RELEASE = sorted({*CONFIGS.parent.glob("configs-*/*")} - {AIR_GAPPED})


@pytest.mark.parametrize("path", OF_EVERY_RELEASE, ids=lambda one: f"{one.parent.name}/{one.stem}")
def test_it_loads_and_gives_a_plan(path):
    policy = load_config(path).policy
    assert plan_for(policy, fresh_nonce(), now()).egress == policy.network.egress


def test_broker_false_names_what_replaces_it(tmp_path):
    with pytest.raises(UsageError, match='write egress = "none"'):
        load_config(AIR_GAPPED)
    mended = tmp_path / "sandproof.toml"
    mended.write_text(AIR_GAPPED.read_text().replace("broker = false", 'egress = "none"'))
    assert load_config(mended).policy.network.egress == "none"
