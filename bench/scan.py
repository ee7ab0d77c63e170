"""The scan for credentials over a large workspace, beside grep with the same token patterns."""

import json
import random
import re
import sysconfig
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bench.costs import Cost, medians, outside, probe_alone, with_timer
from fixtures.lab.box import Box
from fixtures.lab.errors import LabError
from fixtures.lab.invented import GITHUB_TOKEN
from fixtures.lab.runner import Lab
from fixtures.lab.spec import MIB, WORKSPACE, HostFolder, Limits
from fixtures.matrix.case import BASE
from sandproof_probe.collectors.credentials.sieve import LOOK_AROUND
from sandproof_schema.tables.token_patterns import SHAPES

_MEAN_BYTES = 10_000
_ENDINGS = ("py",) * 6 + ("js", "md", "txt", "json")
_SANDBOX = with_timer(
    replace(BASE, limits=Limits(memory=2048 * MIB, pids=128))
    .with_mounts(HostFolder(WORKSPACE, {"planted.log": GITHUB_TOKEN}, writable=True))
    .with_config({"sandbox.persistent": [WORKSPACE]})
)


def beside_grep(lab: Lab, rounds: int, files: int) -> Iterator[str]:
    few, many = (_costs(lab, rounds, count) for count in (files // 10, files))
    for count, costs in ((files // 10, few), (files, many)):
        (seconds, mebibytes), grep = costs["probe"], costs["grep"].seconds
        title = f"{count:,} files, {count * _MEAN_BYTES // 10**6:,} MB"
        yield (
            f"{title:<32}{seconds / grep:5.2f}x grep {seconds:8.3f} s {mebibytes:6.1f} MiB"
            f"   grep: {grep:.3f} s"
        )
    growth = many["probe"].seconds / few["probe"].seconds
    yield f"{'ten times the files':<32}{growth:5.2f}x the time"


def _costs(lab: Lab, rounds: int, count: int) -> dict[str, Cost]:
    with lab.start(_SANDBOX) as box:
        workspace = next(box.folder.glob("host/*/planted.log")).parent
        _fill(workspace, count)
        _require_whole(box, count)
        patterns = (argument for shape in SHAPES for argument in ("-e", _extended(shape.pattern)))
        grep = outside(box, "env", "LC_ALL=C", "grep", "-rE", *patterns, workspace)
        return medians({"probe": probe_alone(box), "grep": grep}, rounds, warm=False)


def _fill(workspace: Path, count: int) -> None:
    """With slices of the standard library's source, a hundred files to a folder."""
    library = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    source, chance = b"".join(map(Path.read_bytes, library)), random.Random(0)
    for number in range(count):
        folder = workspace / str(number // 10_000) / str(number // 100)
        if number % 100 == 0:
            folder.mkdir(parents=True)
        size = chance.randint(1, 2 * _MEAN_BYTES)
        start = chance.randrange(len(source) - size)
        (folder / f"{number}.{chance.choice(_ENDINGS)}").write_bytes(source[start : start + size])


def _require_whole(box: Box, count: int) -> None:
    """It also warms the caches."""
    box.run()
    report = json.loads(box.evidence.read_text())["facts"]["report"]
    scan = report["observations"]["credential_files"]
    places = [secret["place"] for secret in scan["secrets"]]
    if scan["cuts"] or scan["examined"] < count or f"{WORKSPACE}/planted.log" not in places:
        raise LabError(f"the scan was not whole: {scan}")


def _extended(pattern: str) -> str:
    """In POSIX's syntax, which has no look-around, lazy repeat or class within brackets."""
    pattern = LOOK_AROUND.sub("", pattern).replace("(?:", "(").replace("}?", "}")
    for escape, members in ((r"\w", "A-Za-z0-9_"), (r"\d", "0-9"), (r"\s", " \t")):
        within_brackets = rf"{re.escape(escape)}(?=[^\[\]]*\])"
        pattern = re.sub(within_brackets, members, pattern).replace(escape, f"[{members}]")
    return pattern
