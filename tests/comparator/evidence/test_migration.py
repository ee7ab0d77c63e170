"""What becomes of the fields that an older format stored otherwise."""

import copy
import json

import pytest

import sandproof
from sandproof.evidence import parsing
from sandproof.evidence.migration import migrated
from sandproof_schema.documents.evidence import Evidence
from tests.comparator.conftest import FROZEN


def stored(name):
    return json.loads((FROZEN.parent / f"{name}.json").read_text())


@pytest.mark.parametrize(
    ("name", "egress", "revision"),
    [
        ("v1/clean", "proxy", 1),
        ("v1/air-gapped", "none", 1),
        ("v2/clean", "proxy", 2),
        ("v2/air-gapped", "none", 2),
        ("v2/filtered", "filter", 2),
    ],
)
def test_the_egress_is_named_and_the_revision_stays(name, egress, revision):
    fields = stored(name)
    evidence = parsing.validate(fields, Evidence)
    for plan in (evidence.facts.plan, evidence.facts.report.plan):
        assert (plan.egress, plan.revision, plan.version) == (egress, revision, 3)
        assert bool(plan.broker) == (egress == "proxy")
    assert evidence.policy.network.egress == egress
    assert fields == stored(name)


def test_the_digest_of_a_stored_config_stays():
    subject = sandproof.check(FROZEN.parent / "v2/filtered.json").provenance.subject
    assert (
        subject.config_digest == "be9b7caa6ecd1512c00e138afa5ea6f146a42afcd12e3f4d03c7d5684bb44f36"
    )


def test_a_repeated_label_does_not_make_the_file_grow():
    report = stored("v1/report")
    answers = report["observations"]["crossings"]["answers"]
    answers[:] = answers[:1] * 100
    kept = migrated(report)["observations"]["crossings"]["answers"]
    assert sum("attempt" in answer for answer in kept) == 1


def places(value):
    """Each object with each of its keys, and each list with its first index."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value))[:1]:
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize("name", ["v1/air-gapped", "v2/air-gapped"])
@pytest.mark.slow
def test_no_value_of_the_wrong_kind_crashes_a_step(name):
    fields = stored(name)
    for holder, key in places(fields):
        right = holder[key]
        for holder[key] in copy.deepcopy([None, 1, "a", [[]], {"a": {}}]):
            migrated(fields)
        holder[key] = right


@pytest.mark.parametrize("name", ["text", "json", "markdown", "html", "sarif", "junit"])
def test_a_recorded_verdict_that_differs_is_shown(cli, edited, name):
    claimed = edited("violating.json", lambda fields: fields["assessment"].update(verdict="clean"))
    sign = '"recorded_verdict": "clean"' if name == "json" else "differs: it is clean"
    assert sign in cli("check", claimed, f"--format={name}").stdout
    assert sign not in cli("check", "violating.json", f"--format={name}").stdout
