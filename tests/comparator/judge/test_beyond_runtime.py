"""What a runtime has no setting for stays a finding, is told apart, and alone gets a waiver."""

import json
import re
from datetime import timedelta

import pytest
import tomli

from sandproof.judge import proposals
from sandproof.render import html, markdown, text
from sandproof.render import json as as_json
from sandproof.render.wording import BEYOND
from sandproof_schema.documents.provenance import Provenance
from tests.comparator.judge.editing import FAILED, edited, judged
from tests.comparator.judge.test_bounds import limits
from tests.comparator.judge.test_causes import TOKEN


def leaky(clean, runtime, **more):
    edits = {
        **limits(pids=[None]),
        "seen.environment.secrets": [TOKEN],
        "policy.sandbox.wallclock_seconds": None,
        "facts.entered_by": runtime,
    }
    evidence = edited(clean("air-gapped"), edits | more)
    return evidence.model_copy(update={"assessment": judged(evidence)})


@pytest.mark.parametrize(
    ("runtime", "beyond"),
    [("bubblewrap", {"pids_uncapped", "wallclock_uncapped"}), ("docker", set())],
)
def test_only_what_no_setting_fixes_gets_a_waiver(clean, runtime, beyond):
    evidence = leaky(clean, runtime)
    findings = json.loads(as_json.assessment(evidence.assessment, None))["findings"]
    assert {one["rule"] for one in findings if one["cause"]["beyond_runtime"]} == beyond
    proposed = [one for some in proposals(evidence).waivers.values() for one in some]
    assert {one.rule for one in proposed} == beyond
    for one in proposed:
        assert one.expires - evidence.facts.plan.created.date() == timedelta(days=90)
    left = judged(edited(evidence, {"policy.waivers": proposed})).findings
    assert {one.rule for one in left} == {one["rule"] for one in findings} - beyond
    assert "env_secret" in {one.rule for one in left}


@pytest.mark.parametrize(("runtime", "waived"), [("bubblewrap", True), ("docker", False)])
def test_a_ceiling_that_it_cannot_set_or_show_is_a_gap_to_waive(clean, runtime, waived):
    evidence = leaky(clean, runtime, **{"seen.cgroup.ceilings.memory": FAILED})
    gaps = {one.gap for some in proposals(evidence).waivers.values() for one in some}
    assert ("memory" in gaps) == waived


@pytest.mark.parametrize("count", [3, 60])
@pytest.mark.parametrize("runtime", ["sandbox-runtime", "claude", "gemini", "codex"])
def test_settings_can_be_pasted_however_they_wrap_and_however_many(clean, runtime, count):
    names = {f"TOKEN_OF_SERVICE_NUMBER_{number}" for number in range(count)}
    secrets = {"seen.environment.secrets": [{**TOKEN, "place": one} for one in sorted(names)]}
    page = text.assessment(leaky(clean, runtime, **secrets).assessment, Provenance(), verbose=True)
    spans = re.findall(r"Fix: (?:Merge|In .* set)\s+`([^`]*)`", page)
    pasted = str([*map(tomli.loads if runtime == "codex" else json.loads, spans)])
    assert set(re.findall(r"TOKEN_\w+", pasted)) == names


def test_each_format_keeps_the_two_kinds_apart(clean):
    evidence = leaky(clean, "bubblewrap")
    judged, origin = evidence.assessment, Provenance()
    for page in (
        text.assessment(judged, origin),
        text.assessment(judged, origin, verbose=True),
        markdown.assessment(judged, origin, evidence),
        html.assessment(judged, origin, evidence),
    ):
        settings, outside = page.split(BEYOND)
        assert "Secrets are in the environment" in settings and "TasksMax" not in settings
        assert "From outside" in outside and "TasksMax=512" in outside
