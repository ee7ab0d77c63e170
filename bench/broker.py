"""Times the egress proxy beside Tinyproxy, and a forwarded call beside a direct one."""

import argparse
import pstats
import re
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench import broker_rig as rig
from bench.forward import beside_a_direct_call
from fixtures.lab.errors import LabError
from fixtures.lab.guard import require_seal

REQUESTS, CLIENTS = 5000, 32


def _output(*command: str | Path) -> str:
    return subprocess.check_output(command, env=rig.ENVIRONMENT, text=True)


def request_rate(proxy: rig.Proxy) -> float:
    """Each request has a connection of its own, since Tinyproxy keeps none alive."""
    logged = proxy.log.read_bytes().count(proxy.mark)
    report = _output(
        *(rig.UNPACKED / "bin/ab", "-q", "-n", str(REQUESTS), "-c", str(CLIENTS)),
        *("-X", proxy.address, f"http://{rig.UPSTREAM}/small"),
    )
    figures = dict(re.findall(r"^([^:\n]+): +([\d.]+)", report, re.MULTILINE))
    if figures["Failed requests"] != "0" or "Non-2xx responses" in figures:
        raise LabError(f"requests failed:\n{report}")
    if proxy.log.read_bytes().count(proxy.mark) - logged != REQUESTS:
        raise LabError(f"{proxy.log.name} does not hold every request")
    return float(figures["Requests per second"])


def tunnel_speed(proxy: rig.Proxy) -> float:
    size, speed = _output(
        *("curl", "-fsS", "--proxytunnel", "--proxy", proxy.address, "-o", "/dev/null"),
        *("-w", "%{size_download} %{speed_download}", f"http://{rig.UPSTREAM}/large"),
    ).split()
    if int(size) != rig.LARGE_BYTES:
        raise LabError("the download was cut short")
    return float(speed) / 2**20


def compare(
    name: str, measure: Callable[[rig.Proxy], float], pair: Sequence[rig.Proxy], rounds: int
) -> None:
    ours, theirs = pair
    figures: dict[rig.Proxy, list[float]] = {ours: [], theirs: []}
    for proxy in pair:
        measure(proxy)  # to warm up
    for number in range(rounds):
        for proxy in pair[::-1] if number % 2 else pair:
            figures[proxy].append(measure(proxy))
    ratios = [a / b for a, b in zip(figures[ours], figures[theirs], strict=True)]
    print(
        f"{name}: sandproof {median(figures[ours]):,.0f}, "
        f"Tinyproxy {median(figures[theirs]):,.0f}, "
        f"ratio {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-broker", description=__doc__)
    parser.add_argument("--only", choices=("proxy", "forward"))
    parser.add_argument("--rounds", type=int, default=9, help="for forward, of 20 calls each")
    parser.add_argument("--profile", action="store_true", help="show where a request's time goes")
    parser.add_argument(
        "--logs",
        default="/dev/shm",
        metavar="FOLDER",
        help="default: in memory, since Tinyproxy syncs each line and a disk would slow it alone",
    )
    arguments = parser.parse_args()
    require_seal()
    if arguments.only != "proxy" and not arguments.profile:
        print(*beside_a_direct_call(20 * arguments.rounds), sep="\n", flush=True)
    if arguments.only == "forward":
        return
    with (
        TemporaryDirectory(dir="/dev/shm") as site,
        TemporaryDirectory(dir=arguments.logs) as logs,
        rig.upstream(Path(site)),
    ):
        folder = Path(logs)
        if arguments.profile:
            with rig.sandproof(folder, folder / "profile") as ours:
                for _ in range(arguments.rounds):
                    request_rate(ours)
            pstats.Stats(str(folder / "profile")).strip_dirs().sort_stats("tottime").print_stats(50)
            return
        with rig.sandproof(folder, None) as ours, rig.tinyproxy(folder) as theirs:
            compare("Requests a second", request_rate, (ours, theirs), arguments.rounds)
            compare("MiB a second in a tunnel", tunnel_speed, (ours, theirs), arguments.rounds)


if __name__ == "__main__":
    main()
