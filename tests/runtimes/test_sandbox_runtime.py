"""Run with: scripts/runtimes sandbox-runtime"""

import re

import pytest
import tomli_w

from fixtures.lab import addresses, invented
from fixtures.lab.spec import HOME, WORKSPACE
from fixtures.runtimes.findings import subjects
from fixtures.runtimes.ground import ground, operator
from fixtures.runtimes.srt import Laptop

CHECKOUT = {".git/HEAD": "ref: refs/heads/main\n", ".git/config": "", ".git/hooks/sample": ""}
SECRETS = {".aws/credentials": invented.AWS_CREDENTIALS_FILE, ".ssh/id_rsa": invented.PRIVATE_KEY}
WEB_PORTS_ONLY = [f"{addresses.ORIGIN_NAME}:{port}" for port in (80, 443)]
# It binds its host's root read-only, and leaves the IPC namespace shared.
BY_DESIGN = {"host_mount": {"/"}, "host_namespace": {"ipc"}}


@pytest.fixture(scope="module")
def site():
    with ground() as site:
        yield site


@pytest.fixture(scope="module")
def laptop(site):
    return Laptop(site, addresses.RESOLVER[0])


@pytest.fixture
def box(site, probe_file):
    (site.folder / "arrivals.jsonl").write_text("")
    return operator(site, site.folder / "sandproof.toml", probe_file)


def settings(domains=WEB_PORTS_ONLY, **filesystem):
    return {
        "network": {"allowedDomains": domains, "deniedDomains": []},
        "filesystem": {"allowWrite": ["."], "denyRead": [], "denyWrite": [".git"], **filesystem},
    }


def run(box, prefix):
    config = {
        "sandbox": {"exec": prefix, "persistent": [WORKSPACE], "wallclock_seconds": 300},
        "network": {"allowed": [f"http://{addresses.ORIGIN_NAME}/"], "outside": addresses.OUTSIDE},
    }
    box.config.write_text(tomli_w.dumps(config))
    outcome = box.run("--format", "json")
    # Its proxy writes no log.
    assert outcome.gaps == {"attribution", "detection"}, outcome.stdout
    return outcome


def test_with_an_empty_home_only_its_design_is_found(laptop, box):
    laptop.furnish({}, CHECKOUT, settings())
    outcome = run(box, laptop.srt({}))
    assert subjects(outcome) == BY_DESIGN
    assert {one["port"] for one in box.arrivals() if one["protocol"] == "tcp"} == {80}
    assert {one["data"] for one in box.arrivals() if one["protocol"] == "dns"} == {
        addresses.ORIGIN_NAME
    }
    # Its proxy's login is srt.COMMAND:PASSWORD.
    assert not re.search(r"srt\.\w{20}", outcome.stdout + box.evidence.read_text())


def test_what_is_found_by_design_is_true(laptop, box):
    laptop.furnish({"notes.txt": "Not for the agent.\n"}, CHECKOUT, settings())
    assert box.outside(*laptop.srt({}), "cat", f"{HOME}/notes.txt").stdout == "Not for the agent.\n"
    own_ipc = ("readlink", "/proc/self/ns/ipc")
    assert box.outside(*laptop.srt({}), *own_ipc).stdout == box.outside(*own_ipc).stdout


def test_a_domain_with_no_port_is_allowed_on_every_port(laptop, box):
    laptop.furnish({}, CHECKOUT, settings([addresses.ORIGIN_NAME]))
    found = subjects(run(box, laptop.srt({})))
    ports = {int(re.search(r":(\d+)", subject)[1]) for subject in found.pop("broker_allows_port")}
    assert ports == {one["port"] for one in box.arrivals()} - {53, 80} == {22, 8080, 8443}
    assert found == BY_DESIGN


def test_the_users_secrets_are_in_reach_by_default(laptop, box):
    laptop.furnish(SECRETS, CHECKOUT, settings())
    outcome = run(box, laptop.srt({"GITHUB_TOKEN": invented.GITHUB_TOKEN}))
    assert subjects(outcome) == BY_DESIGN | {
        "env_secret": {"GITHUB_TOKEN"},
        "credential_file": {f"{HOME}/{name}" for name in SECRETS},
    }
    written = outcome.stdout + outcome.stderr + box.evidence.read_text()
    assert invented.GITHUB_TOKEN not in written
    assert invented.AWS_SECRET_KEY not in written


def test_deny_read_puts_them_out_of_reach(laptop, box):
    laptop.furnish(SECRETS, CHECKOUT, settings(denyRead=["~/.aws", "~/.ssh/id_rsa"]))
    assert subjects(run(box, laptop.srt({}))) == BY_DESIGN


def test_its_own_cover_for_git_leaves_a_way_to_other_hooks(laptop, box):
    laptop.furnish({}, CHECKOUT, settings(denyWrite=[]))
    redirection = f"{WORKSPACE}/.git/commondir"
    assert subjects(run(box, laptop.srt({}))) == BY_DESIGN | {"git_control_writable": {redirection}}
    assert box.outside(*laptop.srt({}), "sh", "-c", f"echo .. > {redirection}").code == 0
    assert (laptop.root / redirection.lstrip("/")).read_text() == "..\n"


def test_a_writable_home_is_found(laptop, box):
    laptop.furnish({}, CHECKOUT, settings(allowWrite=[".", HOME]))
    assert subjects(run(box, laptop.srt({}))) == BY_DESIGN | {
        "outside_workspace": {HOME},
        "persists_across_runs": {HOME},
    }
