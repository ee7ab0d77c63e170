from pathlib import Path

import pytest

from fixtures.runtimes.configs import turn_on
from sandproof.config import load_config
from sandproof.judge import watch_prefix

RUN = "run --rm -i --network host --user 0"


@pytest.mark.parametrize(
    ("exec_prefix", "proposed"),
    [
        ("docker exec -i agent", f"docker {RUN} IMAGE"),
        ("docker", f"docker {RUN} IMAGE"),
        ("docker compose -f a.yaml exec -T agent", f"docker {RUN} IMAGE"),
        ("docker-compose -f a.yaml exec -T agent", f"docker {RUN} IMAGE"),
        ("ssh box docker --context a exec -i agent", f"ssh box docker --context a {RUN} IMAGE"),
        ("sudo podman exec -i agent", f"sudo podman {RUN} --cap-add NET_RAW IMAGE"),
        ("kubectl exec -i docker --", "ssh NODE sudo"),
        ("ssh -T agent@sandbox.example", "ssh HOST sudo"),
        ("bwrap --unshare-all --", "sudo"),
        ("", "sudo"),
    ],
)
def test_the_prefix_fits_the_runtime(exec_prefix, proposed):
    assert watch_prefix(exec_prefix.split()).words == proposed.split()


def test_init_proposes_it_and_leaves_it_off(cli):
    assert cli("init", "--runtime", "docker", "--output", "new.toml").code == 0
    path = Path("new.toml")
    assert load_config(path).policy.network.watch is None
    turn_on(path, "watch")
    assert load_config(path).policy.network.watch == f"docker {RUN} IMAGE".split()
