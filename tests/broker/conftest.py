"""A broker on a thread, with a mock resolver, and an upstream that each test plays itself."""

import asyncio
import select
import socket
import subprocess
import threading
from contextlib import AsyncExitStack, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from fixtures.lab.errors import Unsupported
from sandproof.cli import main
from sandproof_broker.core.clock import Timeouts
from sandproof_broker.core.listeners import Listener, parse_address
from sandproof_broker.core.server import Server
from sandproof_broker.core.session import Broker
from sandproof_broker.egress.policy import Policy, PolicyFile
from sandproof_broker.egress.session import EgressSession
from sandproof_broker.records.channel import Channel
from sandproof_broker.records.journal import Journal
from tests.broker import wire
from tests.broker.process import Logs, Process


class Upstream:
    def __init__(self, listener):
        self.listener = listener
        self.port = listener.getsockname()[1]
        self.authority = f"allowed.example:{self.port}"
        self.url = f"http://{self.authority}"
        # For a broker in a process of its own, which has no mock resolver.
        self.address = f"127.0.0.1:{self.port}"
        listener.settimeout(wire.PATIENCE)

    def accept(self):
        connection, _ = self.listener.accept()
        connection.settimeout(wire.PATIENCE)
        return connection

    def was_dialled(self):
        return bool(select.select([self.listener], [], [], 0)[0])


class Resolver:
    def __init__(self):
        self.answers = {"allowed.example": ["127.0.0.1"], "127.0.0.1": ["127.0.0.1"]}
        self.lookups = []

    def getaddrinfo(self, host, port, *_options):
        if host != "127.0.0.1":
            self.lookups.append(host)
        if host not in self.answers:
            raise socket.gaierror(socket.EAI_NONAME, "unknown name")
        return [
            (socket.AF_INET, socket.SOCK_STREAM, 0, "", (address, port))
            for address in self.answers[host]
        ]


@dataclass
class RunningBroker(Logs):
    port: int
    folder: Path

    def ask(self, request):
        return wire.ask(self.port, request)

    def send(self, request):
        connection = wire.connect(self.port)
        connection.sendall(request)
        return connection


@dataclass
class Disk:
    path: Path

    def fill(self):
        with suppress(OSError), (self.path / "ballast").open("ab", buffering=0) as ballast:
            while True:
                ballast.write(bytes(2**20))

    def free(self):
        (self.path / "ballast").unlink()


@contextmanager
def on_a_thread(broker, listener, kind=EgressSession, at_end=None):
    loop = asyncio.new_event_loop()
    failures = []
    loop.set_exception_handler(lambda _, context: failures.append(context))
    stack = AsyncExitStack()
    if at_end:
        stack.push_async_callback(at_end)
    loop.run_until_complete(stack.enter_async_context(Server(broker, kind, [listener])))
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.run_until_complete(stack.aclose())
        loop.close()
    assert failures == []


@pytest.fixture
def upstream():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield Upstream(listener)


@pytest.fixture
def resolver(monkeypatch):
    resolver = Resolver()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **_: resolver.getaddrinfo(*args))
    return resolver


@pytest.fixture
def start_broker(tmp_path, upstream, resolver):
    def start(*allow, ranges=("127.0.0.0/8",), requests=None, rate_limit=None, **timeouts):
        principal = {
            "name": "agent",
            "allow": [upstream.authority, *allow],
            "rate_limit": rate_limit,
        }
        paths = (requests or tmp_path / "requests.jsonl", tmp_path / "alerts.jsonl")
        journal = Journal(*(stack.enter_context(closing(Channel(str(path)))) for path in paths))
        policy = Policy(PolicyFile(principals=[principal], allow_ranges=list(ranges)))
        listener = stack.enter_context(closing(Listener(parse_address("agent=0"))))
        stack.enter_context(on_a_thread(Broker(policy, journal, Timeouts(**timeouts)), listener))
        return RunningBroker(listener.address.place[1], tmp_path)

    with ExitStack() as stack:
        yield start


@pytest.fixture
def broker(start_broker):
    return start_broker()


@pytest.fixture
def small_disk(tmp_path):
    def mount(size="1m", name="disk"):
        (path := tmp_path / name).mkdir()
        command = ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", path]
        if subprocess.run(command, check=False).returncode:
            raise Unsupported("cannot mount a tmpfs")
        stack.callback(subprocess.run, ["umount", "--lazy", path], check=True)
        return Disk(path)

    with ExitStack() as stack:
        yield mount


@pytest.fixture
def log(tmp_path):
    return tmp_path / "requests.jsonl"


@pytest.fixture
def verify(tmp_path, capfd):
    def run(*flags, pattern="requests.jsonl*"):
        status = main(["verify", *map(str, sorted(tmp_path.glob(pattern))), *flags])
        return status, capfd.readouterr().out

    return run


@pytest.fixture
def serve(tmp_path):
    """Starts `sandproof broker` or `sandproof secrets`, with its files in tmp_path."""

    def start(policy, *flags, command="broker", listen=("agent=0",)):
        return stack.enter_context(closing(Process(tmp_path, command, policy, flags, listen)))

    with ExitStack() as stack:
        yield start
