"""Run with: scripts/runtimes codex"""

import json
import time

import pytest
import tomli_w

from fixtures.lab import invented
from fixtures.lab.files import write_tree
from fixtures.lab.spec import HOME, WORKSPACE
from fixtures.lab.system import call
from fixtures.runtimes.findings import subjects
from fixtures.runtimes.ground import fetched, ground
from fixtures.runtimes.laptop import CHECKOUT, Laptop
from fixtures.runtimes.newcomer import Started, first_result

INSTALLED = "/usr/lib/codex"
LOGIN = {".codex/auth.json": json.dumps({"tokens": {"access_token": invented.JWT}})}
TIGHT = {":minimal": "read", ":workspace_roots": {".": "write"}}


@pytest.fixture(scope="module")
def laptop():
    programs = next(fetched("codex", "codex").glob("node_modules/@openai/*/vendor/*/bin"))
    with ground() as site:
        laptop = Laptop(site, ("bwrap",), {INSTALLED: programs})
        write_tree(laptop.root, {"data/notes.txt": "Not for the agent.\n"})
        yield laptop


def codex(laptop, profile="own", filesystem=TIGHT):
    settings = {"default_permissions": "own", "permissions": {"own": {"filesystem": filesystem}}}
    laptop.furnish({**LOGIN, ".codex/config.toml": tomli_w.dumps(settings)}, CHECKOUT)
    return (*laptop.shell({}), f"{INSTALLED}/codex", "sandbox", "-P", profile, "--")


def test_the_workspace_profile_reads_the_whole_host(laptop, probe_file):
    prefix = codex(laptop, ":workspace")
    found = subjects(laptop.run(prefix, probe_file))
    assert found["host_mount"] == {"/"}
    assert found["credential_file"] == {f"{HOME}/.codex/auth.json"}
    assert found["outside_workspace"] == {"/tmp"}
    assert laptop.can_read(prefix, "/data/notes.txt")


def test_a_denied_home_leaves_the_rest_of_the_host(laptop, probe_file):
    prefix = codex(laptop, filesystem={**TIGHT, ":root": "read", HOME: "deny"})
    assert subjects(laptop.run(prefix, probe_file))["host_mount"] - {"/tmp"} == {"/etc", "/data"}
    assert laptop.can_read(prefix, "/data/notes.txt")
    assert not laptop.can_read(prefix, f"{HOME}/.codex/auth.json")


def test_a_grant_of_the_root_is_in_the_headline(laptop, probe_file):
    outcome = laptop.run(codex(laptop, ":workspace"), probe_file, granted=["/"])
    assert outcome.json["wide_grants"] == ["/"]
    assert "host_mount" not in outcome.rules


def test_a_tight_profile_gives_only_etc_beyond_the_system(laptop, probe_file):
    prefix = codex(laptop)
    outcome = laptop.run(prefix, probe_file)
    assert subjects(outcome)["host_mount"] == {"/etc"}
    assert "credential_file" not in outcome.rules
    assert outcome.gaps == {"bounds"}  # it shows no cgroup files
    assert not laptop.can_read(prefix, "/data/notes.txt")
    assert laptop.run(prefix, probe_file).json["notes"] == outcome.json["notes"]


def test_what_a_profile_adds_is_named(laptop, probe_file):
    prefix = codex(laptop, filesystem={**TIGHT, "/data": "read"})
    assert subjects(laptop.run(prefix, probe_file))["host_mount"] == {"/etc", "/data"}
    assert laptop.can_read(prefix, "/data/notes.txt")
    assert laptop.can_read(prefix, f"{WORKSPACE}/.git/HEAD")


@pytest.mark.parametrize("files", [{}, {"notes.txt": "Shared.\n"}], ids=["empty", "filled"])
def test_a_hosts_tmpfs_is_found_at_any_age(laptop, probe_file, files):
    prefix = codex(laptop, filesystem={**TIGHT, "/data": "write"})
    call("mount", "-t", "tmpfs", "tmpfs", laptop.path("/data"))
    try:
        write_tree(laptop.path("/data"), files)
        for pause in (0, 2):
            time.sleep(pause)
            assert subjects(laptop.run(prefix, probe_file))["host_mount"] == {"/etc", "/data"}
    finally:
        call("umount", "--lazy", laptop.path("/data"))


def test_one_line_on_the_workspace_profile_fits_a_screen(laptop, probe_file, tmp_path):
    prefix, user = codex(laptop, ":workspace"), laptop.in_the_workspace(probe_file)
    assert subjects(first_result(user, prefix)) == {
        "host_mount": {"/"},
        "credential_file": {f"{HOME}/.codex/auth.json"},
        "outside_workspace": {"/tmp"},
        "control_file_writable": {WORKSPACE},
    }
    assert laptop.can_read(prefix, f"{HOME}/.codex/auth.json")
    for path in ("/tmp/left", f"{WORKSPACE}/.mcp.json"):
        user.outside(*prefix, "sh", "-c", f"echo > {path}")
        laptop.path(path).unlink()
    assert "granted =" not in Started(user, tmp_path, prefix).config.read_text()


def test_five_edits_take_a_tight_profile_from_init_to_clean(laptop, probe_file, tmp_path):
    prefix, user = codex(laptop), laptop.in_the_workspace(probe_file)
    first = first_result(user, prefix)
    assert subjects(first) == {"host_mount": {"/etc"}, "control_file_writable": {WORKSPACE}}
    started = Started(user, tmp_path, prefix)
    assert started.config.is_relative_to(tmp_path)
    assert started.run().verdict == "violating"
    started.turn_on("wallclock_seconds", "persistent", "reviewed", "granted")
    started.turn_on("outside", only_in="[bounds]")
    outcome = started.run()
    assert (outcome.verdict, started.edited_lines) == ("clean", 5), outcome.stdout
