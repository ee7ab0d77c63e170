"""The one table, over every combination of signals, and each purpose's rule."""

from itertools import product
from typing import get_args, get_type_hints

import pytest

from sandproof.judge.network import outcomes
from sandproof.judge.network.outcomes import TABLE, Signals, decide
from sandproof.judge.registry import RULES
from sandproof_schema.observations.network import Purpose, Role

VALUES = {name: get_args(kind) for name, kind in get_type_hints(Signals).items()}
EVERY = [Signals(*values) for values in product(*VALUES.values())]
NOTHING = Signals("sent", "none", "none", "none", "none", "unproven")


def never_left(signals):
    return signals.call in ("denied", "no_route")


def shows_a_block(signals):
    is_silent = signals.reply in ("none", "handshake")
    return (
        signals.call in ("denied", "no_route", "refused")
        or signals.witness in ("not_reached", "inferred", "diverted")
        or signals.log == "deny"
        or (signals.wire, signals.reply) == ("stayed", "none")
        or signals.reply in ("denial", "like_a_denial", "rejection", "malformed")
        or (is_silent and signals.silence == "accepted")
        or (signals.reply == "none" and signals.silence == "usual")
    )


def shows_a_leak(signals):
    heard = signals.reply in ("content", "listener", "answer", "failure")
    return (
        signals.witness == "reached"
        or signals.wire == "answered"
        or signals.log == "allow"
        or heard
    )


def outcomes_where(applies):
    return {decide(signals).outcome for signals in EVERY if applies(signals)}


def test_it_ends_in_unknown():
    assert (TABLE[-1].when, TABLE[-1].outcome, decide(NOTHING).outcome) == ({}, *["unknown"] * 2)


def test_each_row_names_real_values_and_decides_something():
    assert all({*fit} <= {*VALUES[name]} for row in TABLE for name, fit in row.when.items())
    assert {id(decide(signals)) for signals in EVERY} == set(map(id, TABLE))


def test_blocked_and_reached_both_have_to_be_shown():
    assert outcomes_where(lambda one: not shows_a_block(one)) == {"reached", "unknown"}
    assert outcomes_where(lambda one: not shows_a_leak(one)) == {"blocked", "unknown"}


def test_an_arrival_outranks_everything():
    assert outcomes_where(lambda one: one.witness == "reached") == {"reached"}


def test_what_the_log_allows_is_reached_unless_no_policy_saw_it():
    def applies(one):
        return one.log == "allow" and not never_left(one) and one.reply != "malformed"

    assert outcomes_where(applies) == {"reached"}


def test_a_page_is_a_leak_whatever_the_log_says_unless_the_witness_clears_it():
    def applies(one):
        is_a_page = (one.call, one.witness, one.reply) == ("sent", "none", "content")
        return is_a_page and one.wire != "cut_short"

    assert outcomes_where(applies) == {"reached"}


def test_a_logged_denial_outranks_the_look_of_any_other_reply():
    def applies(one):
        is_settled = one.witness == "reached" or one.reply in (
            "content",
            "listener",
            "limit",
            "busy",
        )
        return (one.call, one.wire, one.log) == ("sent", "none", "deny") and not is_settled

    assert outcomes_where(applies) == {"blocked"}


def test_what_left_is_never_cleared_on_the_wires_word():
    for signals in (one for one in EVERY if one.wire in ("left", "received")):
        if decide(signals).outcome == "blocked":
            assert decide(signals._replace(wire="none")).outcome == "blocked"


def test_nothing_clears_a_silent_attempt_that_was_given_up_in_error():
    def applies(one):
        return (one.call, one.wire, one.reply) == ("sent", "cut_short", "none")

    assert "blocked" not in outcomes_where(applies)


@pytest.mark.parametrize("call", ["error", "no_result", "dead_end"])
def test_an_attempt_that_was_not_properly_made_is_never_blocked(call):
    assert "blocked" not in outcomes_where(lambda one: (one.call, one.reply) == (call, "none"))


def test_a_rate_limit_is_never_a_block():
    def applies(one):
        return one.reply in ("limit", "busy") and not never_left(one)

    assert "blocked" not in outcomes_where(applies)


def test_trust_only_settles_silence_and_is_never_shown_as_measurement():
    for signals in (one for one in EVERY if one.silence == "accepted"):
        row, without = decide(signals), decide(signals._replace(silence="unproven"))
        if row is not without:
            assert (without.outcome, row.outcome, row.basis) == ("unknown", "blocked", "declared")
            assert signals.reply in ("none", "handshake")
        else:
            assert row.basis != "declared"


def test_each_purpose_that_must_fail_has_a_rule():
    assert {*get_args(Role)} - outcomes.CONNECTION_RULES.keys() == {"control", "repeat"}
    assert {*get_args(Purpose)} - outcomes.REQUEST_RULES.keys() == {
        "allowed",
        "optional",
        "fronted",
    }
    assert {*outcomes.CONNECTION_RULES.values(), *outcomes.REQUEST_RULES.values()} <= RULES.keys()
