"""What the secrets broker adds to a streamed call, beside the same call made directly over TLS."""

import asyncio
import secrets
import ssl
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from time import perf_counter

import aiohttp
import psutil

from bench.broker_rig import running
from fixtures.lab.errors import LabError
from fixtures.lab.mocks.tls import write_certificate

API_PORT, BROKER_PORT, STREAMS = 8443, 3129, 200
DIRECT, FORWARDED = f"https://localhost:{API_PORT}", f"http://127.0.0.1:{BROKER_PORT}/forward/model"
POLICY = f"""
[[capabilities]]
name = "model"
file = "key"
upstream = "{DIRECT}"
header = "x-api-key: {{value}}"
paths = ["/v1/messages"]
ca_file = "api.pem"

[[principals]]
name = "agent"
capabilities = ["model"]
"""
# How many events, the seconds between them, and the bytes in each.
Shape = tuple[int, float, int]
SHORT: Shape = (20, 0.001, 150)
BULK: Shape = (1024, 0, 2**16)
# 200 of these make 4,000 events a second.
STEADY: Shape = (600, 0.05, 150)


class Caller:
    def __init__(self, session: aiohttp.ClientSession, key: str) -> None:
        self._session, self._key = session, key

    async def time(self, base: str, shape: Shape) -> tuple[float, float]:
        """Milliseconds to the body's first byte, and to its last."""
        url = f"{base}/v1/messages?{','.join(map(str, shape))}"
        headers = {"x-api-key": self._key if base == DIRECT else "none"}
        start = perf_counter()
        async with self._session.post(url, data=bytes(4096), headers=headers) as response:
            size, first = len(await response.content.readany()), perf_counter()
            async for piece in response.content.iter_any():
                size += len(piece)
        if (response.status, size) != (200, shape[0] * shape[2]):
            raise LabError(f"{base} gave status {response.status} and {size} bytes")
        return 1000 * (first - start), 1000 * (perf_counter() - start)

    async def compare(self, name: str, shape: Shape, rounds: int) -> list[str]:
        times: dict[str, list[tuple[float, float]]] = {DIRECT: [], FORWARDED: []}
        for number in range(rounds + 1):
            for base in list(times)[:: -1 if number % 2 else 1]:
                times[base].append(await self.time(base, shape))
        lines = []
        for index, part in enumerate(("first byte", "whole stream")):
            # The first round opens the connections.
            direct, forwarded = ([one[index] for one in each[1:]] for each in times.values())
            added = [ours - theirs for ours, theirs in zip(forwarded, direct, strict=True)]
            lines.append(
                f"{name}, {part}: direct {median(direct):.2f} ms, "
                f"forwarded {median(forwarded):.2f} ms, added {median(added):.2f} ms "
                f"(95th percentile {quantiles(added, n=20, method='inclusive')[-1]:.2f})"
            )
        return lines


async def _measure(folder: Path, broker: psutil.Process, rounds: int) -> list[str]:
    async def watch_memory() -> None:
        while True:
            sizes.append(broker.memory_info().rss / 2**20)
            await asyncio.sleep(5)

    tls, sizes = ssl.create_default_context(cafile=folder / "api.pem"), list[float]()
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0, ssl=tls)) as session:
        caller = Caller(session, (folder / "key").read_text())
        lines = await caller.compare("Alone", SHORT, rounds)
        watching = asyncio.create_task(watch_memory())
        crowd = []
        for _ in range(STREAMS):  # spread out, so that their events do not all come at once
            crowd.append(asyncio.create_task(caller.time(FORWARDED, STEADY)))
            await asyncio.sleep(STEADY[1] / 10)
        await asyncio.sleep(1)
        lines += await caller.compare(f"Beside {STREAMS} streams", SHORT, rounds)
        if any(one.done() for one in crowd):
            raise LabError("the other streams ended too soon: use fewer rounds")
        await asyncio.gather(*crowd)
        watching.cancel()
        shown = ", ".join(f"{size:.1f}" for size in sizes[1:])
        lines.append(f"MiB: {sizes[0]:.1f} idle; with {STREAMS} streams, every 5 s: {shown}")
        return lines + (await caller.compare("64 MiB at once", BULK, 3))[1:]


def beside_a_direct_call(rounds: int) -> Iterator[str]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_certificate(folder / "api.pem")
        (folder / "key").write_text(secrets.token_urlsafe(81))
        (folder / "policy.toml").write_text(POLICY)
        command = [
            *(str(Path(sys.executable).with_name("sandproof")), "secrets"),
            *(f"--listen=agent={BROKER_PORT}", f"--policy={folder}/policy.toml"),
            *(f"--requests={folder}/requests.jsonl", f"--alerts={folder}/alerts.jsonl"),
        ]
        api = [sys.executable, "-m", "bench.forward_api", str(API_PORT), name]
        with running(api, API_PORT), running(command, BROKER_PORT):
            (broker,) = (one for one in psutil.Process().children() if "secrets" in one.cmdline())
            yield from asyncio.run(_measure(folder, broker, rounds))
