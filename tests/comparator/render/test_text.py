import re
import subprocess
import sys

from sandproof.render import json, text
from sandproof_schema.documents.assessment import Assessment, Gap, Note
from sandproof_schema.documents.provenance import Provenance
from tests.comparator.render import samples


def test_the_headline_and_the_rows_count_waived_items():
    result = samples.assessment(waivers=samples.assessment().waivers[:2], notes=[])
    lines = text.assessment(result, Provenance()).splitlines()
    assert lines[0] == "agent: VIOLATING (1 finding, 2 gaps, 2 waived)"
    assert lines[2].endswith("2 gaps, 1 waived")
    assert lines[4].endswith("1 finding, 1 waived")


def test_verbose_lists_what_the_page_or_the_judge_cut():
    names = [f"/data/{n}" for n in range(10, 40)]
    findings = [samples.finding(name, seen=f"kind {n % 5}") for n, name in enumerate(names[:20])]
    cut = {"invariant": "filesystem", "left_out": tuple(names[20:25])}
    gap = Gap(check="walk", subject="", reason="in (/a and 5 more)", step="Mend it.", **cut)
    note = Note(kind="untried", text="/b and 5 more", **cut | {"left_out": tuple(names[25:])})
    result = samples.assessment(findings=findings, gaps=[gap], notes=[note])
    short, whole = (
        " ".join(text.assessment(result, Provenance(), verbose=verbose).split())
        for verbose in (False, True)
    )
    assert not all(name in short for name in names) and "--verbose" in short
    assert whole.count(" more") == whole.count(" (the rest: ") == 2
    assert all(name in whole for name in names)


def test_colour_changes_nothing_else():
    for show, arguments in (
        (text.assessment, (samples.assessment(), Provenance())),
        (text.difference, (samples.difference(),)),
        (text.overview, (samples.overview(),)),
    ):
        painted = show(*arguments, colour=True)
        assert "\x1b" in painted
        assert re.sub("\x1b\\[[0-9;]+m", "", painted) == show(*arguments)


def test_json_is_the_assessment_alone():
    page = json.assessment(samples.assessment(), samples.provenance())
    assert page == json.assessment(samples.assessment(), Provenance())
    assert Assessment.model_validate_json(page) == samples.assessment()


def test_text_needs_no_template_engine():
    command = [sys.executable, "-X", "importtime", "-m", text.__name__]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "sandproof.judge.registry" in imported
    assert "jinja2" not in imported
