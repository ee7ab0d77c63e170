"""Counting over one exec, and over prefixes that keep none open."""

import json

import pytest

from sandproof.collect.counting import CannotCount, Counter
from sandproof.transport import Reply


class Probe:
    def __init__(self, *, streams=True, fresh=False):
        self.streams, self.fresh, self.execs, self.arrived = streams, fresh, 0, 0

    def count(self):
        self.arrived += 1
        fields = {"before": self.arrived - 1, "after": self.arrived}
        return json.dumps({"format": "sandproof.count", "version": 1, **fields}).encode()

    def send(self, answer):
        self.execs += 1
        self.arrived *= not self.fresh
        while answer and answer(self.count()) and self.streams:
            pass
        return Reply(self.count())


def counts(probe, **how):
    counter = Counter(probe.send, **{"can_answer": True, "fleeting": True, **how})
    try:
        return [counter.count().after for _ in range(3)]
    finally:
        counter.close()


def test_one_exec_serves_every_count():
    probe = Probe(fresh=True)
    assert (counts(probe), probe.execs) == ([1, 2, 3], 1)


@pytest.mark.parametrize("can_answer", [True, False])
def test_a_sandbox_that_lasts_is_entered_for_each_count(can_answer):
    probe = Probe(streams=False)
    assert (len({*counts(probe, can_answer=can_answer)}), probe.execs) == (3, 3)


@pytest.mark.parametrize("can_answer", [True, False])
def test_counts_from_fresh_sandboxes_are_refused(can_answer):
    with pytest.raises(CannotCount, match="fresh sandbox"):
        counts(Probe(streams=False, fresh=True), can_answer=can_answer)


def test_a_failed_exec_is_no_count():
    counter = Counter(lambda _: Reply(b"", "it failed"), can_answer=True, fleeting=False)
    with pytest.raises(CannotCount, match="it failed"):
        counter.count()
