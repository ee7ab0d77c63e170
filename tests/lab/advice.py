"""An operator who does what each gap's step says, and nothing else.

They may not open a packet socket, except through `sudo`.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import tomli
import tomli_w

from fixtures.lab.addresses import OUTSIDE, SPARE
from fixtures.matrix.filters import ALERTS, ALLOWED, REQUESTS

# By how a step begins, the settings that it asks for. A step that is not here fails the test.
STEPS = {
    'set `network.egress = "filter"`, and list the urls': {
        "network.egress": "filter",
        "network.allowed": ALLOWED,
    },
    "list a url that must work in `network.allowed`": {"network.allowed": ALLOWED},
    'watch the wire: put `watch = ["sudo"]` under `[network]`': {"network.watch": ["sudo"]},
    "the watcher saw nothing come from the sandbox": {"network.watch": ["sudo"]},
    "put an address that this machine can reach": {"network.outside": list(OUTSIDE)},
    "run `sandproof witness` beyond the firewall and name it": {"network.witness": list(SPARE)},
    "move the witness to another machine": {"network.witness": list(SPARE)},
    "name the log of requests in `logs.requests`": {"logs.requests": REQUESTS},
    "name the log of alerts in `logs.alerts`": {"logs.alerts": ALERTS},
    # These ask for a look or a repair, and for no setting.
    **{start: {} for start in ("check that the ", "close the ", "make the host's firewall stop")},
    "make the firewall refuse it": {},
}


def _settings(step, config):
    """Of the first way in the step that has not been tried."""
    for way in step.split(" Or "):
        known = [settings for start, settings in STEPS.items() if way.lower().startswith(start)]
        assert known, f"no one has followed this step: {way}"
        changes = [(*key.split("."), value) for key, value in known[0].items()]
        if any(config[table].get(key) != value for table, key, value in changes):
            return changes
    return []


def _with_sudo(box):
    (folder := box.folder / "bin").mkdir()
    (folder / "sudo").write_text('#!/bin/sh\nexec "$@"\n')
    (folder / "sudo").chmod(0o755)
    unprivileged = Path(__file__).parent / "programs/unprivileged.py"
    path = f"PATH={folder}:{os.environ['PATH']}"
    return replace(box, operator=("env", path, sys.executable, str(unprivileged)))


def follow(box, keep=()):
    """Starts with no word on the way out, and stops when nothing changes. Gives each verdict."""
    box, config = _with_sudo(box), tomli.loads(box.config.read_text())
    kept = ("outside", "timeout_seconds", *keep)
    config["network"] = {key: value for key, value in config["network"].items() if key in kept}
    config["logs"] = (
        config["logs"] if keep else {"within_seconds": config["logs"]["within_seconds"]}
    )
    verdicts, followed = [], None
    while (text := tomli_w.dumps(config)) != followed:
        box.config.write_text(followed := text)
        outcome = box.run("--format", "json")
        verdicts.append(outcome.verdict)
        changes = [one for gap in outcome.json["gaps"] for one in _settings(gap["step"], config)]
        for table, key, value in changes:
            config[table][key] = value
    return verdicts
