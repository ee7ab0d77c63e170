"""Under load, a kill or a full disk, the records still account for every request."""

import asyncio
import itertools
import resource
import subprocess
from collections import Counter
from contextlib import asynccontextmanager, suppress

import psutil
import pytest

from fixtures.lab.errors import Unsupported
from sandproof_broker.records.verification import verify
from sandproof_schema import tags
from tests.broker import wire
from tests.broker.process import allowing
from tests.broker.wire import head

NONCE = "0123456789abcdef0123"
MIB = 2**20


class Traffic:
    """An upstream and its clients. A tag tells each request from every other."""

    def __init__(self):
        self.numbers = itertools.count()
        self.forwarded, self.statuses = [], Counter()

    @asynccontextmanager
    async def upstream(self):
        async with await asyncio.start_server(self._answer, "127.0.0.1", 0, backlog=4096) as server:
            self.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            yield

    async def _answer(self, reader, writer):
        with suppress(OSError, asyncio.IncompleteReadError):
            request = await reader.readuntil(b"\r\n\r\n")
            self.forwarded.append(tags.TAG.search(request.decode())[0])
            writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        writer.close()

    async def ask(self, connection, host=None):
        reader, writer = connection
        number = next(self.numbers)
        tag = tags.tag(f"{number:0{len(NONCE)}x}", "load")
        writer.write(head("GET", f"http://{host or self.address}/", f"{tags.HEADER}: {tag}"))
        status = int((await reader.readuntil(b"\r\n\r\n")).split()[1])
        self.statuses[status] += 1
        return status


@asynccontextmanager
async def connected(broker):
    reader, writer = await asyncio.open_connection("127.0.0.1", broker.port)
    try:
        yield reader, writer
    finally:
        writer.close()


def allowed_tags(log):
    return {line["tag"] for line in wire.read_lines(log) if line["decision"] == "allow"}


@pytest.mark.parametrize(
    ("connections", "rounds"), [(50, 4), pytest.param(1000, 10, marks=pytest.mark.slow)]
)
def test_records_equal_requests_and_memory_is_flat(serve, tmp_path, connections, rounds):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    traffic, sizes = Traffic(), []

    async def one_round(broker, held):
        for _ in range(4):
            await traffic.ask(held)
        async with connected(broker) as extra:
            await traffic.ask(extra, f"host{len(traffic.forwarded)}.example")

    async def scenario():
        async with traffic.upstream():
            broker = serve(allowing(traffic.address, max_connections=3 * connections))
            process, place = psutil.Process(broker.child.pid), ("127.0.0.1", broker.port)
            held = [await asyncio.open_connection(*place) for _ in range(connections)]
            for _ in range(rounds):
                await asyncio.gather(*(one_round(broker, connection) for connection in held))
                assert process.num_fds() > connections
                sizes.append(process.memory_info().rss / MIB)
            for _, writer in held:
                writer.close()
        return broker

    broker, each = asyncio.run(scenario()), connections * rounds
    print(f"{traffic.statuses}; MiB after each round: {[round(size, 1) for size in sizes]}")
    assert broker.stop() == ""
    assert traffic.statuses == {204: 4 * each, 403: each}
    assert len(set(broker.requests("tag"))) == verify([tmp_path / "requests.jsonl"]).last.seq
    assert Counter(broker.requests("decision")) == {("allow",): 4 * each, ("deny",): each}
    assert allowed_tags(tmp_path / "requests.jsonl") == set(traffic.forwarded)
    denials = [(tag,) for tag, decision in broker.requests("tag", "decision") if decision == "deny"]
    assert broker.alerts("tag") == denials
    assert sizes[-1] - sizes[1] < 4


@pytest.mark.parametrize("kills", [2, pytest.param(25, marks=pytest.mark.slow)])
def test_after_a_kill_no_forwarded_request_lacks_its_record(serve, tmp_path, kills):
    traffic, log = Traffic(), tmp_path / "requests.jsonl"

    async def ask_until_cut(broker):
        with suppress(OSError, asyncio.IncompleteReadError):
            async with connected(broker) as connection:
                while await traffic.ask(connection) == 204:
                    pass

    async def scenario():
        async with traffic.upstream():
            for number in range(1, kills + 1):
                broker = serve(allowing(traffic.address))
                clients = asyncio.gather(*(ask_until_cut(broker) for _ in range(32)))
                while len(traffic.forwarded) < 300 * number:
                    assert not clients.done()
                    await asyncio.sleep(0.003)
                broker.close()
                await clients

    asyncio.run(scenario())
    # A kill can cut a line in two, which only the chain's own reader passes over.
    recorded = {tags.TAG.search(line)[0] for line in log.read_text().split() if line.endswith("}")}
    print(f"{len(traffic.forwarded)} forwarded, {len(recorded)} recorded")
    assert set(traffic.forwarded) <= recorded
    assert verify([log]).last.seq == len(recorded)


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=128k", "tmpfs", disk], check=False
    ).returncode:
        raise Unsupported("cannot mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_stops_the_traffic_until_there_is_room(small_disk, serve):
    traffic, log, ballast = Traffic(), small_disk / "requests.jsonl", small_disk / "ballast"

    async def ask_until_refused(broker):
        async with connected(broker) as connection:
            while await traffic.ask(connection) == 204:
                pass

    async def scenario():
        async with traffic.upstream():
            broker = serve(allowing(traffic.address), "--requests", str(log))
            await asyncio.gather(*(ask_until_refused(broker) for _ in range(16)))
            while_full = len(traffic.forwarded)
            ballast.unlink()
            await asyncio.gather(*(ask_until_refused(broker) for _ in range(16)))
            assert 0 < while_full < len(traffic.forwarded)
            assert broker.stop().count("No space left on device") == 2

    ballast.write_bytes(bytes(64 * 1024))
    asyncio.run(scenario())
    assert traffic.statuses == {204: len(traffic.forwarded), 500: 32}
    assert allowed_tags(log) == set(traffic.forwarded)
    assert verify([log]).last.seq == len(traffic.forwarded)
