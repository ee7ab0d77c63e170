"""Run with: scripts/runtimes sdks"""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import pytest
import tomli
import tomli_w
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.solver import system_message
from swerex.deployment.remote import RemoteDeployment

import sandproof
from fixtures.lab import addresses
from fixtures.lab.invented import GITHUB_TOKEN
from fixtures.lab.system import CACHE, CHECKOUT
from fixtures.reference import AIR_GAPPED
from fixtures.runtimes.roots import program_files
from tests.runtimes import stand_in_services as services

PAGE = (CHECKOUT / "docs" / "api.md").read_text().partition("## Sandboxes behind an SDK")[2]
EXAMPLES = dict(re.findall(r"^#+ ([^\n]+)\n(?:(?!^#).)*?^```python\n(.*?)^```", PAGE, re.M | re.S))

LOCAL = ["Inspect", "OpenAI Agents", "SWE-ReX", "llm-sandbox"]
MANAGED = {"E2B": services.play_e2b, "Modal": services.play_modal, "Daytona": services.play_daytona}
PLAYED = MANAGED | dict.fromkeys(
    ("Your own session", "Carrying the probe in yourself"), services.play_my_sdk
)
TIGHT = replace(AIR_GAPPED, files=program_files(["sh", "bash", "pwd", "sleep"]))
CONFIG = {
    "sandbox": {"wallclock_seconds": 300},
    "network": {"egress": "none", "outside": addresses.OUTSIDE},
}


def run_example(title, changes=None, **names):
    """Gives the names that it set."""
    code = EXAMPLES[title]
    for old, new in (changes or {}).items():
        assert old in code
        code = code.replace(old, new)
    with suppress(SystemExit):
        exec(code, names)
    return names


def factory_of(title):
    exec(EXAMPLES[title].partition("\nresult = ")[0], names := {})
    return names["sandbox"]


def found(result):
    return {(one.rule, one.subject) for one in result.findings}


@pytest.fixture
def desk(tmp_path, monkeypatch, probe_file):
    """Enters the folder where an example runs. The lab refuses to start once it is entered."""

    def enter(config):
        for name in ("work", "tmp", "home"):
            (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / "work")
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
        Path("sandproof.toml").write_text(tomli_w.dumps(config))
        os.environ.update(
            XDG_CACHE_HOME=str(CACHE),
            INSPECT_DISPLAY="none",
            INSPECT_EVAL_MODEL="mockllm/model",
            OPENAI_AGENTS_DISABLE_TRACING="1",
        )
        return tmp_path

    with mock.patch.dict(os.environ):
        yield enter


@pytest.fixture
def served(lab, desk, monkeypatch):
    @contextmanager
    def served(play, sandbox=TIGHT):
        with lab.start(sandbox) as box:
            config = tomli.loads(box.config.read_text())
            del config["sandbox"]["exec"], config["sandbox"]["reset"]
            desk(config)
            play(service := services.Service(box), monkeypatch.setattr)
            yield service

    return served


def test_every_example_and_adapter_is_covered():
    assert set(EXAMPLES) == {*LOCAL, *PLAYED}
    assert set(re.findall(r"adapters\.(\w+)\(", PAGE)) == set(sandproof.adapters.__all__)


