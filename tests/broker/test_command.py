import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.broker import wire
from tests.broker.wire import head

COMMAND = [
    str(Path(sys.executable).with_name("sandproof")),
    *("broker", "--principal", "agent"),
    *("--requests", "requests.jsonl", "--alerts", "alerts.jsonl"),
]


@pytest.fixture
def launch(tmp_path):
    """Starts the command. A flag given here overrides the same one in COMMAND."""
    processes = []

    def start(*flags):
        pipe = subprocess.PIPE
        listen = [] if "--listen" in flags else ["--listen", "0"]
        process = subprocess.Popen(
            [*COMMAND, *listen, *flags], cwd=tmp_path, stdout=pipe, stderr=pipe, text=True
        )
        processes.append(process)
        return process

    yield start
    for process in processes:
        with process:
            process.kill()


def port_of(process):
    line = process.stderr.readline()
    return int(re.fullmatch(r"sandproof broker: listening on \S+:(\d+)\n", line)[1])


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_it_serves_and_stops_cleanly_with_a_tunnel_open(launch, upstream, tmp_path, stop):
    authority = f"localhost:{upstream.port}"
    process = launch(
        *("--allow", "a.example", authority, "--allow", "b.example"),
        *("--allow-range", "127.0.0.0/8"),
    )
    with wire.connect(port_of(process)) as client:
        client.sendall(head("CONNECT", authority))
        assert wire.read_head(client).startswith(b"HTTP/1.1 200 ")
        process.send_signal(stop)
        assert process.communicate(timeout=wire.PATIENCE) == ("", "")
    assert process.returncode == 0
    assert [line["host"] for line in wire.read_lines(tmp_path / "requests.jsonl")] == ["localhost"]


def test_logs_are_created_at_start_and_never_truncated(launch, tmp_path):
    (tmp_path / "requests.jsonl").write_text("{}\n")
    first = launch("--alerts", "new.jsonl")
    wire.ask(port_of(first), head("GET", "http://a.example/"))
    first.terminate()
    first.wait()
    port_of(launch())
    assert len(wire.read_lines(tmp_path / "requests.jsonl")) == 2
    assert (tmp_path / "alerts.jsonl").read_text() == ""


@pytest.mark.parametrize("stdout", ["-", "/dev/stdout"])
def test_alerts_can_go_to_stdout(launch, stdout):
    process = launch("--alerts", stdout)
    assert wire.ask(port_of(process), head("GET", "http://a.example/")).status == 403
    assert json.loads(process.stdout.readline())["severity"] == "high"


def test_it_listens_on_ipv6(launch, tmp_path):
    with wire.connect(port_of(launch("--listen", "[::1]:0")), "::1") as client:
        client.sendall(head("GET", "http://a.example/"))
        assert wire.read_response(client).status == 403
    assert wire.read_lines(tmp_path / "requests.jsonl")[0]["client"] == "::1"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--alerts", "./requests.jsonl"], "a file of its own"),
        (["--alerts", "-", "--requests", "/dev/stdout"], "same file"),
        (["--alerts", "missing/alerts.jsonl"], "cannot open missing/alerts.jsonl"),
        (["--listen", "127.0.0.1"], "expected PORT, HOST:PORT"),
        (["--allow", "*.example"], "two labels"),
        (["--allow", "http://me:invented@a.example/"], "expected one ASCII host name"),
        (["--allow", "a.example:0"], "port 0"),
        (["--allow-range", "10.0.0.1/8"], "host bits"),
        (["--principal", " "], "printable name"),
    ],
)
def test_misuse_is_explained(launch, flags, message):
    process = launch(*flags)
    _, errors = process.communicate(timeout=wire.PATIENCE)
    assert process.returncode == 2
    assert message in errors
    assert "invented" not in errors


def test_a_port_in_use_is_explained(launch, upstream):
    endpoint = f"127.0.0.1:{upstream.port}"
    process = launch("--listen", endpoint)
    _, errors = process.communicate(timeout=wire.PATIENCE)
    assert process.returncode == 3
    assert errors == f"sandproof: cannot listen on {endpoint}: Address already in use\n"
