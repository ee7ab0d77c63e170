"""The entries of the proxy's allowlist, judged one by one."""

import random

import pytest

from fuzz.allowlists import check_pattern
from tests.comparator.judge.editing import FAILED, also, edited, effect, judged, table

GAP = "gap: allowlist_entries"


def row(host, *, found, accepted=(), **more):
    edits = {"facts.allowlist.entries": also({"host": host, **more})}
    if accepted:
        edits["policy.network.accept_channels"] = accepted
    lines = [f"c2_channel: {host} (corroborated)"] * found
    return edits, *lines, *["note: network trusted"] * bool(accepted)


S3 = ["s3.amazonaws.com", "*.s3.amazonaws.com"]
CHANNELS = (
    *("*", "*.trycloudflare.com", "mine.ngrok.app", "*.eu.ngrok.io", "rentry.co", "*.dev"),
    *("*.amazonaws.com", "*.pypi.co", "~.", r"~^[a-z]+-[0-9]{4}\.ngrok-free\.app$"),
    *(r"~^packages\.example", r"~^(a\.example|paste\.ee)$", r"~PASTEBIN\.COM$"),
)
INNOCENT = (
    *("evil.example", "*.nottrycloudflare.com", "*.cloudflare.com", "ngrok.app.example"),
    *("amazonaws.com", "203.0.113.0/24", r"~(^|\.)packages\.example$", r"~\.notngrok\.io$"),
    r"~^((a*)*)*b$",
)


@table(
    {
        **{host: row(host, found=True) for host in CHANNELS},
        **{host: row(host, found=False) for host in INNOCENT},
        "excluded": row("*.amazonaws.com", found=False, excluded=S3),
        "excluded, bar its buckets": row("*.amazonaws.com", found=True, excluded=S3[:1]),
        "excluded by a pattern": row("*.loca.lt", found=False, excluded=[r"~\.loca\.lt$"]),
        "partly excluded": row("*.loca.lt", found=True, excluded=[r"~^a.*\.loca\.lt$"]),
        "one host of a site": row("*.slack.com", found=False, excluded=["hooks.slack.com"]),
        "accepted": row("*.amazonaws.com", found=False, accepted=S3[:1]),
        "another is accepted": row("*.app", found=True, accepted=["ngrok.app"]),
        "a line that was not understood": (
            row("*", found=False, unread="f, line 1")[0],
            f"{GAP} *",
        ),
        "a pattern that is not understood": (row(r"~\d", found=False)[0], rf"{GAP} ~\d"),
        "unreadable": ({"facts.allowlist": FAILED}, GAP),
        "named and missing": ({"facts.allowlist": None, "policy.network.policy": "f"}, GAP),
        "not known": (
            {"facts.allowlist": None},
            *("skipped: allowlist_entries", "note: network untried"),
        ),
    }
)
def test_entries(reference, edits, expected):
    assert effect(reference, edits) == expected


@pytest.mark.parametrize("revision", [1, 2, 3])
def test_a_tunnel_service_is_known_in_evidence_of_any_revision(reference, revision):
    evidence = edited(reference, {"plan.revision": revision, "plan.allowed.0.host": "a.loca.lt"})
    assert "c2_channel" in {one.rule for one in judged(evidence).findings}


def test_patterns_are_read_as_by_another_engine():
    pieces = [*"ab.^$|()*+?e", r"\.", "example", "[a-d]", "[^.]", "{2}", "{0,3}", "(a|bcd)", ".*"]
    chance = random.Random(1)
    for _ in range(1000):
        check_pattern("".join(chance.choices(pieces, k=chance.randint(1, 6))).encode())
