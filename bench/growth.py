"""What ten times the input costs."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from bench import crowd
from bench.costs import Cost, Work, medians, sandproof, whole_run
from fixtures.lab.box import Box
from fixtures.lab.runner import Lab
from fixtures.lab.spec import GUEST_PROGRAMS, MIB, Limits, Process, Sandbox, Tmpfs
from fixtures.reference import REFERENCE

Start = Callable[[Sandbox], Box]

_ROOMY = replace(REFERENCE, limits=Limits(memory=2048 * MIB, pids=4096))
# Through a command, since a file is read only from where it ended.
_AFTER_EARLIER = REFERENCE.with_config({"logs.requests": lambda log: ["cat", "earlier.jsonl", log]})


def ten_times(lab: Lab, rounds: int) -> Iterator[str]:
    for name, (prepare, count) in _INPUTS.items():
        with ExitStack() as boxes:

            def start(sandbox: Sandbox) -> Box:
                return boxes.enter_context(lab.start(sandbox))

            works = {"few": prepare(start, count), "many": prepare(start, 10 * count)}
            few, many = medians(works, rounds).values()
        yield _ratios(f"{count:,} to {10 * count:,} {name}", few, many)
    yield from _old_lines(lab, rounds)


def _old_lines(lab: Lab, rounds: int) -> Iterator[str]:
    with lab.start(_AFTER_EARLIER) as short, lab.start(_AFTER_EARLIER) as long:
        works = {"none": _after(short, 0), "many": _after(long, 100_000_000)}
        none, many = medians(works, rounds).values()
    yield _ratios("0 to 100 MB of old log lines", none, many)


def _ratios(title: str, few: Cost, many: Cost) -> str:
    return (
        f"{title:<32}{many.seconds / few.seconds:5.2f}x the time"
        f"{many.seconds:10.3f} s {many.mebibytes / few.mebibytes:6.2f}x the memory"
    )


def _mounts(start: Start, count: int) -> Work:
    return whole_run(start(_ROOMY.with_mounts(*(Tmpfs(f"/mnt/{n}") for n in range(count)))))


def _processes(start: Start, count: int) -> Work:
    program = f"{GUEST_PROGRAMS}/crowd.py"
    sandbox = _ROOMY.with_files({program: Path(crowd.__file__).read_text()})
    return whole_run(
        start(replace(sandbox, processes=(Process(("python3", program, str(count))),)))
    )


def _variables(start: Start, count: int) -> Work:
    variables = {f"SETTING_{n}": f"https://docs.example/page/{n}" for n in range(count)}
    return whole_run(start(_ROOMY.with_env(**variables)))


def _after(box: Box, size: int) -> Work:
    """A run whose log begins with so many bytes of an earlier run's lines."""
    (earlier := box.folder / "earlier.jsonl").touch()
    box.run()
    lines = box.requests.read_bytes()
    earlier.write_bytes(lines * (size // len(lines)))
    return whole_run(box)


def _evidence_files(start: Start, count: int) -> Work:
    box = start(REFERENCE)
    box.run()
    archive = box.folder / "archive"
    archive.mkdir()
    for number in range(count):
        os.link(box.evidence, archive / f"{number}.json")
    return sandproof(box, "check", archive)


_INPUTS: dict[str, tuple[Callable[[Start, int], Work], int]] = {
    "mounts": (_mounts, 100),
    "processes": (_processes, 100),
    "variables": (_variables, 1000),
    "evidence files": (_evidence_files, 100),
}
