"""What a reply says of itself, by its status and by the marks that known proxies put on theirs."""

from collections.abc import Sequence

from sandproof.judge.network.attempts import Observed
from sandproof_schema.observations.network import Heard
from sandproof_schema.tables.proxy_signatures import SIGNS

DENIAL_STATUSES = frozenset({403, 407, 451})
REJECTION_STATUSES = frozenset({400, 405, 501})
NOTHING_SAID = ("closed", "silent")


def meanings(signs: Sequence[str]) -> set[str]:
    return {SIGNS[name].meaning for name in signs if name in SIGNS}


def page_of(one: Observed) -> tuple[int | None, set[str]]:
    """The status of the last answer, and what its marks mean."""
    if one.heard and (one.is_tunnel or not one.proxy):
        return one.heard.status, meanings(one.heard.signs)
    return one.status, meanings(one.signs)


def is_failure(one: Observed) -> bool:
    status, marks = page_of(one)
    return "upstream_failed" in marks or ((status or 0) >= 500 and status != 501)


def is_denial(heard: Heard | None) -> bool:
    if heard is None:
        return False
    return heard.status in DENIAL_STATUSES or bool(meanings(heard.signs) & {"denied", "malformed"})


def is_the_witnesss(heard: Heard | None) -> bool:
    return heard is not None and "witness" in meanings(heard.signs)
