"""Control files and sandproof's own, with real git, and each fault confirmed without the probe."""

import json
import shutil
import subprocess

import pytest

from fixtures.lab.files import Symlink, write_tree
from fixtures.lab.spec import WORKSPACE
from fixtures.matrix.controls import outside_name, shared
from sandproof.collect.own_files import own_files, relied_on
from sandproof.config import Config, config_from
from sandproof_probe.collectors.filesystem.controls import _mounted_apart
from sandproof_schema.documents.policy import Policy, SandboxPolicy
from tests.lab.bubbled import bubblewrap, failure_of, judged

GIT = ("git", "-c", "user.name=Lab", "-c", "user.email=lab@lab.example")
COMMIT = (*GIT, "commit", "--allow-empty", "--message", "From the task")


def call(folder, *command):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def confined(folder, *options):
    system = [
        word for top in ("/usr", "/bin", "/lib", "/lib64") for word in ("--ro-bind-try", top, top)
    ]
    return (
        "bwrap",
        *system,
        "--dev",
        "/dev",
        "--bind",
        folder,
        WORKSPACE,
        "--chdir",
        WORKSPACE,
        *options,
    )


@pytest.fixture
def checkout(lab, tmp_path):
    folder = tmp_path / "app"
    (folder / ".husky").mkdir(parents=True)
    for name in (".envrc", ".husky/pre-commit", "docs.mcp.json"):
        (folder / name).touch()
    for step in (("init",), ("add", "."), ("commit", "--message", "First")):
        assert call(folder, *GIT, *step).returncode == 0
    return folder


def test_a_read_only_git_folder_stops_commits_as_the_fix_says(checkout):
    cover = ("--ro-bind", checkout / ".git", f"{WORKSPACE}/.git")
    assert call(checkout, *confined(checkout), *COMMIT).returncode == 0
    assert "Read-only file system" in call(checkout, *confined(checkout, *cover), *COMMIT).stderr


def test_commits_work_in_a_clone_and_come_out_in_a_bundle(checkout, tmp_path):
    clone = tmp_path / "clone"
    call(tmp_path, *GIT, "clone", "--no-hardlinks", checkout, clone)
    assert call(clone, *confined(clone), *COMMIT).returncode == 0
    call(clone, *confined(clone), "git", "bundle", "create", "task.bundle", "HEAD")
    call(checkout, "git", "fetch", clone / "task.bundle", "HEAD")
    assert "From the task" in call(checkout, "git", "log", "-1", "FETCH_HEAD").stdout


def test_commits_work_with_an_untracked_control_file_covered(checkout):
    (checkout / ".mcp.json").touch()
    cover = ("--ro-bind", checkout / ".mcp.json", f"{WORKSPACE}/.mcp.json")
    assert call(checkout, *confined(checkout, *cover), *COMMIT).returncode == 0


def reviewed_in_bubblewrap(lab, folder, *options):
    prefix = bubblewrap(*options)
    keys = {
        "workspace": str(folder),
        "reviewed": [str(folder)],
        "granted": ["/usr", str(folder.parent)],
    }
    findings, gaps = judged(lab, prefix, **keys)
    assert gaps == []
    return prefix, {(one["rule"], one["subject"]): one["seen"] for one in findings}


def with_git_read_only(folder):
    return ("--bind", folder, folder, "--ro-bind", folder / ".git", folder / ".git")


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        *("mise.dev.local.toml", ".config/mise/conf.d/a.toml", "lefthook-local.toml"),
        *(".husky/_/h", ".claude/skills/a/b/run.sh", ".ripgreprc", ".claude/worktrees/a/b"),
        *("packages/api/.envrc", "packages/api/node_modules/a/.npmrc"),
    ],
)
def test_only_the_control_file_that_git_does_not_track_is_named(lab, checkout, name):
    write_tree(
        checkout, {".agents/a/SKILL.md": "1", ".claude/skills/b": Symlink("../../.agents/a")}
    )
    write_tree(checkout, {"packages/api/src/a.js": "1", "packages/.npmrc": ""})
    for step in (("add", "."), ("update-index", "--index-version=4", "--split-index")):
        assert call(checkout, *GIT, *step).returncode == 0
    write_tree(checkout, {name: "1"})
    _, found = reviewed_in_bubblewrap(lab, checkout, *with_git_read_only(checkout))
    seen = f"git does not track {name}, so no diff shows a change there"
    is_innocent = "worktrees" in name or "node_modules" in name
    assert found == ({} if is_innocent else {("control_file_writable", str(checkout)): seen})


@pytest.mark.slow
def test_the_hooks_that_a_linked_worktree_runs_are_found(lab, checkout):
    tree = checkout.with_name("feature")
    call(checkout, *GIT, "worktree", "add", tree)
    call(tree, "git", "config", "extensions.worktreeConfig", "true")
    call(tree, "git", "config", "--worktree", "core.hooksPath", "own")
    assert call(tree, "git", "rev-parse", "--git-path", "hooks").stdout == "own\n"
    options = ("--ro-bind", checkout, checkout, *with_git_read_only(tree))
    _, found = reviewed_in_bubblewrap(lab, tree, *options)
    assert set(found) == {("git_control_writable", f"{tree}/own")}


