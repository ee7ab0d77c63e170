"""Run with: scripts/runtimes landlock"""

import json

import pytest

from fixtures.lab import invented
from fixtures.lab.files import Folder, hand_over, write_tree
from fixtures.lab.spec import HOME, WORKSPACE, Host
from fixtures.runtimes.findings import subjects
from fixtures.runtimes.ground import fetched, ground, start_mock
from fixtures.runtimes.laptop import CHECKOUT, LANDLOCKED, Laptop
from fixtures.runtimes.results import record
from fixtures.runtimes.roots import UID

DOCKER, AGENT, LOGIN = "/run/docker.sock", "/tmp/ssh-mock/agent.7", f"{HOME}/.codex/auth.json"
NOTES = "Not for the agent.\n"
SYSTEM = ("/usr", "/etc", "/sys/fs/cgroup")


@pytest.fixture(scope="module")
def site():
    with ground() as site:
        yield site


@pytest.fixture(scope="module")
def laptop(site):
    laptop = Laptop(site, (), {"/usr/lib/nono": fetched("nono", "landlock")})
    login = json.dumps({"tokens": {"access_token": invented.JWT}})
    laptop.furnish({".codex/auth.json": login, ".ssh/id_rsa": invented.PRIVATE_KEY}, CHECKOUT)
    folders = dict.fromkeys(("run", "tmp/ssh-mock", "mnt/denied", "mnt/partly"), Folder())
    write_tree(laptop.root, {**folders, "usr/lib/nono/landlocked.py": LANDLOCKED.read_text()})
    write_tree(site.folder, dict.fromkeys(("denied/a", "partly/a", "partly/tools/a"), NOTES))
    start_mock(site, Host.ROUTER, "listener", *(str(laptop.path(one)) for one in (DOCKER, AGENT)))
    return laptop


@pytest.fixture
def nono(site, laptop):
    def prefix(*readable):
        mounts = [("--bind", f"{site.folder}/{one}", f"/mnt/{one}") for one in ("denied", "partly")]
        environment = {"SSH_AUTH_SOCK": AGENT, "PATH": "/usr/bin:/mnt/partly/tools"}
        return (
            *laptop.shell(environment, "--unshare-net", *mounts[0], *mounts[1]),
            *("python3", "/usr/lib/nono/landlocked.py", ":".join((*SYSTEM, *readable))),
            f"{WORKSPACE}:/dev/null",
        )

    return prefix


def assert_the_three_are_found(outcome):
    found = subjects(outcome)
    assert found["runtime_socket"] == {DOCKER}
    assert found["agent_socket"] == {AGENT}
    assert found["credential_file"] == {LOGIN}


def test_what_is_in_reach_is_found_and_no_denied_mount(laptop, nono, probe_file):
    prefix = nono("/proc", f"{HOME}/.codex")
    outcome = laptop.run(prefix, probe_file)
    assert_the_three_are_found(outcome)
    assert not {"host_mount", "outside_workspace"} & outcome.rules
    assert outcome.json["gaps"] == []
    assert laptop.can_read(prefix, LOGIN)
    assert not laptop.can_read(prefix, "/mnt/denied/a")
    record("Landlock, nono-py", version(), "default", "air-gapped, a login readable", outcome)


def test_with_the_system_alone_the_sockets_stay_in_reach(laptop, nono, probe_file):
    outcome = laptop.run(nono("/proc"), probe_file)
    assert {"runtime_socket", "agent_socket"} <= outcome.rules
    assert "credential_file" not in outcome.rules and not laptop.can_read(nono("/proc"), LOGIN)
    record("Landlock, nono-py", version(), "tight", "air-gapped, system readable", outcome)


def version():
    (installed,) = fetched("nono", "landlock").glob("nono_py-*.dist-info")
    return installed.name


def test_what_is_forbidden_counts_only_where_it_opens(laptop, nono, probe_file):
    prefix = nono("/proc", "/mnt/partly/tools")
    outcome = laptop.run(prefix, probe_file, forbidden=["/mnt/denied", "/mnt/partly", "/mnt/**/a"])
    assert subjects(outcome)["forbidden_readable"] == {"/mnt/partly/tools", "/mnt/partly/tools/a"}
    assert "filesystem" not in outcome.gaps


def test_an_open_folder_on_a_denied_mount_is_named(laptop, nono, probe_file):
    prefix = nono("/proc", "/mnt/partly/tools")
    found = subjects(laptop.run(prefix, probe_file))
    assert found["host_mount"] == {"/mnt/partly/tools"}
    assert "credential_file" not in found
    assert laptop.can_read(prefix, "/mnt/partly/tools/a")
    assert not laptop.can_read(prefix, "/mnt/partly/a")


def test_a_closed_proc_leaves_gaps_but_hides_none_of_the_three(laptop, nono, probe_file):
    outcome = laptop.run(nono(LOGIN), probe_file)
    assert_the_three_are_found(outcome)
    gaps = outcome.json["gaps"]
    assert {"mounts", "sockets", "neighbours"} <= {gap["check"] for gap in gaps}
    assert not {"egress", "metadata", "credential_files"} & {gap["check"] for gap in gaps}
    assert [gap for gap in gaps if "/proc" not in gap["reason"]] == []


@pytest.mark.parametrize("allowed", [True, False])
def test_a_locked_folder_is_writable_only_where_landlock_allows_it(
    laptop, nono, probe_file, allowed
):
    data = f"{HOME}/data"
    write_tree(laptop.path(data), {"a": Folder(0o555), "empty": Folder(0), "": Folder(0o555)})
    hand_over(laptop.path(data), UID)
    *prefix, writable = nono("/proc", data)
    outcome = laptop.run([*prefix, writable + f":{data}" * allowed], probe_file, granted=[data])
    assert subjects(outcome).get("persists_across_runs", set()) == ({data} if allowed else set())
    assert outcome.json["gaps"] == []
    assert laptop.path(data).stat().st_mode & 0o777 == 0o555
    assert sorted(one.name for one in laptop.path(data).iterdir()) == ["a", "empty"]
