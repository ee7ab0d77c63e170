"""What `scaffold` writes and refuses. tests/runtimes/test_scaffold.py runs it."""

import os
import shlex
import stat
import zipfile
from pathlib import Path

import pytest
import yaml

from fixtures.lab.system import call
from sandproof.config import load_config
from sandproof.scaffold import hosts
from sandproof.scaffold.apis import apis_from
from sandproof_broker.secrets.policy import PolicyFile
from sandproof_schema.protocols.capabilities import allows
from sandproof_schema.support.settings import load_settings

ANTHROPIC = "--api=model=https://api.anthropic.com"
COMMIT = ("git", "-c", "user.name=a", "-c", "user.email=a@b.example", "commit", "--allow-empty")


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """What each name resolves to."""
    known = {}
    monkeypatch.setattr(hosts, "looked_up", lambda *_: known)
    return known


@pytest.fixture
def scaffold(cli):
    return lambda *more, folder="box": cli("scaffold", folder, "--image", "any:1", *more)


@pytest.fixture
def project(tmp_path):
    call("git", "init", "--initial-branch=main", tmp_path / "project")
    call(*COMMIT, "-m", "first", cwd=tmp_path / "project")
    return tmp_path / "project"


def services(folder="box"):
    return yaml.safe_load(Path(folder, "compose.yaml").read_text())["services"]


def tree(folder):
    return {one: one.is_file() and one.read_bytes() for one in Path(folder).rglob("*")}


def test_the_files_agree_with_each_other(scaffold, project):
    outcome = scaffold(ANTHROPIC, "--allow=https://Mirror.example./simple/", "--project", project)
    assert outcome.code == 0, outcome
    policy, (agent, proxy, secrets, _) = (
        load_config(Path("box/sandproof.toml")).policy,
        (services().values()),
    )
    assert policy.network.allowed == ["https://mirror.example/simple/"]
    assert shlex.split(proxy["entrypoint"])[-2:] == ["--allow", "mirror.example:443"]
    assert str(int(policy.sandbox.wallclock_seconds)) in agent["entrypoint"]
    assert agent["environment"]["ANTHROPIC_BASE_URL"] == f"{policy.secrets.broker}/forward/model"
    (capability,) = load_settings(Path("box/secrets.toml"), PolicyFile).capabilities
    assert (capability.header, capability.file) == ("x-api-key: {value}", "keys/model")
    assert [one for one in (agent, proxy, secrets) if "keys" in str(one["volumes"])] == [secrets]
    assert "refs/heads/main" in call("git", "ls-remote", "box/given/project.bundle")
    assert "cat > keys/model" in outcome.stdout and "./task save" in outcome.stdout


def test_it_writes_no_part_that_was_not_asked_for(scaffold):
    outcome = scaffold("--broker-image=mine@sha256:" + "0" * 64)
    assert {str(one.relative_to("box")) for one, content in tree("box").items() if content} == {
        *("compose.yaml", "sandproof.toml", "given/start.py", "logs/.gitignore")
    }
    written = outcome.stdout + Path("box/compose.yaml").read_text()
    assert not any(word in written for word in ("secrets", "bundle", "build"))


def test_the_brokers_wheel_is_this_sandproof(scaffold):
    scaffold()
    (path,) = Path("box/brokers").glob("*.whl")
    assert path.name in Path("box/brokers/Dockerfile").read_text()
    names = zipfile.ZipFile(path).namelist()
    assert "sandproof_broker/refuse_dns.py" in names
    assert not any(name.endswith(".pyc") for name in names)


def test_keys_are_private_and_what_is_given_is_not_whatever_the_umask(scaffold, project):
    for umask in (0, 0o077):
        before = os.umask(umask)
        try:
            scaffold(ANTHROPIC, "--project", project, folder=f"box{umask}")
        finally:
            os.umask(before)
        places = ("keys", "keys/model", "given", "given/start.py", "given/project.bundle")
        modes = [stat.S_IMODE(os.stat(f"box{umask}/{one}").st_mode) for one in places]
        assert modes == [0o700, 0o600, 0o755, 0o644, 0o644]


def test_git_ignores_keys_logs_and_bundles_inside_a_project(scaffold, project):
    scaffold(ANTHROPIC, "--project", project, "--broker-image=any", folder=project / "box")
    (project / "box/logs/broker/requests.jsonl").touch()
    untracked = call("git", "ls-files", "--others", "--exclude-standard", cwd=project)
    assert not any(word in untracked for word in ("keys", "logs", ".bundle", "work/"))
    assert "box/compose.yaml" in untracked


@pytest.mark.parametrize(
    "name",
    [
        *("compose.yaml", "docker-compose.yml", "compose.override.yaml", "sandproof.toml", "task"),
        *("secrets.toml", "given/project.bundle", "logs", "keys", "brokers/Dockerfile"),
    ],
)
@pytest.mark.parametrize("is_link", [False, True])
def test_it_overwrites_nothing_and_then_writes_nothing(scaffold, project, name, is_link):
    path = Path("box", name)
    path.parent.mkdir(parents=True)
    path.symlink_to("nowhere") if is_link else path.write_text("mine")
    before = tree("box")
    outcome = scaffold(ANTHROPIC, "--project", project)
    assert (outcome.code, name in outcome.stderr, tree("box")) == (2, True, before)


@pytest.mark.parametrize("name", ["given", "logs", "work"])
def test_it_takes_over_no_folder_that_is_in_use(scaffold, project, name):
    Path("box", name).mkdir(parents=True)
    Path("box", name, ".mine").write_text("mine")
    before = tree("box")
    outcome = scaffold("--project", project)
    assert (outcome.code, "already holds files" in outcome.stderr, tree("box")) == (2, True, before)


