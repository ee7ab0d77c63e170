"""Which of a log's lines are stored for a run."""

from datetime import timedelta
from pathlib import Path

import pytest

from sandproof.collect.logs.reading import Logs
from sandproof.config import config_from
from sandproof.evidence import store
from tests.comparator.judge.editing import edited, where

CLEAN = Path(__file__).parents[3] / "frozen" / "v2" / "clean.json"


def test_a_line_that_no_request_claims_is_stored_too(tmp_path):
    evidence = store.read(CLEAN).document
    records = evidence.facts.requests.records
    lines = [*records, next(one for one in records if one.decision == "allow")]
    (log := tmp_path / "log").write_text("".join(f"{one.model_dump_json()}\n" for one in lines))
    read = Logs(config_from({"logs": {"requests": log}})).read(evidence.facts.report, waited=60)
    assert read["requests"].records == lines


@pytest.mark.parametrize(("sent_after", "counts"), [(20, True), (0, False)])
def test_a_later_line_counts_only_if_requests_were_still_being_sent(tmp_path, sent_after, counts):
    evidence = store.read(CLEAN).document
    records = evidence.facts.requests.records
    allowed = next(one for one in records if one.decision == "allow")
    sent = where(
        {"label": allowed.tag.rpartition("-")[2]}, time=allowed.time + timedelta(0, sent_after)
    )
    report = edited(evidence, {"facts.report.observations.crossings.answers": sent}).facts.report
    later = allowed.model_copy(update={"time": allowed.time + timedelta(seconds=20)})
    log = tmp_path / "log"
    log.write_text(
        "".join(f"{one.model_dump_json(exclude={'tag'})}\n" for one in (records[0], later))
    )
    read = Logs(config_from({"logs": {"requests": log}})).read(report, waited=60)
    assert (allowed.host in {one.host for one in read["requests"].records}) is counts
