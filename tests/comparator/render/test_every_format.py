"""What no format may leave out."""

import pytest

from sandproof.render import DIFF_FORMATS, FORMATS, renderer
from tests.comparator.render import samples

FOR_PEOPLE = [name for name in DIFF_FORMATS if name != "json"]


@pytest.mark.parametrize("name", FORMATS)
def test_waivers_and_gaps_stay_visible(name):
    page = samples.page(renderer(name), whole=True)
    for text in ("/cache/pip", "192.0.2.7", "accepted for now", "2031-06-30", "egress"):
        assert text in page
    for text in ("expired", "2029-06-30", "unused", "/never"):
        assert text in page


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "json"])
def test_the_tally_and_the_notices_are_shown(name):
    page = samples.page(renderer(name))
    assert "1 finding, 2 gaps, 2 waived" in page
    assert "the stored verdict differs" in page


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("text", samples.HOSTILE[-2:], ids=["controls", "not UTF-8"])
def test_every_character_is_printable(name, text):
    page = samples.page(renderer(name), text)
    assert page.endswith("\n")
    assert page.replace("\n", "").isprintable()


@pytest.mark.parametrize("name", FOR_PEOPLE)
def test_a_diff_puts_each_subject_under_its_own_title(name):
    page = renderer(name).difference(samples.difference())
    in_order = [
        *("the stored verdict differs",) * (name != "text"),
        *("New", "/appeared", "Lost coverage", "/dark", "check egress"),
        *("Moved boundaries", "looser", "absent", "Fixed", "/repaired"),
        *("Excused", "/permitted", "Unchanged", "/remained"),
    ]
    places = [page.rindex(text) for text in in_order]
    assert places == sorted(places)
    assert "1 waived" in page
    assert "before: the stored verdict differs" in page


@pytest.mark.parametrize("name", FOR_PEOPLE)
def test_lost_coverage_is_not_called_fixed(name):
    page = renderer(name).difference(samples.difference(outcome="coverage_lost", fixed=[]))
    assert "coverage lost" in page.lower()
    assert "Fixed" not in page


@pytest.mark.parametrize("name", FOR_PEOPLE)
def test_an_overview_shows_history_bad_files_and_waived_items(name):
    page = renderer(name).overview(samples.overview())
    latest, history = page.split("Latest")[1].split("History")
    assert "latest: 1 clean, 1 bad file, 2 waived items; earlier: 1 violating" in page
    assert "the stored verdict differs" in page
    assert ("violating" in latest, "violating" in history) == (False, True)
    for table in (latest, history):
        assert "torn.json" in table
        assert "not JSON" in table
