"""The probe that carries a Python. tests/runtimes/test_abis.py runs it where there is no other."""

import json
import shutil
import subprocess
import sys

import pytest

from fixtures.lab.image import base_image
from sandproof.cli import main
from sandproof.packaging.interpreter import installed_in
from sandproof.packaging.launcher import pack
from tests.probe_files.delivering import deliver

LIBRARY = f"lib/python3.{sys.version_info.minor}"
ELF_START = b"\x7fELF\x02\x01".ljust(18, b"\0")


@pytest.fixture(scope="module")
def carrying_probe(stand_in_probe, tmp_path_factory):
    path = tmp_path_factory.mktemp("carrying") / "probe.sh"
    head = pack(installed_in(base_image() / "usr")).for_shell()
    path.write_bytes(head + stand_in_probe.read_bytes())
    return path


@pytest.mark.parametrize("script", ['exec "$@"', 'exec sh -c "$*"', "exec bash"])
def test_delivery_runs_the_carried_python_and_leaves_nothing(carrying_probe, tmp_path, script):
    prefix = ["env", f"TMPDIR={tmp_path}", "sh", "-c", script, "sh"]
    done = deliver(carrying_probe, prefix, "no-such-python", b"libraries")
    assert (done.exit_code, done.stderr) == (0, b"")
    launch = json.loads(done.stdout)
    assert (launch["argv"], launch["plan"]) == ([], "libraries")
    assert launch["path"][0].startswith(str(tmp_path))
    assert list(tmp_path.iterdir()) == []


def refusal(probe, **environment):
    done = subprocess.run(
        [shutil.which("sh"), probe], env=environment, capture_output=True, check=False
    )
    assert done.returncode == 3
    (line,) = done.stderr.decode().splitlines()
    return line


def test_a_missing_tool_is_named(carrying_probe):
    assert refusal(carrying_probe, PATH="/nonexistent").endswith("interpreter takes chmod")


def test_a_cut_file_is_named(carrying_probe, tmp_path):
    (tmp_path / "cut").write_bytes(carrying_probe.read_bytes()[:100_000])
    assert "cut short" in refusal(tmp_path / "cut", TMPDIR=str(tmp_path))
    assert [file.name for file in tmp_path.iterdir()] == ["cut"]


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({}, "must hold one standard library"),
        ({f"{LIBRARY}/os.py": b""}, "has no usable bin/python3"),
        ({f"{LIBRARY}/os.py": b"", "bin/python3": b"#!/bin/sh"}, "for Linux on x86_64"),
        ({f"{LIBRARY}/os.py": b"", "bin/python3": (ELF_START + b">").ljust(64, b"\0")}, "static"),
    ],
)
def test_an_unusable_folder_is_misuse(tmp_path, capsys, files, reason):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(content)
    assert main(["build", "--interpreter", str(tmp_path), "--output", str(tmp_path / "out")]) == 2
    assert reason in capsys.readouterr().err
