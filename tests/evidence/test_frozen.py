"""What a release stored opens whole in every later one. Never edit a sample: add a version."""

import json
from pathlib import Path

import pytest

import sandproof
from sandproof import documents
from sandproof.logs.formats import LogReader
from sandproof.logs.records import record_from
from sandproof_schema.assessment import Assessment
from sandproof_schema.difference import Difference
from sandproof_schema.evidence import Evidence
from sandproof_schema.overview import Overview
from sandproof_schema.plan import Plan, now
from sandproof_schema.report import Report

SAMPLES = {
    "plan.json": Plan,
    "report.json": Report,
    "clean.json": Evidence,
    "violating.json": Evidence,
    "proven.json": Evidence,
    "assessment.json": Assessment,
    "diff.json": Difference,
    "overview.json": Overview,
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_opens_with_nothing_lost(name):
    document = documents.parse(Path(name).read_bytes(), SAMPLES[name])
    kept = document.model_dump(mode="json", exclude_unset=True)
    assert kept == json.loads(Path(name).read_text())


@pytest.mark.parametrize(
    ("name", "verdict"), [("clean", "clean"), ("violating", "violating"), ("proven", "clean")]
)
def test_stored_evidence_keeps_its_verdict_and_findings(name, verdict):
    stored = json.loads(Path(f"{name}.json").read_text())["assessment"]
    result = sandproof.check(f"{name}.json")
    assert result.verdict == stored["verdict"] == verdict
    assert [(one.rule, one.subject) for one in result.findings] == [
        (one["rule"], one["subject"]) for one in stored["findings"]
    ]


def test_a_stored_signature_still_verifies():
    assert sandproof.check("signed.json", key="signer.pub").provenance.signature == "verified"


@pytest.mark.parametrize(
    "name", ["requests.jsonl", "alerts.jsonl", "grants.jsonl", "grant-alerts.jsonl"]
)
def test_stored_logs_are_read_and_verified(cli, name):
    lines = Path(name).read_bytes().splitlines()
    records = [record_from(LogReader().read(line)[0], now()) for line in lines]
    assert all(record.time and record.principal for record in records)
    assert sum(bool(record.host) for record in records) > 1
    assert f"records 1 to {len(lines)} form one unbroken chain" in cli("verify", name).stdout
