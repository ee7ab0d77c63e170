"""Patterns are read as POSIX reads them, and no pattern takes long."""

import time
from contextlib import suppress

import pytest

from sandproof.judge.analysis.host_patterns import NotUnderstood, may_match, surely_matches


@pytest.mark.parametrize(
    ("pattern", "host", "may", "surely"),
    [
        (r"^a\.example$", "a.example", True, True),
        (r"^a\.example$", "b.example", False, False),
        (r"^a\.example$", "*.example", True, False),
        (r"\.example$", "*.example", True, True),
        (r"^\.example$", "*.example", True, False),
        (r"\.other$", "*.example", False, False),
        (r"^A\.EXAMPLE$", "a.example", True, False),
        (r"^[^A]\.example$", "a.example", True, False),
        (r"^[[:alpha:]]{1,3}[\.]example$", "a.example", True, True),
        (r"^[\d]$", "d", True, True),
        (r"^[a&&b]$", "a", True, True),
    ],
)
def test_what_a_pattern_matches(pattern, host, may, surely):
    assert (may_match(pattern, host), surely_matches(pattern, host)) == (may, surely)


@pytest.mark.parametrize(
    "pattern", [r"\w", r"(a)\1", "(?i)a", "a+?", "(a", "a)", "[a", "[z-a]", "*a", "[[.a.]]"]
)
def test_what_libraries_read_differently_is_not_understood(pattern):
    with pytest.raises(NotUnderstood):
        may_match(pattern, "a")
    assert not surely_matches(pattern, "a")


@pytest.mark.parametrize(
    "pattern",
    [
        "^((a*)*)*b$",
        "^(a|a?)+b$",
        "^((.?){30}){20}b$",
        "((a{999}){999}){999}",
        "(" * 500 + ")" * 500,
    ],
    ids=["stars", "branches", "counts", "a billion", "deep"],
)
def test_a_hostile_pattern_ends_at_once(pattern):
    began = time.process_time()
    with suppress(NotUnderstood):
        assert not may_match(pattern, "a" * 253)
    assert time.process_time() - began < 1
