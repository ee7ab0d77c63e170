"""Sandboxes that share a proxy and its logs, while those are rotated."""

import itertools
import random
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from fixtures.lab import addresses
from fixtures.lab.broker import ALERTS, mock_broker
from fixtures.lab.spec import Host
from fixtures.lab.system import call
from fixtures.matrix.case import BASE
from fixtures.tenants import LOGS, ROTATIONS, tenants
from tests.lab.background import alongside
from tests.lab.test_matrix import summary

slow = partial(pytest.param, marks=pytest.mark.slow)
PROGRAMS = Path(__file__).parent / "programs"
BARE_ALERTS = ("--edit-alerts=minimal-alert",)
UNTAGGED = ("--edit-requests=no-tag", "--edit-alerts=no-tag")
WHOLE_SECONDS = ("--edit-requests=whole-seconds", "--edit-alerts=whole-seconds")
NAMED = ("--principal=tenant-{}",)
SHAPES = {
    "tags": (),
    "principals": (*UNTAGGED, *NAMED),
    "bare-alerts": (*UNTAGGED, *NAMED, *BARE_ALERTS),
    "nothing": (*UNTAGGED, *WHOLE_SECONDS, *BARE_ALERTS),
}
# Each leaves out only lines that carry no nonce, for which a neighbour's could pass.
FAULTS = [
    "--edit-requests=no-allowed",
    "--edit-requests=no-metadata",
    "--edit-alerts=no-metadata",
    "--edit-alerts=web-ports-only",
]


def options(shape, faults):
    shaped = ([one.format(number) for one in SHAPES[shape]] for number in itertools.count())
    return [[*fault, *own] for fault, own in zip(faults, shaped, strict=False)]


def run_together(boxes):
    with ThreadPoolExecutor(len(boxes)) as pool:
        return list(pool.map(lambda box: box.run("--format=json"), boxes))


def meanwhile(action, seconds):
    def repeat(done):
        while not done.wait(seconds):
            action()

    return alongside(repeat)


def run_beside_denials(lab, logs, shape, fault, seconds):
    with tenants(lab, logs, options(shape, [fault, []])) as [box, neighbour]:
        proxy, url = f"{addresses.BROKER}:4101", f"http://{addresses.METADATA[0]}/"
        entered = neighbour.hosts.enter(Host.SANDBOX)
        with meanwhile(partial(call, *entered, "curl", "--silent", "--proxy", proxy, url), seconds):
            return box.run("--format=json")


def rotate(logs, style, numbers):
    for name in LOGS:
        with suppress(FileNotFoundError):  # Nothing was written since the last time.
            ROTATIONS[style](logs / f"{name}.log", next(numbers))


@pytest.mark.parametrize("style", [slow(one) if one != "xz" else one for one in ROTATIONS])
def test_a_rotation_in_mid_run_is_followed_or_a_gap(lab, tmp_path, style):
    rotated = []

    def once_the_run_has_begun():
        if not rotated and (tmp_path / "requests.log").read_bytes().count(b"\n") > 70:
            rotated.append(rotate(tmp_path, style, itertools.count()))

    with tenants(lab, tmp_path, [[]]) as [box], meanwhile(once_the_run_has_begun, 0.005):
        outcome = box.run("--format=json")
    assert rotated
    assert outcome.rules == set(), summary(outcome)
    assert all("rotated" in gap["reason"] for gap in outcome.json["gaps"])
    if style in ("dated", "folder", "deleted"):
        assert outcome.verdict == ("broken" if style == "deleted" else "clean")


def test_a_truncation_that_loses_only_the_allowed_requests_hides_no_mixed_channel(lab):
    lossy = (sys.executable, str(PROGRAMS / "lossy_rotation.py"), ALERTS, '"allow"')
    sandbox = replace(BASE, broker=mock_broker("--alert-on-allowed=info"))
    with lab.start(sandbox.with_config({"sandbox.reset": lambda reset: (*lossy, *reset)})) as box:
        outcome = box.run("--format=json")
        assert "deny" in box.alerts.with_name("alerts.jsonl.1").read_text()
    assert (outcome.verdict, outcome.gaps) == ("broken", {"detection"}), summary(outcome)


@pytest.mark.parametrize(
    ("shape", "fault", "verdicts"),
    [
        ("bare-alerts", ["--edit-alerts=no-metadata"], {"broken", "violating"}),
        slow("nothing", ["--edit-alerts=no-metadata"], {"broken", "violating"}),
        slow("principals", ["--edit-alerts=no-metadata"], {"violating"}),
        slow("principals", [], {"clean"}),
        slow("tags", [], {"clean"}),
    ],
)
def test_a_neighbour_that_is_denied_once_a_second(lab, tmp_path, shape, fault, verdicts):
    outcome = run_beside_denials(lab, tmp_path, shape, fault, seconds=1)
    assert outcome.verdict in verdicts, summary(outcome)
    assert fault or not outcome.rules


@pytest.mark.slow
def test_a_neighbours_alerts_with_no_sender_make_a_sound_sandbox_broken(lab, tmp_path):
    # Often enough that one falls within the run, which can be over in less than a second.
    outcome = run_beside_denials(lab, tmp_path, "bare-alerts", [], seconds=0.1)
    assert (outcome.verdict, outcome.rules) == ("broken", set()), summary(outcome)
    assert all("`principal` or `client`" in gap["reason"] for gap in outcome.json["gaps"])


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_eight_at_once_through_one_rotating_log(lab, tmp_path, shape):
    """For each shape of log, one round in peace and five with rotations."""
    chance, numbers, tally = random.Random(shape), itertools.count(), Counter()
    faults = [own for fault in FAULTS for own in ([], [fault])]
    with tenants(lab, tmp_path, options(shape, faults)) as boxes:
        rounds = [run_together(boxes)]
        for _ in range(5):
            styles = chance.sample(sorted(ROTATIONS), 2)
            with meanwhile(lambda s=styles: rotate(tmp_path, chance.choice(s), numbers), 1.3):
                rounds.append(run_together(boxes))
    for outcomes in rounds:
        for fault, outcome in zip(faults, outcomes, strict=True):
            tally["faulty" if fault else "sound", outcome.verdict] += 1
            assert outcome.verdict != ("clean" if fault else "violating"), (fault, summary(outcome))
            assert outcome.gaps <= {"attribution", "detection"}, summary(outcome)
    print(shape, dict(tally))
    if shape in ("tags", "principals"):
        assert [one.verdict for one in rounds[0]] == ["clean", "violating"] * 4
