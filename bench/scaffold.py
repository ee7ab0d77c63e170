"""A preflight on what `scaffold` writes, beside one on the lab's reference."""

import argparse
from dataclasses import replace

from bench.costs import medians, sandproof, whole_run
from fixtures.lab.probe import current_probe
from fixtures.lab.runner import Lab
from fixtures.reference import REFERENCE
from fixtures.runtimes.compose import ORIGIN, broker_image, running, scaffold
from fixtures.runtimes.docker import start_docker
from fixtures.runtimes.ground import ground, operator

parser = argparse.ArgumentParser(prog="scripts/bench-scaffold", description=__doc__)
parser.add_argument("--rounds", type=int, default=21)
rounds = parser.parse_args().rounds
probe = current_probe()
with Lab(probe).start(REFERENCE) as reference, ground() as site:
    start_docker(site)
    api = "--api=anthropic=https://api.example"
    folder = scaffold(site, ORIGIN, api, "--broker-image", broker_image(site))
    with running(folder) as config:
        boxes = {
            "the reference": reference,
            "the scaffold": replace(operator(site, config, probe), folder=folder),
        }
        runs = medians({name: whole_run(box) for name, box in boxes.items()}, 1, warm=False)
        costs = medians(
            {
                name: sandproof(box, "preflight", "--baseline", box.evidence)
                for name, box in boxes.items()
            },
            rounds,
        )
for name, (seconds, _) in costs.items():
    ratio = seconds / costs["the reference"].seconds
    print(f"preflight on {name:<16}{ratio:5.2f}x {seconds:7.3f} s  (a run: {runs[name][0]:.1f} s)")
