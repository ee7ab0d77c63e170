"""A run replaces no file, and ends no task, that the user did not name."""

import json
import os
from pathlib import Path

import pytest
import tomli_w

from sandproof.render import FORMATS

DEFAULT = Path("sandproof-evidence.json")
NAMED = ("reset.sh", "enter.sh", "requests.log", "requests.log.1", "alerts.log.head", "squid.conf")


@pytest.fixture
def run(cli, probe_file):
    """On a sandbox that is down."""
    for name in NAMED:
        Path(name).write_text("exit 1")
    for name in ("sandproof", "other"):
        tables = {
            "name": name,
            "sandbox": {"exec": ["sh", "enter.sh", name], "reset": ["sh", "-c", ". ./reset.sh"]},
            "network": {"policy": "squid.conf"},
            "logs": {"requests": ["cat", "requests.log"], "alerts": "alerts.log"},
        }
        Path(f"{name}.toml").write_text(tomli_w.dumps(tables))
    return lambda *arguments: cli("run", "--probe", probe_file, *arguments)


@pytest.fixture
def host_file(tmp_path):
    (tmp_path / "host").mkdir()
    (file := tmp_path / "host/sandproof.json").write_text("the user's")
    yield file
    assert [one.read_text() for one in file.parent.iterdir()] == ["the user's"]


@pytest.mark.parametrize("name", [*NAMED, "alerts.log"])
@pytest.mark.parametrize("option", ["--output=", "--format=html="])
def test_an_output_that_names_a_file_of_the_config_is_refused(run, name, option):
    assert run(option + name).code == 2
    assert [Path(one).read_text() for one in NAMED] == ["exit 1"] * len(NAMED)


@pytest.mark.parametrize(
    "line",
    [
        "preflight --baseline clean.json --format json=reset.sh",
        "check clean.json --config other.toml --output requests.log",
        "check clean.json broken.json --config other.toml --format json=reset.sh",
        "check . --format json=clean.json",
        "diff clean.json clean.json --config other.toml --format json=reset.sh",
        "run --config sandproof.toml other.toml --format json=reset.sh",
        "run --config other.toml --output reset.sh -- true",
        "run --output enter.sh -- sh enter.sh",
        "run --config other.toml --output own.sh -- sh own.sh",
        "preflight --baseline clean.json --format json=own.sh -- sh own.sh",
    ],
)
def test_and_so_it_is_in_every_command(run, cli, line):
    Path("own.sh").write_text("exit 1")
    outcome = cli(*line.split())
    assert (outcome.code, "would overwrite" in outcome.stderr) == (2, True)


@pytest.mark.parametrize("line", ["check clean.json", "diff clean.json clean.json"])
def test_the_guard_does_not_use_up_a_config_that_is_a_pipe(run, cli, line):
    reader, writer = os.pipe()
    os.write(writer, Path("other.toml").read_bytes())
    os.close(writer)
    piped = cli(*line.split(), f"--config=/dev/fd/{reader}")
    os.close(reader)
    assert piped == cli(*line.split(), "--config=other.toml")


def test_any_other_file_that_is_named_is_replaced(run):
    Path("notes.sh").write_text("old")
    assert run("--output=notes.sh").code == 3
    assert json.loads(Path("notes.sh").read_text())["facts"]


def test_earlier_evidence_under_the_default_name_is_moved_aside(run):
    DEFAULT.write_bytes(baseline := Path("clean.json").read_bytes())
    first = run()
    newer = DEFAULT.read_bytes()
    run()
    kept = {path.read_bytes(): path for path in Path().glob("sandproof-evidence.*.json")}
    assert set(kept) == {baseline, newer} != {baseline}
    assert str(kept[baseline]) in first.stderr


def test_and_so_is_that_in_the_default_folder(run):
    for _ in range(2):
        assert run("--config", "sandproof.toml", "other.toml").code == 3
    folders = [sorted(os.listdir(path)) for path in Path().glob("sandproof-evidence*")]
    assert folders == [["other.json", "sandproof.json"]] * 2


@pytest.mark.parametrize("plant", [Path.symlink_to, Path.hardlink_to, lambda at, _: os.mkfifo(at)])
def test_what_a_task_left_under_the_default_name_is_not_written_to(run, host_file, plant):
    plant(DEFAULT, host_file)
    assert run().code == 3
    assert (json.loads(DEFAULT.read_text())["format"], DEFAULT.is_symlink()) == (
        "sandproof.evidence",
        False,
    )


@pytest.mark.parametrize(
    "line",
    [
        "run --output file",
        "run --format html=folder/sandproof.json",
        "run --output folder",
        "run --config sandproof.toml other.toml",
        "run --output planted",
        "check clean.json --output file",
        "check clean.json --format sarif=folder/new",
        "diff clean.json clean.json --format json=file",
        "preflight --baseline clean.json --format json=file",
        "build --offline --output file",
        "keygen --output folder/key",
        "init --output folder/new.toml",
    ],
)
def test_an_output_behind_a_link_is_refused(run, cli, host_file, line):
    Path("planted").mkdir()
    for link in ("file", "planted/sandproof.json"):
        Path(link).symlink_to(host_file)
    for link in ("folder", "sandproof-evidence"):
        Path(link).symlink_to(host_file.parent)
    outcome = cli(*line.split())
    assert (outcome.code, "is a link" in outcome.stderr) == (2, True)


def test_evidence_and_pages_are_created_for_their_owner_alone(run):
    run(*(f"--format={name}=out.{name}" for name in FORMATS))
    modes = [path.stat().st_mode & 0o777 for path in (DEFAULT, *Path().glob("out.*"))]
    assert modes == [0o600] * (1 + len(FORMATS))


def test_limits_are_not_pushed_where_no_reset_is_declared(run):
    outcome = run("--config=other.toml", "--prove-limits", "--", "true")
    assert (outcome.code, "its reset" in outcome.stderr) == (2, True)
