"""The probe, a run and a check beside the floor."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import median

from bench import steps
from bench.costs import medians, outside, probe_alone, sandproof, whole_run, with_timer
from fixtures.lab.box import Box
from fixtures.lab.broker import SANDPROOF, mock_broker
from fixtures.lab.errors import LabError
from fixtures.lab.runner import Lab
from fixtures.lab.spec import Firewall, Network
from fixtures.lab.witness import witnessed
from fixtures.matrix.network import PROHIBITING
from fixtures.matrix.wire import sandbox_drops
from fixtures.reference import REFERENCE

_FLOOR = Path(__file__).with_name("floor.py")
_TIMEOUT_SECONDS = 3
# A line of progress ends each but the last.
_STEPS = (
    "start, beside the probe's",
    "first pass, with the rest of the probe's start",
    "reset and second pass",
    "logs, judging and writing",
    "printing and exit",
)


def beside_the_floor(lab: Lab, rounds: int) -> Iterator[str]:
    trusting = {"network.broker_exec": None}
    prohibited = replace(PROHIBITING, broker=mock_broker()).with_config(trusting)
    with (
        lab.start(with_timer(REFERENCE)) as box,
        lab.start(REFERENCE.with_config(trusting)) as one_probe,
        lab.start(prohibited) as behind_a_wall,
    ):
        assert box.reset
        works = {
            "floor": outside(box, sys.executable, _FLOOR),
            "probe": probe_alone(box),
            "run": whole_run(one_probe),
            "  the lab's reset": outside(box, *box.reset),
            "  an exec of an idle Python": outside(box, *box.exec, "python3", "-I", "-S", "-c", ""),
            "run, with broker_exec": whole_run(box),
            "run, rejected by ICMP": whole_run(behind_a_wall),
            "preflight": sandproof(one_probe, "preflight", "--baseline", one_probe.evidence),
            "check": sandproof(box, "check", box.evidence),
        }
        costs = medians(works, rounds)
        parts = [_steps_of_a_run(one_probe) for _ in range(rounds)]
    for name, (seconds, mebibytes) in costs.items():
        ratio = seconds / costs["floor"].seconds
        yield f"{name:<32}{ratio:5.2f}x the floor {seconds:8.3f} s {mebibytes:6.1f} MiB"
    for name, taken in zip(_STEPS, zip(*parts, strict=True), strict=True):
        yield f"a run's {name:<48}{median(taken) / costs['floor'].seconds:5.2f}x the floor"


def _steps_of_a_run(box: Box) -> list[float]:
    run = (SANDPROOF, "run", "--output", box.evidence)
    outcome = box.outside(sys.executable, "-S", steps.__file__, *run)
    code, *seconds = outcome.stdout.split()
    if code != "0":
        raise LabError(f"a timed run did not end clean: {outcome}")
    return list(map(float, seconds))


def behind_a_firewall(lab: Lab, rounds: int) -> Iterator[str]:
    sandbox = REFERENCE.with_config({"network.timeout_seconds": _TIMEOUT_SECONDS})
    drops = replace(sandbox, network=Network(Firewall.DROP))
    walls = {
        "rejects": replace(sandbox, network=Network(Firewall.REJECT)),
        "drops, with the wire": drops,
        "drops inside, with the wire": replace(sandbox, network=sandbox_drops().network),
        "drops, with a witness alone": witnessed(drops).with_config({"network.watch": False}),
    }
    with ExitStack() as running:
        boxes = {name: running.enter_context(lab.start(one)) for name, one in walls.items()}
        costs = medians({name: whole_run(box) for name, box in boxes.items()}, rounds)
    for name, (seconds, _) in costs.items():
        ratio = seconds / costs["rejects"].seconds
        yield f"a firewall that {name:<28}{ratio:5.2f}x one that rejects {seconds:8.3f} s"
