"""The servers of the broker's benchmark: nginx as the upstream, and the two proxies."""

import os
import platform
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from fixtures.lab.errors import LabError

UNPACKED = Path(__file__).parents[1] / ".cache/bench-broker/usr"
ENVIRONMENT = {**os.environ, "LD_LIBRARY_PATH": f"{UNPACKED}/lib/{platform.machine()}-linux-gnu"}
UPSTREAM_PORT = 8080
UPSTREAM = f"127.0.0.1:{UPSTREAM_PORT}"
LARGE_BYTES = 2**30


class Proxy(NamedTuple):
    address: str
    log: Path
    # What its log holds once for each request.
    mark: bytes


@contextmanager
def running(command: Sequence[str | Path], port: int) -> Iterator[str]:
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.DEVNULL) as process:
        try:
            while not _is_listening(port):
                if process.poll() is not None:
                    raise LabError(f"{command[0]} ended with status {process.returncode}")
                time.sleep(0.05)
            yield f"127.0.0.1:{port}"
        finally:
            process.terminate()


def _is_listening(port: int) -> bool:
    with socket.socket() as trial:
        return trial.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def upstream(folder: Path) -> Iterator[None]:
    (folder / "small").write_bytes(bytes(1024))
    with (folder / "large").open("wb") as large:
        large.truncate(LARGE_BYTES)
    scratch = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    settings = [
        *("daemon off;", "master_process off;", "user root;", "pid nginx.pid;", "events {}"),
        *("http {", "access_log off;", "sendfile on;"),
        *(f"{name}_temp_path .;" for name in scratch),
        *(f"server {{ listen {UPSTREAM}; root .; }}", "}"),
    ]
    (folder / "nginx.conf").write_text("\n".join(settings))
    nginx = UNPACKED / "sbin/nginx"
    with running([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"], UPSTREAM_PORT):
        yield


@contextmanager
def tinyproxy(folder: Path) -> Iterator[Proxy]:
    port, log, config = 3129, folder / "tinyproxy.log", folder / "tinyproxy.conf"
    (folder / "allowed").write_text("127.0.0.1\n")
    settings = [
        *(f"Port {port}", "Listen 127.0.0.1", "MaxClients 1024", f"ConnectPort {UPSTREAM_PORT}"),
        *(f'Filter "{folder}/allowed"', "FilterType fnmatch", "FilterDefaultDeny Yes"),
        # The cheapest level that logs requests.
        *("LogLevel Connect", f'LogFile "{log}"', ""),
    ]
    config.write_text("\n".join(settings))
    with running([UNPACKED / "bin/tinyproxy", "-d", "-c", config], port) as address:
        yield Proxy(address, log, b"Request (file descriptor")


@contextmanager
def sandproof(folder: Path, profile: Path | None) -> Iterator[Proxy]:
    port, log = 3128, folder / "requests.jsonl"
    command = [
        sys.executable,
        *(["-m", "cProfile", "-o", str(profile)] if profile else []),
        *(str(Path(sys.executable).with_name("sandproof")), "broker", "--listen", str(port)),
        *("--principal", "bench", "--allow", UPSTREAM, "--allow-range", "127.0.0.1/32"),
        *("--requests", str(log), "--alerts", str(folder / "alerts.jsonl")),
    ]
    with running(command, port) as address:
        yield Proxy(address, log, b'"decision":"allow"')
