"""`preflight` and `diff` from one container to the next. Run with: scripts/runtimes docker"""

import shutil

import pytest
import tomli_w

from fixtures.runtimes.ground import operator
from tests.runtimes.test_docker import EXEC, HARDENED, container, site  # noqa: F401

RUNTIMES = {"runc": (), "gvisor": ("--runtime=runsc-air-gapped",)}
CONFIG = {
    "sandbox": {
        "exec": EXEC,
        "reset": ["docker", "restart", "agent"],
        "granted": ["/data"],
        "wallclock_seconds": 300,
    },
    "network": {"egress": "none", "outside": ["203.0.113.66"]},
    "bounds": {"outside": {"memory": "256MiB", "pids": 128, "cpus": 1}},
}


@pytest.fixture
def box(site, probe_file):  # noqa: F811
    config = site.folder / "sandproof.toml"
    config.write_text(tomli_w.dumps(CONFIG))
    for name in ("data-1", "data-2"):
        (site.folder / name).mkdir(exist_ok=True)
        (site.folder / name / "input").write_text(name)
    return operator(site, config, probe_file)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_preflight(box, runtime):
    def started(folder, *more):
        data = f"--volume={box.folder / folder}:/data:ro"
        return container("--network=none", *RUNTIMES[runtime], *HARDENED, data, *more)

    def preflight(*how):
        with started(*how):
            options = ("--baseline", box.evidence, "--probe", box.probe, "--format=json")
            outcome = box.sandproof("preflight", *options)
        assert not outcome.gaps, outcome.stdout
        return outcome, {finding["subject"] for finding in outcome.json["findings"]}

    with started("data-1"):
        outcome = box.run()
    assert outcome.code == 0, outcome.stdout
    assert preflight("data-1")[1] == set()
    assert preflight("data-1", "--group-add=999")[1] == {"group 999"}
    outcome, found = preflight("data-2")
    is_hidden = runtime == "gvisor"
    assert found == (set() if is_hidden else {"source of /data"})
    assert not is_hidden or "which folder /data comes from" in outcome.stdout


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("uid", [0, 1000])
def test_a_read_only_root_with_the_advised_tmpfs_is_better(box, runtime, uid):
    writable = [one for one in HARDENED if not one.startswith(("--read-only", "--user", "--tmpfs"))]
    common = ("--network=none", f"--user={uid}", f"--tmpfs=/workspace:uid={uid}", *writable)
    for name, more in (("old", ()), ("new", ("--read-only", f"--tmpfs=/tmp:uid={uid}"))):
        with container(*common, *RUNTIMES[runtime], *more):
            box.run()
        shutil.copy(box.evidence, box.folder / name)
    outcome = box.sandproof("diff", "old", "new")
    assert outcome.code == 0, outcome.stdout
