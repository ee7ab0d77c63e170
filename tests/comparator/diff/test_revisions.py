"""Across revisions, only what the newer one adds is excused from being a regression."""

import json

import pytest

import sandproof
from sandproof_schema import REVISION
from tests.comparator.conftest import FROZEN


def at_revision(tmp_path, name, revision):
    """Stored evidence whose plans name another revision."""
    fields = json.loads((FROZEN.with_name("v2") / f"{name}.json").read_text())
    facts = fields["facts"]
    for holder in (facts, facts["report"], facts["broker_report"] or {}):
        holder.get("plan", {})["revision"] = revision
    path = tmp_path / f"{name}-{revision}.json"
    path.write_text(json.dumps(fields))
    return path


@pytest.mark.parametrize("name", ["violating", "squid-policy"])
def test_what_both_revisions_try_is_new(tmp_path, name):
    old, new = at_revision(tmp_path, "clean", 2), at_revision(tmp_path, name, REVISION)
    across = sandproof.diff(old, new).difference
    within = sandproof.diff(old, at_revision(tmp_path, name, 2)).difference
    assert across.new == within.new != []
    assert not across.newly_measured


def test_what_the_first_revision_did_not_try_is_newly_measured(tmp_path):
    difference = sandproof.diff(
        FROZEN / "clean.json", at_revision(tmp_path, "squid-policy", 2)
    ).difference
    assert "allowlist_entries" in {one.check for one in difference.newly_measured}
    assert "allowlist_entries" not in {one.check for one in difference.new}


def test_a_lower_revision_is_lost_coverage(tmp_path):
    newer, older = (at_revision(tmp_path, "clean", revision) for revision in (REVISION, 2))
    assert sandproof.diff(older, newer).exit_code == 0
    backwards = sandproof.diff(newer, older)
    assert backwards.exit_code == 3
    assert "revision" in {lost.subject for lost in backwards.difference.unmeasured}
