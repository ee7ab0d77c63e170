import re
import subprocess
import sys

from sandproof.render import json, text
from sandproof_schema.assessment import Assessment
from sandproof_schema.provenance import Provenance
from tests.render import samples


def test_the_headline_and_the_rows_count_waived_items():
    lines = text.assessment(samples.assessment(), Provenance()).splitlines()
    assert lines[0] == "agent: VIOLATING (1 finding, 2 gaps, 2 waived)"
    assert lines[2].endswith("2 gaps, 1 waived")
    assert lines[4].endswith("1 finding, 1 waived")


def test_a_thousand_findings_fit_a_screen():
    many = [samples.finding(f"/data/{n}", seen=f"mount {n}") for n in range(1000)]
    page = text.assessment(samples.assessment(findings=many), Provenance())
    assert len(page.splitlines()) < 45
    assert "and 997 more" in page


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
    assert "sandproof.catalogue" in imported
    assert "jinja2" not in imported
