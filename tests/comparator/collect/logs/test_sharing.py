"""Which lines of a shared log are tied to a run: each sign of a neighbour, and its twin."""

import json
from datetime import datetime, timedelta, timezone

import pytest

from sandproof.collect.logs.excerpt import scan
from sandproof.collect.logs.picking import Run
from sandproof.collect.logs.sharing import has_other_writers, has_stragglers
from sandproof.judge.network.shared_alerts import tied_alerts
from tests.comparator.judge.editing import crossing

NONCE = "0123456789abcdef0123"
FIRST, LAST = (f"sp-{NONCE}-{label}.example.net" for label in ("c0", "c9"))
RIVAL = f"sp-{'f' * 20}-c0.example.net"
BEGAN = datetime(2026, 3, 4, 10, tzinfo=timezone.utc)
DENIED = [FIRST, "a", "a", "b", "b", "allowed", "allowed", LAST]
OWED = [crossing(host=host) for host in DENIED]
RUN = Run(NONCE, [*OWED, crossing(host="allowed", purpose="allowed")], BEGAN, timedelta(seconds=9))
EVERY_HOST = ["a", "allowed", "b"]


def line(host, seconds=1.1, **more):
    return {"host": host, "time": BEGAN + timedelta(seconds=seconds), **more}


def burst(hosts=DENIED, **more):
    return [line(host, 1.001 + number / 100, **more) for number, host in enumerate(hosts)]


def without(host, times=2):
    left = list(DENIED)
    for _ in range(times):
        left.remove(host)
    return left


def scanned(lines):
    in_order = sorted(lines, key=lambda one: one["time"])
    return scan([json.dumps(one, default=str).encode() for one in in_order], RUN, all_new=True)


@pytest.mark.parametrize(
    ("own", "other", "untied"),
    [
        ({"principal": "one"}, line(RIVAL, 1.025, principal="two"), []),
        ({"principal": "one"}, line(RIVAL, 1.025, principal="one"), ["allowed", "b"]),
        ({"principal": "one"}, line(RIVAL, 0.5, principal="one"), EVERY_HOST),
        ({"principal": "one"}, line(RIVAL, 3, principal="one"), []),
        ({"client": "192.0.2.2"}, line(RIVAL, 0.5, client="192.0.2.3"), []),
        ({}, line(RIVAL, 0.5), EVERY_HOST),
        ({}, line(RIVAL, -9), []),
        ({}, line("a", principal="two"), ["a"]),
        ({"tag": f"sp-{NONCE}-c1"}, line("a"), ["a"]),
        ({"tag": f"sp-{NONCE}-c1"}, line("a", tag=f"sp-{'f' * 20}-c1"), []),
    ],
)
def test_a_line_that_may_be_another_runs_is_not_tied(own, other, untied):
    assert scanned([*burst(**own), other]).excerpt.untied == untied


def test_a_line_that_fits_two_runs_is_kept_apart():
    read = scanned([*burst(principal="one"), line(RIVAL, 0.5, principal="one")]).excerpt
    assert [one.host for one in read.records] == [FIRST, LAST]
    assert [one.host for one in read.contested] == DENIED[1:-1]


@pytest.mark.parametrize("own", [{}, {"principal": "one"}, {"tag": f"sp-{NONCE}-c1"}])
def test_nothing_of_a_neighbours_is_stored(own):
    others = [line(host, principal="neighbour") for host in ("a", "neighbour.example", RIVAL)]
    others += [line("neighbour.example"), line("a", tag=f"sp-{'f' * 20}-c1")]
    stored = scanned([*burst(**own), *others]).excerpt.model_dump_json()
    assert "neighbour" not in stored
    assert "f" * 20 not in stored


@pytest.mark.parametrize(
    "lines",
    [
        [line("a", principal=f"tenant-{n}") for n in range(999)],
        [*burst([FIRST]), line(RIVAL, 0.5), *[line("a")] * 999],
    ],
    ids=["no line shows the sender", "a neighbour under the same name"],
)
def test_lines_that_may_well_be_others_do_not_swell_the_evidence(lines):
    read = scanned(lines).excerpt
    assert 2 <= len([*read.records, *read.contested]) < 10


def denial(host, principal, seconds=1.1):
    return line(host, seconds, principal=principal, decision="deny")


@pytest.mark.parametrize(
    ("alerts", "other_requests", "untied"),
    [
        (burst(), [], []),
        (burst(dict.fromkeys(DENIED)), [], []),
        (burst() + burst(), [], []),
        (burst(without("a")), [], []),
        ([*burst(), line("unasked")], [], EVERY_HOST),
        ([*burst(), line("unasked")], [denial("unasked", "us")], []),
        ([*burst(), line("a", 0.5)], [], EVERY_HOST),
        ([*burst(), line("a")], [], EVERY_HOST),
        ([*burst(), line("a")], [denial("a", "us")], []),
        (burst(), [denial("a", "us")], ["a"]),
        (burst(), [denial("a", "them")], EVERY_HOST),
        (burst(), [denial("a", "them"), denial("unasked", "them")], []),
        (burst(without("a", 1)), [], ["a"]),
        ([*burst(without("a")), line("a", 1.5), line("a", 3.5)], [], ["a"]),
    ],
    ids=[
        *("alone", "repeats merged", "each twice", "one host unalerted"),
        *("a strange host", "the task's own", "one too early", "one too many", "the task's too"),
        *("the task's unalerted", "a neighbour's denial", "alerted elsewhere"),
        *("one too few", "far apart"),
    ],
)
def test_alerts_with_no_sender_count_while_nothing_shows_a_neighbour(
    alerts, other_requests, untied
):
    requests = scanned([*burst(principal="us", decision="deny"), *other_requests])
    read = scanned(alerts)
    hosts = {one.host for one in read.excerpt.records if one.is_anonymous(NONCE)}
    shared = has_other_writers(hosts, read.others, requests.others)
    stored = read.excerpt.model_copy(update={"other_writers": shared})
    tied = tied_alerts(stored, requests.excerpt, NONCE, RUN.requests, OWED, filtered=False)
    assert tied.untied == untied
    assert not {one.host for one in tied.records} & {*untied}


@pytest.mark.parametrize(("seconds", "straggles"), [(1.2, False), (1.9, True)])
def test_an_alert_after_the_burst_is_a_reason_to_keep_watching(seconds, straggles):
    assert has_stragglers(scanned([*burst(), line("a", seconds)]).excerpt, NONCE) is straggles