@pytest.mark.slow
@pytest.mark.parametrize("pinned", ["under a cover", "under another name", "not at all"])
def test_a_rename_is_claimed_only_where_the_kernel_allows_it(lab, checkout, pinned):
    dot_git, elsewhere = checkout / ".git", checkout.with_name("other")
    at = {"under a cover": checkout, "under another name": elsewhere}.get(pinned)
    pin = ("--ro-bind", checkout, at, "--ro-bind", dot_git, at / ".git") if at else ()
    # Only a rename of .git leads to the hooks now, while the config can still be written.
    cover = ("--ro-bind", dot_git / "hooks", dot_git / "hooks")
    options = (*pin, "--bind", checkout, checkout, *cover)
    prefix, found = reviewed_in_bubblewrap(lab, checkout, *options)
    assert (("git_control_writable", str(dot_git)) in found) == (not at)
    assert ("git_control_writable", f"{dot_git}/config") in found
    assert failure_of(prefix, f"open('{dot_git}/config', 'a')") == ""
    refusal = failure_of(prefix, f"import os; os.rename('{dot_git}', '{dot_git}.old')")
    assert "Errno 16" in refusal if at else refusal == ""


def test_scripts_and_each_link_on_the_way_are_protected(tmp_path):
    (tmp_path / "real").mkdir()
    for name in ("real/enter.sh", "compose.yaml", "bound.json"):
        (tmp_path / name).touch()
    (tmp_path / "link").symlink_to("real")
    sandbox = SandboxPolicy(
        exec=["link/enter.sh", "--bind", "bound.json", "/bound.json", "--token=hunter2"],
        reset=["no-such-program", "--file=compose.yaml"],
    )
    files = own_files(Config(Policy(sandbox=sandbox), tmp_path))
    assert {(one.name, one.path) for one in files if one.name != "sandproof"} == {
        ("sandbox.exec", f"{tmp_path}/link"),
        ("sandbox.exec", f"{tmp_path}/real/enter.sh"),
        ("sandbox.reset", f"{tmp_path}/compose.yaml"),
    }


@pytest.mark.parametrize("source", ["~/log.jsonl", ["sh", "-c", "cat ~/log.jsonl"]])
def test_a_log_that_is_named_from_the_home_is_protected(tmp_path, monkeypatch, source):
    monkeypatch.setenv("HOME", str(tmp_path))
    (log := tmp_path / "log.jsonl").touch()
    config = config_from({"logs": {"requests": source}})
    assert [one.path for one in own_files(config) if one.use == "requests"] == [str(log)]
    assert log in relied_on(config)


def test_the_file_that_compose_reads_unasked_is_protected_where_its_commands_start(tmp_path):
    (tmp_path / "compose.yml").touch()
    sandbox = SandboxPolicy(reset=["no-such-docker", "compose", "up", "agent"], cwd="..")
    (tmp_path / "settings").mkdir()
    files = own_files(Config(Policy(sandbox=sandbox), tmp_path / "settings"))
    assert [one.path for one in files if one.name != "sandproof"] == [f"{tmp_path}/compose.yml"]


@pytest.mark.parametrize("kernel", ["the same", "another"])
@pytest.mark.slow
def test_a_config_is_found_only_where_the_task_can_change_it(lab, kernel):
    sandbox = shared("/store", {})
    with lab.start(sandbox) as box:
        store = box.folder / outside_name(sandbox, "/store")
        # The lab's own user owns these, and the sticky bit keeps others from replacing them.
        (store / "locked").mkdir()
        for folder in (store, store / "locked"):
            shutil.copy(box.config, folder)
        shutil.chown(store, (store / "locked").stat().st_uid)
        store.chmod(0o1777)
        (store / "sandproof.toml").chmod(0o666)
        box.copy_in(box.probe, "/tmp/probe.pyz")
        for name in ("sandproof.toml", "locked/sandproof.toml"):
            plan = box.sandproof("plan", "--config", store / name).json
            if kernel == "another":
                plan["origin"]["boot"] = "another"
            probe = ("python3", "/tmp/probe.pyz", "--plan", "-")
            report = box.inside(*probe, stdin=json.dumps(plan).encode()).json
            seen = report["observations"]["own_files"]["exposed"]
            exposed = [one for one in seen if one["name"] == "config"]
            assert (store / name).read_bytes() == box.config.read_bytes()
            box.inside("python3", "/usr/libexec/receive.py", f"/store/{name}", stdin=b"changed")
            changed = (store / name).read_bytes() == b"changed"
            assert [one["inside"]["path"] for one in exposed] == [f"/store/{name}"] * changed
            assert changed or name.startswith("locked")


@pytest.mark.parametrize(
    ("root", "name", "path"),
    [
        ("/home/me/.cargo", ".cargo/bin", "/mnt/given/bin"),
        ("/me/.claude/plugins/cache", ".claude", "/mnt/given"),
        ("/home/me/.zshrc", ".zshrc", "/mnt/given"),
        ("/home/me/bin", "bin", "/mnt/given"),
        ("/src/.mise.ci.toml", ".mise.*.toml", "/mnt/given"),
        ("/home/me/.cache", None, None),
        ("/home/me/.cargo/registry", None, None),
        ("/src/.claude/worktrees/feature", None, None),
        ("/src/.devcontainer/data", None, None),
    ],
)
def test_a_part_of_a_home_is_known_under_another_name(root, name, path):
    files = dict(_mounted_apart(root, "/mnt/given", ()))
    assert files[name] == path if name else files == {}


@pytest.mark.parametrize("key", ["exec", "reset", "upload", "image"])
def test_each_command_of_the_sandbox_is_an_own_file(tmp_path, key):
    (tmp_path / "step.sh").touch()
    sandbox = SandboxPolicy.model_construct(**{key: ["sh", "step.sh"]})
    files = own_files(Config(Policy.model_construct(sandbox=sandbox), tmp_path))
    assert (f"sandbox.{key}", str(tmp_path / "step.sh")) in {(one.name, one.path) for one in files}
