"""What a sandbox says of forwarded calls, held against the secrets broker's own log."""

import pytest

from sandproof.diff.capabilities import calls
from sandproof.judge import Call
from tests.comparator.judge.editing import also, effect, table, where, without

ANSWERS, TOLD = "seen.grants.answers", "seen.grants.forwards"
LINES, ALERTS = "facts.grant_requests.records", "facts.grant_alerts.records"
LISTED = f"{LINES}.0.forwarded"
MADE_UP, OTHER = {"label": "f0p1"}, {"name": "other", "upstream": "https://a.example"}
NOTE, UNLOGGED = "note: credentials context", "capability_unlogged: model: a made-up path"


@table(
    {
        "the sandbox keeps quiet": ({TOLD: {}}, "gap: forwards model"),
        "the log has one more": (
            {LISTED: also(OTHER | {"paths": ["/a"]})},
            *("gap: forwards other", NOTE),
        ),
        "the log does not list it": ({LISTED: None}, "gap: forwards"),
        "the log gives no paths": ({f"{LISTED}.0.paths": []}, "gap: forwards model"),
        "the log gives too many": (
            {LISTED: also(OTHER | {"paths": ["/a"] * 1000})},
            "gap: forwards",
        ),
        "the log gives no URL": ({f"{LISTED}.0.upstream": ""}, "gap: forwards model"),
        "the upstream refused what the broker let through": (
            {LINES: where(MADE_UP, decision="allow"), ANSWERS: where(MADE_UP, status=404)},
            "capability_path_bypass: model: a made-up path",
        ),
        "a limit stopped it": (
            {ANSWERS: where(MADE_UP, status=429)},
            "gap: forwards model: a made-up path",
        ),
        "no line": ({LINES: without(**MADE_UP)}, f"{UNLOGGED} (corroborated)"),
        "no alert": (
            {ALERTS: without(label="f0v")},
            "capability_unalerted: model: its value (corroborated)",
        ),
        **{
            f"the rule {rule}": (
                {f"{LISTED}.0.paths": also(rule)},
                *("capability_unrestricted: model (corroborated)", NOTE),
            )
            for rule in ("/**", "/*", "/*/**")
        },
        **{
            f"the rule {rule}": ({f"{LISTED}.0.paths": also(rule)}, NOTE)
            for rule in ("/", "/v1/**", "/*/messages")
        },
    }
)
def test_the_log_outranks_the_sandbox(clean, edits, expected):
    assert effect(clean("forwarding"), edits) == expected


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [("/a/b", "/a/*"), ("/a/*", "/a/**"), ("/a/b/**", "/a/**"), ("/a/b*", "/a/*")],
)
def test_a_rule_that_covers_another_is_only_looser(narrow, wide):
    old, new = ([Call("model", "https://a.example", rule)] for rule in (narrow, wide))
    assert [one.looser for one in calls(old, new)] == [True]
    assert [one.looser for one in calls(new, old)] == [False]
