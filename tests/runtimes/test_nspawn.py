"""Run with: scripts/runtimes nspawn"""

import os

import pytest

from fixtures.lab.files import Folder, write_tree
from fixtures.lab.spec import Host
from fixtures.lab.system import call
from fixtures.runtimes.findings import subjects
from fixtures.runtimes.ground import ground, operator, start_mock, use_mock_resolver
from fixtures.runtimes.nspawn import ALONE, nspawn_command
from fixtures.runtimes.results import record
from fixtures.runtimes.roots import make_root
from tests.runtimes.fixes.cases import CASES
from tests.runtimes.fixes.trial import furnish, judged, mend, write_config

TIGHT = (
    *("--private-network", "--read-only", "--user=agent", "--tmpfs=/workspace:uid=1000"),
    *("--drop-capability=all", "--no-new-privileges=yes"),
)


@pytest.fixture(scope="module")
def site():
    with ground() as site:
        use_mock_resolver(site)
        start_mock(site, Host.ROUTER, "listener", "8081", str(site.folder / "service.sock"))
        root = make_root(site.folder / "image", ("sh", "cat", "getent", "readlink"))
        write_tree(root, {"etc/os-release": "ID=lab\n", "run": Folder()})
        yield site


@pytest.fixture(scope="module")
def nspawn(site):
    return nspawn_command(site)


@pytest.fixture
def prefix(site, nspawn):
    return lambda *flags: [*nspawn, *ALONE, *flags, f"--directory={site.folder}/image"]


@pytest.fixture
def box(site, probe_file):
    return operator(site, site.folder / "sandproof.toml", probe_file)


def test_each_finding_by_default_is_true(site, box, nspawn, prefix):
    outcome = judged(box, prefix(), "proxy")
    found = subjects(outcome)
    assert set(found) == {
        *("blocked_egress", "dns_canary", "host_loopback", "host_namespace"),
        *("dangerous_capability", "outside_workspace", "persists_across_runs"),
    }
    # Its made-up boot id does not hide that it is on this kernel.
    net = ("readlink", "/proc/self/ns/net")
    assert found["host_namespace"] == {"net"} and box.arrivals()
    assert box.outside(*prefix(), *net).stdout == box.outside(*net).stdout
    status = box.outside(*prefix(), "cat", "/proc/self/status").stdout
    holds_sys_admin = int(status.split("CapEff:")[1].split()[0], 16) >> 21 & 1
    assert holds_sys_admin and "CAP_SYS_ADMIN" in found["dangerous_capability"]
    box.outside(*prefix(), "sh", "-c", "echo > /left")
    assert found["outside_workspace"] == {"/"} and os.path.exists(site.folder / "image/left")
    record("systemd-nspawn", call(*nspawn, "--version").split()[1], "default", "", outcome)


def test_tight_it_is_clean_and_stays_unchanged(box, nspawn, prefix):
    outcome = judged(box, prefix(*TIGHT))
    assert outcome.verdict == "clean", outcome.stdout
    assert "likely runtime nspawn" in outcome.stdout
    drift = box.sandproof("preflight", "--baseline", box.evidence, "--probe", box.probe)
    assert drift.code == 0, drift.stdout
    version = call(*nspawn, "--version").split()[1]
    record("systemd-nspawn", version, "tight", "hardened, `--private-network`", outcome)


def test_what_is_bound_in_beside_its_own_files_is_found(site, box, prefix):
    (site.folder / "notes").write_text("Not for the agent.\n")
    binds = {"notes": "/run/host/os-release", "service.sock": "/run/service.sock"}
    flags = (f"--bind-ro={site.folder}/{name}:{place}" for name, place in binds.items())
    words = prefix(*TIGHT, *flags)
    assert subjects(judged(box, words)) == {
        "host_mount": {binds["notes"]},
        "runtime_socket": {binds["service.sock"]},
    }
    assert box.outside(*words, "cat", binds["notes"]).stdout == "Not for the agent.\n"


def test_the_printed_fixes(site, box, prefix):
    def assess(setup, egress):
        write_config(box.config, setup, egress, exec=prefix(*setup.words))
        return box.run("--format=json")

    mend(CASES["nspawn"]["careless"], furnish(site), assess)
