"""What is waived or declared is never shown as measured."""

import json

import pytest

import sandproof
from sandproof.render import FORMATS
from tests.comparator.conftest import FROZEN

LOGS = ("attribution", "detection")


@pytest.fixture
def waived(edited):
    def waive(fields):
        fields["facts"].update(requests=None, alerts=None)
        fields["policy"]["waivers"] = [
            {"gap": gap, "reason": "later", "expires": "9999-01-01"}
            for gap in ("request_log", "alerts")
        ]

    return sandproof.check(edited(FROZEN.with_name("v2") / "clean.json", waive))


def test_an_invariant_whose_gap_is_waived(waived):
    measured = sandproof.check(FROZEN.with_name("v2") / "clean.json")
    for result, row in ((waived, ("waived", "declared")), (measured, ("clean", "corroborated"))):
        rows = json.loads(result.render("json"))["invariants"]
        assert {(one["status"], one["basis"]) for one in rows if one["invariant"] in LOGS} == {row}
        assert ("is looked up in the request log" in result.render("html")) == (result is measured)
    assert (waived.verdict, waived.exit_code) == ("clean", 0)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_says_so(waived, name):
    page = waived.render(name)
    rows = [line for line in page.splitlines() if any(one in line.lower() for one in LOGS)]
    assert "waived" in page
    assert [row for row in rows if "corroborated" in row.lower()] == []


def test_the_headline_and_the_banner_count_what_is_declared(edited):
    def declare(fields):
        fields["policy"]["sandbox"]["granted"] = ["/data"]
        fields["policy"]["bounds"]["outside"]["pids"] = 8
        for plan in (fields["facts"]["plan"], fields["facts"]["report"]["plan"]):
            plan["granted"] = ["/data"]

    before, after = sandproof.check("clean.json"), sandproof.check(edited("clean.json", declare))
    assert before.render().startswith("reference: CLEAN (3 taken on trust)\n")
    assert after.render().startswith("reference: CLEAN (5 taken on trust)\n")
    page = after.render("html")
    assert "5 taken on trust" in page and "Every expected check was measured" not in page
