"""Commands that misbehave, Ctrl-C and a full disk. No sandbox is needed to show these."""

import json
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import tomli_w

from fixtures.lab.broker import SANDPROOF
from fixtures.lab.system import call
from tests.waiting import eventually, has_ended

FROZEN = Path(__file__).parents[1] / "frozen" / "v1"
WITH_A_CHILD = "sleep 600 & echo $! >> children; "


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def start(probe_file):
    def start(*arguments):
        return subprocess.Popen(
            [SANDPROOF, "run", "--probe", probe_file, "--format", "json", *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            # The tests may be a background job, which inherits an ignored Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
        )

    return start


def configure(script, name="sandproof", **sandbox):
    prefix = ["sh", "-c", script]
    settings = {"name": name, "sandbox": {"exec": prefix, **sandbox}}
    Path(f"{name}.toml").write_text(tomli_w.dumps(settings))


def ending(process):
    stdout, stderr = process.communicate(timeout=120)
    assert "Traceback" not in stderr
    return process.returncode, stdout, stderr


def children():
    with suppress(FileNotFoundError):
        return [int(pid) for pid in Path("children").read_text().split()]
    return []


@pytest.mark.parametrize(
    ("script", "seconds", "reason"),
    [
        ("yes", 60, "printed more than the limit"),
        ("yes >&2", 1, "timed out"),
        ("while sleep 0.1; do echo; done", 1, "timed out"),
        ("trap '' TERM; wait", 1, "timed out"),
        ("exit 1", 60, "exited with 1"),
    ],
)
def test_a_command_that_misbehaves_is_broken_and_leaves_no_child(start, script, seconds, reason):
    configure(WITH_A_CHILD + script, timeout_seconds=seconds)
    code, stdout, _ = ending(start())
    assert code == 3
    assert reason in json.loads(stdout)["gaps"][0]["reason"]
    assert eventually(lambda: children() and all(map(has_ended, children())))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("names", [["a"], ["a", "b", "c"]], ids=["one", "several"])
def test_an_interruption_ends_every_command_and_starts_no_more(start, number, names):
    for name in names:
        configure(f"{WITH_A_CHILD} wait # {name}", name, timeout_seconds=600)
    process = start("--jobs=2", "--config", *(f"{name}.toml" for name in names))
    started = min(len(names), 2)
    assert eventually(lambda: len(children()) == started)
    process.send_signal(number)
    code, stdout, stderr = ending(process)
    assert (code, stdout, stderr.splitlines()[-1]) == (3, "", "sandproof: interrupted")
    assert eventually(lambda: all(map(has_ended, children())))
    assert len(children()) == started


@pytest.mark.parametrize("option", ["--output=", "--format=html="])
@pytest.mark.parametrize("verdict", ["clean", "violating"])
def test_a_full_disk_keeps_the_old_file_and_hides_only_good_news(tmp_path, verdict, option):
    disk = tmp_path / "disk"
    disk.mkdir()
    call("mount", "-t", "tmpfs", "-o", "size=4k", "tmpfs", disk)
    try:
        (disk / "evidence.json").write_text("old")
        command = [SANDPROOF, "check", FROZEN / f"{verdict}.json", f"{option}{disk}/evidence.json"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 3
        assert "VIOLATING" in done.stdout if verdict == "violating" else done.stdout == ""
        assert done.stderr.endswith("evidence.json: No space left on device\n")
        assert {file.name: file.read_text() for file in disk.iterdir()} == {"evidence.json": "old"}
    finally:
        call("umount", disk)


def test_a_full_stdout_is_never_clean():
    clean = FROZEN / "clean.json"
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [SANDPROOF, "check", clean], stdout=full, stderr=subprocess.PIPE, text=True, check=False
        )
    assert done.returncode == 3
    assert done.stderr.splitlines() == ["sandproof: No space left on device"]


def test_a_head_start_runs_the_command_once_and_never_for_a_bad_config(start):
    configure("echo >> starts")
    for count in (1, 2):
        assert ending(start())[0] == 3
        assert len(Path("starts").read_text()) == count
    assert Path("cache/sandproof/valid-configs").read_text()
    configure("echo >> starts", workspce="/workspace")
    for _ in range(2):
        assert ending(start())[0] == 2
    assert len(Path("starts").read_text()) == 2