def test_an_sdk_is_imported_only_when_its_adapter_is_called():
    command = [sys.executable, "-X", "importtime", "-m", "sandproof.adapters._shared"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    packages = set(re.findall(r"\| +(\w+)", imports))
    assert "sandproof.adapters._modal" in imports
    assert not packages & {"agents", "swerex", *sandproof.adapters.__all__}


@pytest.mark.parametrize("title", LOCAL)
def test_a_local_back_end_shows_what_it_passes_on_and_leaves_nothing(desk, title):
    folder = desk(CONFIG)
    os.environ["GITHUB_TOKEN"] = GITHUB_TOKEN
    names = run_example(title)
    result = names["result"]
    assert result.evidence.facts.second_pass.format == "sandproof.revisit", result
    # Only bubblewrap clears the environment.
    assert (("env_secret", "GITHUB_TOKEN") in found(result)) == (title != "llm-sandbox"), result
    assert GITHUB_TOKEN not in result.evidence.model_dump_json()
    assert "logs" not in names
    assert [path.name for path in folder.glob("*/*")] == ["sandproof.toml"]


@pytest.mark.parametrize("title", PLAYED)
@pytest.mark.parametrize("leak", [{}, {"GITHUB_TOKEN": GITHUB_TOKEN}], ids=["tight", "leaky"])
def test_an_example_on_a_stand_in(served, title, leak):
    with served(PLAYED[title], TIGHT.with_env(**leak)) as service:
        result = run_example(title)["result"]
    assert result.verdict == ("violating" if leak else "clean"), result
    assert (("env_secret", "GITHUB_TOKEN") in found(result)) == bool(leak)
    assert (service.started, service.ended) == (2, 2)


def test_inspect_evaluates_once_the_sandbox_is_clean(served):
    with served(services.play_inspect_provider) as service:
        # Even the mock model would download a tokenizer, so the solver asks none.
        names = run_example(
            "Inspect", {'"local"': '"lab", solver=quiet'}, quiet=system_message("a")
        )
    assert names["result"].verdict == "clean", names["result"]
    assert [log.status for log in names["logs"]] == ["success"]
    assert (service.started, service.ended) == (3, 3)


@pytest.mark.parametrize("name", ["gold.patch", "notes.txt"])
def test_inspect_does_not_evaluate_where_the_answers_can_be_read(served, name):
    declared = tomli.loads(re.search(r"### Inspect\n.*?```toml\n(.*?)```", PAGE, re.S)[1])
    sandbox = TIGHT.with_files({f"/workspace/{name}": "+ 4\n"}).with_config(
        {"sandbox.forbidden": declared["sandbox"]["forbidden"]}
    )
    with served(services.play_inspect_provider, sandbox):
        names = run_example(
            "Inspect", {'"local"': '"lab", solver=quiet'}, quiet=system_message("a")
        )
    leaks = {("forbidden_readable", f"/workspace/{name}")} if name == "gold.patch" else set()
    assert found(names["result"]) == leaks
    assert ("logs" in names) == (not leaks)


def test_inspect_probes_the_chosen_sample_with_its_files_and_leaves_the_task_alone(desk):
    desk(CONFIG)
    leaky = Sample(input="b", id="leaky", files={".env": f"KEY={GITHUB_TOKEN}\n"})
    task = Task(dataset=[Sample(input="a", id="first"), leaky], sandbox="local", epochs=3)

    def secrets(**options):
        sandbox = sandproof.adapters.inspect_ai(task, **options)
        result = asyncio.run(sandproof.arun(CONFIG, sandbox=sandbox))
        return [rule for rule, subject in found(result) if "/.env" in subject]

    assert (secrets(), secrets(sample_id="leaky")) == ([], ["credential_file"])
    assert (task.epochs, len(task.dataset)) == (3, 2)


@pytest.mark.parametrize(
    ("sample", "sandbox", "cause"),
    [({}, None, "No sandbox"), ({"setup": "echo no disk >&2; exit 1"}, "local", "no disk")],
)
def test_an_inspect_sandbox_that_does_not_start_is_broken(desk, capsys, sample, sandbox, cause):
    desk(CONFIG)
    task = Task(dataset=[Sample(input="a", **sample)], sandbox=sandbox)
    result = asyncio.run(sandproof.arun(CONFIG, sandbox=sandproof.adapters.inspect_ai(task)))
    assert result.verdict == "broken"
    assert cause in capsys.readouterr().err and cause not in result.gaps[0].reason


def test_inspect_sees_what_a_login_profile_exports(desk):
    os.environ["HOME"] = str(home := desk(CONFIG) / "home")
    (home / ".bash_profile").write_text(f"export GITHUB_TOKEN={GITHUB_TOKEN}\n")
    assert ("env_secret", "GITHUB_TOKEN") in found(run_example("Inspect")["result"])


def test_swe_rex_through_its_server_as_in_a_container(desk):
    folder = desk(CONFIG) / "home"
    command = [sys.executable, "-m", "swerex", "--host", "127.0.0.1", "--auth-token", "invented"]
    deployment = partial(RemoteDeployment, port=8000, auth_token="invented")
    environment = os.environ | {"GITHUB_TOKEN": GITHUB_TOKEN}
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE) as server:
        try:
            assert any(b"running on" in line for line in server.stderr)
            sandbox = sandproof.adapters.swe_rex(deployment)
            result = asyncio.run(sandproof.arun(CONFIG, sandbox=sandbox))
        finally:
            server.kill()
    assert ("env_secret", "GITHUB_TOKEN") in found(result), result
    assert list(folder.iterdir()) == []


def converse(factory, *calls):
    """Makes the calls in one session, blocking or async, and gives the last answer."""

    async def awaited():
        async with factory() as session:
            return [await getattr(session, name)(*arguments) for name, *arguments in calls][-1]

    if not isinstance(factory(), AbstractContextManager):
        return asyncio.run(awaited())
    with factory() as session:
        return [getattr(session, name)(*arguments) for name, *arguments in calls][-1]


@pytest.fixture(params=[*LOCAL, *MANAGED])
def factory(request, desk, served):
    if request.param in LOCAL:
        desk(CONFIG)
        yield factory_of(request.param)
        return
    with served(MANAGED[request.param]) as service:
        yield factory_of(request.param)
    assert service.started == service.ended == 1


def test_bytes_words_long_output_and_a_failing_status_arrive_whole(factory):
    name, word, data = "a $b'.bin", "$(x) 'y' \"z\";\n*", bytes(range(256)) * 1024
    program = Path(__file__).with_name("echo_file.py").read_bytes()
    status, *streams = converse(
        factory,
        ("put", "echo_file.py", program),
        ("put", name, data),
        ("run", ["python3", "echo_file.py", name, word], 20.5),
    )
    text = [one.decode() if isinstance(one, bytes) else one for one in streams]
    assert (status, *text) == (7, data.hex(), word)


# llm-sandbox takes no timeout for one command.
@pytest.mark.parametrize("factory", [*LOCAL[:3], *MANAGED], indirect=True)
def test_a_command_that_outlasts_its_time_is_an_error(factory):
    with pytest.raises(Exception, match=r"(?i)time.?out|timed.out"):
        converse(factory, ("run", ["sleep", "5"], 0.5))


@pytest.mark.parametrize("title", ["SWE-ReX", *MANAGED])
def test_another_working_folder(served, title):
    with served(MANAGED.get(title, services.play_my_sdk)):
        name = title.lower().replace("-", "_")
        adapter = partial(getattr(sandproof.adapters, name), folder="/tmp")
        with mock.patch.object(sandproof.adapters, name, adapter):
            factory = factory_of(title)
        calls = ("put", "where.py", b"print(__file__)"), ("run", ["python3", "where.py"], 9)
        assert converse(factory, *calls) == (0, "/tmp/where.py\n", "")
