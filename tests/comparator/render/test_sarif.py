import json
import re
from pathlib import Path

import jsonschema
import pytest

from sandproof.judge.registry import RULES
from sandproof.render import sarif
from sandproof_schema.documents.provenance import Provenance
from sandproof_schema.support.redaction import redact
from tests.comparator.render import samples

SCHEMA = json.loads((Path(__file__).parents[2] / "data/sarif-schema-2.1.0.json").read_text())
VALIDATOR = jsonschema.validators.validator_for(SCHEMA)(SCHEMA)
ESCAPE = re.compile(r"\\([\\\[\]])|\{(\{)|\}(\})")


def runs(*assessments):
    log = json.loads(sarif.combined([(one, Provenance()) for one in assessments]))
    VALIDATOR.validate(log)
    return log["runs"]


def fingerprints(run):
    return [result["partialFingerprints"]["primaryLocationLineHash"] for result in run["results"]]


def test_each_item_is_a_located_result_of_a_listed_rule():
    [run] = runs(samples.assessment())
    assert [(result["ruleId"], result["level"]) for result in run["results"]] == [
        ("host_mount", "error"),
        *[("gap", "error")] * 2,
        *[("waived", "note")] * 2,
        ("waiver_expired", "warning"),
        ("waiver_unused", "note"),
    ]
    listed = {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    for result in run["results"]:
        assert result["ruleId"] in listed
        place = result["locations"][0]["physicalLocation"]
        assert place["artifactLocation"]["uri"] == "sandproof.toml"
        assert set(place["region"]) == {"startLine", "startColumn", "endLine", "endColumn"}


def test_the_rules_are_within_githubs_limits():
    [run] = runs(samples.assessment())
    rules = {rule["id"]: rule for rule in run["tool"]["driver"]["rules"]}
    for rule in rules.values():
        for key in ("shortDescription", "fullDescription", "help"):
            assert 0 < len(rule[key]["text"]) <= 1024
    bands = {"low": (0.1, 3.9), "medium": (4, 6.9), "high": (7, 8.9), "critical": (9.1, 10)}
    for entry in RULES.values():
        least, most = bands[entry.severity]
        assert least <= float(rules[entry.id]["properties"]["security-severity"]) <= most


def test_a_fingerprint_follows_the_subject_and_not_the_wording():
    kept, reworded = samples.finding("/a"), samples.finding("/a", seen="other words")
    [before] = runs(samples.assessment(findings=[kept]))
    [after] = runs(samples.assessment(findings=[samples.finding("/b"), reworded]))
    assert fingerprints(after)[1:] == fingerprints(before)
    assert len(set(fingerprints(after))) == len(after["results"])


def test_each_run_has_a_category_of_its_own():
    several = runs(*map(samples.assessment, ("a/b", "c", "c")))
    categories = [run["automationDetails"]["id"] for run in several]
    assert categories == ["sandproof/a%2Fb/", "sandproof/c/", "sandproof/c%20%282%29/"]


@pytest.mark.parametrize("name", samples.HOSTILE, ids=ascii)
def test_a_hostile_name_makes_no_link_or_placeholder(name):
    [run] = runs(samples.assessment(name))
    for result in run["results"]:
        message = result["message"]["text"]
        assert not set("[]{}") & set(ESCAPE.sub("", message))
        assert redact(name) in ESCAPE.sub(r"\1\2\3", message)
