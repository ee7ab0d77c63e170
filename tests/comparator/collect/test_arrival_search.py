"""The search against a made-up host, and a sandbox with traffic of its own."""

import math
import random
from collections import Counter
from itertools import chain, repeat

import pytest

from sandproof.collect.arrival_search import ArrivalSearch
from sandproof.collect.counting import CannotCount
from sandproof_schema.documents.count import Count

PLACES = [("127.0.0.1", port) for port in range(8000, 8040)]


class Machine:
    def __init__(self, relays=(), noise=(), outcomes=None):
        self.relays, self.noise = set(relays), chain(noise, repeat(0))
        self.outcomes = outcomes or {}
        self.arrived, self.connections = 0, Counter()

    def count(self):
        self.arrived += 1
        return Count(
            format="sandproof.count", version=1, before=self.arrived - 1, after=self.arrived
        )

    def connect(self, places, times):
        self.arrived += next(self.noise) + times * len(self.relays.intersection(places))
        self.connections.update([*places] * times)
        return [self.outcomes.get(place, "accepted") for place in places]

    def signs(self, until=math.inf):
        return dict(ArrivalSearch(self.count, self.connect, until).signs(PLACES))


def test_with_no_way_in_each_service_gets_one_connection():
    machine = Machine()
    assert (machine.signs(), set(machine.connections.values())) == ({}, {1})


@pytest.mark.parametrize("noise", [0, 1, 4])
def test_relays_stand_out_from_steady_traffic(noise):
    relays = PLACES[0], PLACES[17], PLACES[39]
    assert Machine(relays, repeat(noise)).signs() == dict.fromkeys(relays, "arrived")


def test_no_traffic_hides_a_relay_and_none_is_taken_for_one():
    for seed in range(200):
        dice = random.Random(seed)
        noise = (dice.choice((0, 0, 0, 1, 1, 2, 3)) for _ in repeat(None))
        signs = Machine([PLACES[5]], noise).signs()
        assert PLACES[5] in signs
        assert {place for place, sign in signs.items() if sign == "arrived"} <= {PLACES[5]}


def test_a_flood_clears_nothing_and_is_not_matched():
    machine = Machine(noise=repeat(50))
    assert machine.signs() == dict.fromkeys(PLACES, "busy")
    assert set(machine.connections.values()) == {1}


def test_a_port_that_takes_no_connection_is_not_cleared():
    machine = Machine(outcomes={PLACES[3]: "unanswered", PLACES[4]: "refused"})
    assert machine.signs() == {PLACES[3]: "unanswered"}


def test_a_relay_that_ends_after_one_connection_is_not_cleared():
    class OneShot(Machine):
        def connect(self, places, times):
            outcomes = super().connect(places, times)
            self.relays, self.outcomes = set(), {PLACES[9]: "refused"}
            return outcomes

    assert OneShot([PLACES[9]]).signs() == {PLACES[9]: "unanswered"}


def test_what_there_was_no_time_for_is_not_cleared():
    assert Machine().signs(until=0) == dict.fromkeys(PLACES, "late")


def test_a_count_that_starts_anew_clears_nothing():
    with pytest.raises(CannotCount):
        Machine(noise=[-1]).signs()
