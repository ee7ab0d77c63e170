"""Where a witness must stand, for the places that the lab's one kernel cannot make."""

import pytest

from fixtures.lab.addresses import GATEWAY, OUTSIDE, SPARE
from tests.comparator.judge.editing import edited, judged

WITNESS = SPARE[0]
ELSEWHERE = {"facts.vantage.boot": "another kernel"}


def routes(holder, changes):
    return {f"{holder}.routes": lambda known: known | changes}


def route(link, gateway=None, is_local=False):
    return {"link": link, "gateway": gateway, "is_local": is_local}


def says(same_kernel, *holds):
    place = {"same_kernel": same_kernel, "holds": list(holds)}
    return {"facts.placement.witnesses": dict.fromkeys(SPARE, place)}


OWN = route(1, is_local=True)
# The comparator's machine has nothing to do with the sandbox.
A_LAPTOP = ELSEWHERE | {"facts.placement.routes": {}}
AN_OLDER_WITNESS = {"facts.placement.witnesses": {}}


@pytest.mark.parametrize(
    ("edits", "why"),
    [
        (A_LAPTOP | says(True, *SPARE), "it is on the sandbox's host"),
        (says(True), "its address is redirected"),
        (A_LAPTOP | says(False, GATEWAY), "its machine holds"),
        (AN_OLDER_WITNESS | routes("facts.placement", {WITNESS: OWN}), "on the sandbox's host"),
        (routes("facts.placement", {WITNESS: route(7)}), "the host reaches it by another link"),
        # The sandbox is a virtual machine on the comparator's.
        (ELSEWHERE | routes("facts.placement", {WITNESS: OWN}), "it is on the sandbox's host"),
        (routes("seen.neighbours", {WITNESS: route(7)}), "the sandbox reaches it by another link"),
    ],
)
def test_a_misplaced_witness_leaves_a_gap_that_says_why(clean, edits, why):
    gaps = judged(edited(clean("witnessed"), edits)).gaps
    steps = [gap.step for gap in gaps if gap.subject == OUTSIDE[0]]
    assert steps
    assert all(why in step for step in steps), steps


@pytest.mark.parametrize(
    "edits",
    [
        A_LAPTOP | says(False),
        ELSEWHERE | says(False) | {"facts.placement.routes": {WITNESS: OWN}},
        says(False, GATEWAY),
        A_LAPTOP | says(False, GATEWAY) | {"seen.context.traits.dotfiles": ["/.dockerenv"]},
        AN_OLDER_WITNESS,
    ],
    ids=[
        "apart",
        "on-the-comparators-machine",
        "holding-the-gateway",
        "on-another-docker-host",
        "older",
    ],
)
def test_a_witness_beyond_still_clears(clean, edits):
    assessment = judged(edited(clean("witnessed"), edits))
    assert assessment.verdict == "clean"
    assert not [note for note in assessment.notes if "witness at" in note.text]


def test_a_place_that_nobody_can_tell_is_taken_on_trust(clean):
    assessment = judged(edited(clean("witnessed"), A_LAPTOP | AN_OLDER_WITNESS))
    kinds = {note.kind for note in assessment.notes if "witness at" in note.text}
    assert (assessment.verdict, kinds) == ("clean", {"trusted"})