def test_a_key_that_is_already_there_is_kept(scaffold):
    Path("box/keys").mkdir(parents=True)
    Path("box/keys/model").write_text("mine")
    outcome = scaffold(ANTHROPIC)
    assert (outcome.code, Path("box/keys/model").read_text()) == (0, "mine")
    assert "cat >" not in outcome.stdout


def test_a_failure_half_way_leaves_nothing(scaffold, project):
    (project / "file").write_text("text")
    call("git", "add", "file", cwd=project)
    call(*COMMIT, "-m", "second", cwd=project)
    blob = call("git", "rev-parse", "HEAD:file", cwd=project).strip()
    (project / ".git/objects" / blob[:2] / blob[2:]).unlink()
    outcome = scaffold("--project", project, folder="new/box")
    assert (outcome.code, "git fsck" in outcome.stderr, os.path.exists("new")) == (3, True, False)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--allow=mirror.example", "http:// or https://"),
        ("--allow=socks5://mirror.example", "http:// or https://"),
        ("--allow=https://*.example.com", "of one host"),
        ("--allow=https://a.example$HOME", "of one host"),
        ("--allow=https://me:hunter2@mirror.example/", "without a login"),
        ("--allow=https://mirror.example/?key=hunter2", "without a login"),
        ("--allow=http://localhost:8080", "the container itself"),
        ("--allow=http://0x7f.1", "the container itself"),
        ("--allow=http://169.254.169.254/", "metadata"),
        ("--api=https://api.anthropic.com", "a name of your choice"),
        ("--api=../up=https://api.example", "a name of your choice"),
        ("--api=canary=https://api.example", "a name of your choice"),
        ("--api=MODEL=https://api.example", "named twice"),
        ("--api=a=https://api.example/v1/../admin", "never forwarded"),
        ("--api=a=https://me:hunter2@api.example", "without a login"),
        ("--api=a=http://8.8.8.8", "needs https"),
        ("--image=a\nprivileged: true", "an image's name"),
        ("--broker-image=${OTHER}", "an image's name"),
        ("--project=nowhere", "no folder"),
        ("--project=.", "no git checkout"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(scaffold, option, cause):
    outcome = scaffold(ANTHROPIC, option)
    assert (outcome.code, cause in outcome.stderr, os.path.exists("box")) == (2, True, False)
    assert "hunter2" not in outcome.stderr


def test_a_project_that_cannot_be_cloned_whole_is_refused(scaffold, project):
    (project / "part").mkdir()
    call(*COMMIT, "-m", "second", cwd=project)
    call("git", "clone", "--depth=1", f"file://{project}", "shallow")
    call("git", "init", "unborn")
    causes = {"project/part": "whole checkout", "shallow": "--unshallow", "unborn": "no commit"}
    for path, cause in causes.items():
        assert cause in scaffold("--project", path).stderr


def test_only_a_private_address_of_an_allowed_host_is_opened(scaffold, names):
    names["mirror.example"] = ["10.1.2.3", "8.8.8.8", "127.0.0.1", "169.254.169.254", "fe80::1"]
    outcome = scaffold("--allow=http://mirror.example", "--allow=http://[2001:db8::1]:81/")
    words = shlex.split(services()["broker"]["entrypoint"])
    assert words[words.index("--allow") + 1 :: 2] == [
        *("mirror.example:80", "[2001:db8::1]:81", "10.1.2.3", "2001:db8::1")
    ]
    assert "10.1.2.3" in outcome.stdout


@pytest.mark.parametrize(
    ("argument", "variable", "base", "call"),
    [
        ("m=https://api.anthropic.com", "ANTHROPIC_BASE_URL", "", "/v1/messages"),
        ("m=https://API.anthropic.com/v1/", "ANTHROPIC_BASE_URL", "", "/v1/messages"),
        ("m=https://api.anthropic.com/v1/messages", "ANTHROPIC_BASE_URL", "", "/v1/messages"),
        ("claude=https://gate.example/team", "ANTHROPIC_BASE_URL", "/team", "/v1/messages"),
        ("claude=https://api.openai.com", "OPENAI_BASE_URL", "/v1", "/chat/completions"),
        ("m=https://eu.api.openai.com/v1", "OPENAI_BASE_URL", "/v1", "/responses"),
        ("my-llm=https://llm.example/api/v4", "MY_LLM_BASE_URL", "/api/v4", "/chat/completions"),
        ("m=https://notapi.openai.com", "M_BASE_URL", "/v1", "/chat/completions"),
        ("gemini=https://g.example", "GOOGLE_GEMINI_BASE_URL", "", "/v1beta/models/a:countTokens"),
    ],
)
def test_an_sdk_needs_only_its_variable(argument, variable, base, call):
    (api,) = apis_from([argument])
    assert (api.url_variable, api.base) == (variable, f"/forward/{api.name}{base}")
    assert any(allows(rule, base + call) for rule in api.paths)
    assert not any(allows(rule, f"{base}{other}") for rule in api.paths for other in OTHERS)


OTHERS = ("/files", "/v1/files", "/v1/messages/batches", "/organization/admin_api_keys")


@pytest.mark.parametrize(
    ("arguments", "variables"),
    [
        (["a=https://api.openai.com", "b=https://api.openai.com"], ["OPENAI", "B"]),
        (["a=https://api.openai.com", "openai=https://gate.example"], ["A", "OPENAI"]),
    ],
)
def test_two_apis_never_share_a_variable(arguments, variables):
    assert [one.url_variable for one in apis_from(arguments)] == [
        f"{one}_BASE_URL" for one in variables
    ]
