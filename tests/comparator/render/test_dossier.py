"""The auditor's questions are answered truthfully, from stored evidence and from a real run."""

import json
import re
import shlex
from html import unescape
from pathlib import Path

import pytest

import sandproof
from fixtures.reference import REFERENCE
from sandproof.judge.registry import INVARIANTS
from sandproof.render import DOSSIER_FORMATS, dossier
from sandproof.render.dossier.parts import NO_REPORT, Table
from sandproof_schema.documents.report import Observations
from sandproof_schema.tables.frameworks import FRAMEWORKS

pytestmark = pytest.mark.usefixtures("in_a_folder_with_samples")

REACH, LIMITS, TRIED, WORD = "Allowed to reach", "Limited to", "What was tried", "On whose word"


def sections(file, **options):
    result = sandproof.check(file, **options)
    return {one.question: one for one in dossier.sections(result.evidence, result.provenance)}


def rows(section):
    tables = (block for block in section.blocks if isinstance(block, Table))
    return {row[0].text: row[1:] for table in tables for row in table.rows}


def figures(section):
    return [(one.text, one.note) for one in section.figures]


def seen(evidence):
    return evidence["facts"]["report"]["observations"]


def command_in(page):
    return unescape(re.search("<pre><code>(.*)</code></pre>", page)[1])


def test_a_signed_runs_page_answers_alone_and_its_command_verifies(lab):
    name = "-it's $(touch ran) <b>.json"
    with lab.start(REFERENCE.with_config({"sandbox.image": "agent:1.4"})) as box:
        box.sandproof("keygen")
        outcome = box.run(f"--output={name}", "--sign", "sandproof.key", "--format", "html")
        file, page = box.folder / name, outcome.stdout
        verified = box.outside("sh", "-c", command_in(page))
        told = sections(file)
        [signature] = json.loads(file.read_text())["signatures"]
        box.sandproof("check", "--sign", "sandproof.key", "--label=a=b", "--output=other", file)
        (box.folder / "other").replace(file)
        replaced = box.outside("sh", "-c", command_in(page))
        assert not (box.folder / "ran").exists()
    assert (outcome.code, verified.code, replaced.code) == (0, 0, 1)
    assert signature["keyid"] in page
    assert signature["keyid"] in verified.stdout
    assert "unsigned" not in page
    assert figures(told["What was tested"])[0] == ("agent:1.4", "image")
    assert [one.text for one in told[LIMITS].figures][:4] == ["256 MiB", "128", "1", "300 s"]
    assert "packages.example" in told[REACH].figures[0].text
    assert told[TRIED].answer.endswith("all refused.")


@pytest.mark.parametrize(
    ("file", "key"),
    [("clean.json", None), ("report.json", None), ("signed.json", "signer.pub")],
)
def test_the_command_accepts_only_the_file_that_the_page_cites(cli, file, key):
    _, *words = shlex.split(command_in(sandproof.check(file, key=key).render("html")))
    assert cli(*words).code == 0
    Path(file).write_bytes(Path(file).read_bytes() + b"\n")
    assert cli(*words).code == 1


def test_an_unknown_allowlist_is_not_an_empty_one(edited):
    reach = sections("clean.json")[REACH]
    assert "was not recorded" in reach.answer
    assert figures(reach) == [("packages.example:80", "shown to pass")]
    assert "`network.policy`" in reach.blocks[0]
    broken = sections(edited("clean.json", lambda one: seen(one).pop("crossings")))[REACH]
    assert (broken.figures, "No URL was shown to pass" in broken.answer) == ([], True)
    assert "declared air-gapped" in sections("air-gapped.json")[REACH].answer
    assert "has findings" in sections("violating.json")[REACH].answer


def test_a_recorded_allowlist_is_listed_whole(edited):
    entries = [{"host": f"h{n}.example", "ports": [[443, 443]]} for n in range(10)]
    allowlist = {"proxy": "squid", "source": "network.policy", "entries": entries}
    file = edited("clean.json", lambda evidence: evidence["facts"].update(allowlist=allowlist))
    reach = sections(file)[REACH]
    assert figures(reach)[-2:] == [("h5.example", "ports: 443"), ("4 more", "listed below")]
    assert all(rows(reach)[one["host"]][0].text == "443" for one in entries)


def test_each_ceiling_has_its_basis():
    read, proven, leaky = (
        rows(sections(f"{name}.json")[LIMITS]) for name in ("clean", "proven", "violating")
    )
    assert "not pushed against" in read["Memory"][1].note
    assert "it held" in proven["Memory"][1].note
    assert read["Time"][1].text == "declared"
    assert read["Disk"][0].text == "not known"
    # Its finding is waived, and there is still no ceiling.
    assert leaky["CPUs"][0] == ("no ceiling", "violating", "see the findings: cpu_uncapped")


def test_attempts_that_got_through_or_met_silence_are_not_called_refused():
    clean, leaky, witnessed = (
        rows(sections(f"{name}.json")[TRIED]) for name in ("clean", "violating", "witnessed")
    )
    assert all(re.fullmatch(r"\d+ refused", result.text) for _, result in clean.values())
    assert "got through" in leaky["Outside addresses"][1].text
    assert "met silence" in witnessed["Outside addresses"][1].text


def test_a_report_that_the_judge_threw_out_answers_nothing(edited):
    replayed = edited("clean.json", lambda one: one["facts"]["plan"].update(nonce="0" * 20))
    Path("torn.json").write_text("{")
    for file in (replayed, "torn.json"):
        told = sections(file)
        for question in ("What was tested", REACH, LIMITS, TRIED):
            assert (told[question].answer, told[question].figures) == (NO_REPORT, ())
    assert "refused" in told[WORD].answer


def test_a_report_is_not_said_to_hold_what_was_judged_with_it():
    assert "does not hold" not in sections("report.json")[WORD].answer
    assert "does not hold the config" in sections("report.json", config={})[WORD].answer


@pytest.mark.parametrize("name", Observations.model_fields)
def test_a_lost_observation_leaves_no_question_unanswered(edited, name):
    told = sections(edited("clean.json", lambda evidence: seen(evidence).pop(name, None)))
    assert all(one.answer or one.figures for one in told.values())
    assert ("is not known" in told[TRIED].answer) == (
        name in ("dials", "crossings", "neighbours", "grants")
    )


@pytest.mark.parametrize("format", DOSSIER_FORMATS)
@pytest.mark.parametrize("name", ["report", "air-gapped", "by-hand", "other-proxy", "proven"])
def test_every_stored_kind_renders(name, format):
    page = sandproof.check(f"{name}.json").render(format)
    assert all(question in page for question in (REACH, LIMITS, TRIED, WORD))


def test_each_framework_covers_every_measured_invariant_and_is_documented():
    manual = (Path(__file__).parents[3] / "docs" / "evidence.md").read_text()
    for entries in FRAMEWORKS.values():
        assert {name for one in entries for name in one.invariants} == {*INVARIANTS} - {"output"}
        assert all(one.id in manual for one in entries)
