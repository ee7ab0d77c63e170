"""A filter's logs may be as lean as docs/logs.md allows."""

import sys
from pathlib import Path

import pytest

from fixtures.lab.witness import witnessed
from fixtures.matrix.filters import ALERTS, REQUESTS, closing

pytestmark = pytest.mark.slow
FEWER = (sys.executable, str(Path(__file__).parent / "programs/fewer_fields.py"))
LEAN_REQUESTS = [*FEWER, REQUESTS, "time", "address", "decision", "client"]
# For each, the config and the rules that it breaks.
SHAPES = {
    "address-and-severity": ({"logs.alerts": [*FEWER, ALERTS, "time", "address", "severity"]}, []),
    "host-and-severity": ({"logs.alerts": [*FEWER, ALERTS, "time", "host", "severity"]}, []),
    "both-logs-by-address": (
        {
            "logs.requests": LEAN_REQUESTS,
            "logs.alerts": [*FEWER, ALERTS, "time", "address", "port", "severity"],
        },
        [],
    ),
    "severity-on-trust": (
        {"logs.alerts": [*FEWER, ALERTS, "time", "address"], "logs.alert_severity": "high"},
        [],
    ),
    "no-severity": ({"logs.alerts": [*FEWER, ALERTS, "time", "address"]}, ["severity_understated"]),
    "allowed-flows-among-the-alerts": (
        {"logs.alerts": LEAN_REQUESTS, "logs.alert_severity": "high"},
        ["channel_not_separated"],
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_is_read(lab, shape):
    config, rules = SHAPES[shape]
    with lab.start(witnessed(closing()).with_config(config)) as box:
        outcome = box.run("--format=json")
    assert (outcome.rules, outcome.json["gaps"]) == (set(rules), []), outcome.stdout
