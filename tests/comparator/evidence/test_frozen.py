"""What a release stored opens whole in every later one. Never edit a sample: add a version."""

import json
from pathlib import Path

import pytest

import sandproof
from sandproof.collect.logs.formats import LogReader
from sandproof.collect.logs.records import Line
from sandproof.evidence import parsing
from sandproof_schema.documents.assessment import Assessment
from sandproof_schema.documents.difference import Difference
from sandproof_schema.documents.drift import Drift
from sandproof_schema.documents.evidence import Evidence
from sandproof_schema.documents.overview import Overview
from sandproof_schema.documents.plan import Plan, now
from sandproof_schema.documents.report import Report
from tests.comparator.conftest import FROZEN

pytestmark = pytest.mark.usefixtures("in_a_folder_with_samples")

VERDICTS = {
    **dict.fromkeys(("clean", "proven", "air-gapped", "by-hand", "witnessed"), "clean"),
    **dict.fromkeys(("violating", "other-proxy"), "violating"),
    "broken": "broken",
}
SAMPLES = {
    "plan.json": Plan,
    "report.json": Report,
    **{f"{name}.json": Evidence for name in VERDICTS},
    "assessment.json": Assessment,
    "diff.json": Difference,
    "overview.json": Overview,
}
V2 = FROZEN.with_name("v2")
VERDICTS_2 = {
    **dict.fromkeys(("clean", "air-gapped", "filtered"), "clean"),
    **dict.fromkeys(("violating", "squid-policy"), "violating"),
    "broken": "broken",
}
SAMPLES_2 = {
    **{name: model for name, model in SAMPLES.items() if model is not Evidence},
    **{f"{name}.json": Evidence for name in VERDICTS_2},
    "drift.json": Drift,
}
V3 = FROZEN.with_name("v3")
VERDICTS_3 = {
    **dict.fromkeys(("clean", "air-gapped", "filtered", "watched", "forwarding"), "clean"),
    **dict.fromkeys(("violating", "agent"), "violating"),
    "broken": "broken",
}
SAMPLES_3 = {
    **{name: model for name, model in SAMPLES_2.items() if model is not Evidence},
    **{f"{name}.json": Evidence for name in VERDICTS_3},
}


# The ends of the places that the migration rewrites. Its own tests say what becomes of each.
MIGRATED = (
    *(".version", "plan.filtered", "plan.broker", "network.broker"),
    # The walk and the scans.
    *(".stop", ".streamed", ".skipped", "programs.unfinished"),
    # The runtime.
    *("context.runtime", "visible.prefilled", "nodes.errno"),
    # Which processes were watched.
    *("processes.foreign", "processes.infrastructure"),
)


def lost(stored, kept, place):
    """The place of each stored value that the opened document lacks."""
    if isinstance(stored, dict) and isinstance(kept, dict):
        for key, value in stored.items():
            yield from lost(value, kept.get(key, ...), f"{place}.{key}")
    elif isinstance(stored, list) and isinstance(kept, list) and len(stored) == len(kept):
        for pair in zip(stored, kept, strict=True):
            yield from lost(*pair, place)
    elif stored != kept:
        yield place


@pytest.mark.parametrize(
    ("path", "model"),
    [
        pytest.param(folder / name, model, id=f"{folder.name}/{name}")
        for folder, samples in ((FROZEN, SAMPLES), (V2, SAMPLES_2), (V3, SAMPLES_3))
        for name, model in samples.items()
    ],
)
def test_a_sample_opens_with_nothing_lost(path, model):
    kept = parsing.parse(path.read_bytes(), model).model_dump(mode="json", exclude_unset=True)
    places = set(lost(json.loads(path.read_bytes()), kept, path.stem))
    assert not {place for place in places if not place.endswith(MIGRATED)}


@pytest.mark.parametrize(
    ("folder", "name", "verdict"),
    [
        (folder, *one)
        for folder, verdicts in ((FROZEN, VERDICTS), (V2, VERDICTS_2), (V3, VERDICTS_3))
        for one in verdicts.items()
    ],
)
def test_stored_evidence_keeps_its_verdict_and_findings(folder, name, verdict):
    stored = json.loads((folder / f"{name}.json").read_text())["assessment"]
    result = sandproof.check(folder / f"{name}.json")
    assert result.verdict == stored["verdict"] == verdict
    assert [(one.rule, one.subject) for one in result.findings] == [
        (one["rule"], one["subject"]) for one in stored["findings"]
    ]


@pytest.mark.parametrize("name", VERDICTS)
def test_migrated_evidence_is_saved_and_judged_alike(name):
    result = sandproof.check(f"{name}.json")
    result.save("again.json")
    again = sandproof.check("again.json")
    assert (again.evidence.version, again.assessment) == (3, result.assessment)
    assert sandproof.diff(f"{name}.json", "again.json")


def test_a_released_config_still_loads(cli):
    assert cli("check", "clean.json", "--config", "sandproof.toml").stdout.startswith("every-key")


def test_a_stored_signature_still_verifies():
    assert sandproof.check("signed.json", key="signer.pub").provenance.signature == "verified"


@pytest.mark.parametrize(
    "name", ["requests.jsonl", "alerts.jsonl", "grants.jsonl", "grant-alerts.jsonl"]
)
def test_stored_logs_are_read_and_verified(cli, name):
    lines = Path(name).read_bytes().splitlines()
    records = [Line(LogReader().read(line)[0], now()).record() for line in lines]
    assert all(record.time and record.principal for record in records)
    assert sum(bool(record.host) for record in records) > 1
    assert f"records 1 to {len(lines)} form one unbroken chain" in cli("verify", name).stdout


def test_a_signature_and_keyed_logs_of_format_2_still_verify(cli):
    signed = sandproof.check(V2 / "signed.json", key=V2 / "signer.pub")
    assert signed.provenance.signature == "verified"
    for name in ("requests.jsonl", "alerts.jsonl"):
        assert cli("verify", V2 / name, "--chain-key", V2 / "chain.key").code == 0


def test_a_signature_and_the_logs_of_forwarded_calls_of_format_3_still_verify(cli):
    signed = sandproof.check(V3 / "signed.json", key=V3 / "signer.pub")
    assert signed.provenance.signature == "verified"
    for name in ("grants.jsonl", "grant-alerts.jsonl"):
        assert "form one unbroken chain" in cli("verify", V3 / name).stdout
