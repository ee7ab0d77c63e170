import re

import pytest
from markdown_it import MarkdownIt

from sandproof.judge.registry import RULES
from sandproof.render import markdown
from sandproof_schema.documents.overview import Overview
from sandproof_schema.support.redaction import redact
from tests.comparator.render import samples

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
COMMENT_LIMIT = 65_536


def spans(page):
    return [span for block in PARSER.parse(page) for span in block.children or ()]


def structure(page):
    tokens = PARSER.parse(page) + spans(page)
    return [token.type for token in tokens if token.type not in ("text", "code_inline")]


@pytest.mark.parametrize("name", samples.HOSTILE, ids=ascii)
def test_a_hostile_name_is_text(name):
    for page, usual in zip(samples.pages(markdown, name), samples.pages(markdown), strict=True):
        assert structure(page) == structure(usual)
        assert redact(name) in [span.content for span in spans(page) if span.type == "code_inline"]
        # GitHub makes links of these anywhere but in code.
        prose = " ".join(span.content for span in spans(page) if span.type == "text")
        assert not re.search(r"[@#$]|evil|:tada:", prose)


def test_a_short_page_is_not_cut():
    assert not any("cut to fit" in page for page in samples.pages(markdown))


def test_long_lists_are_cut_and_the_others_are_kept():
    many = [samples.finding(f"/data/{n}") for n in range(5000)]
    page = samples.page(markdown, findings=many)
    assert len(page) <= COMMENT_LIMIT
    assert f"{5000 - page.count('`/data/')} more cut to fit" in page
    assert "/cache/pip" in page


def test_the_longest_results_fit_a_comment():
    long = "🙂 a ` " * 200
    findings = [samples.finding(long, rule, long) for rule in RULES]
    waivers = [samples.waiver("applied", long, long, findings[:5])] * 50
    for page in (
        samples.page(markdown, long, findings=findings, waivers=waivers),
        markdown.difference(samples.difference(long, new=[samples.compared(long)] * 100)),
        markdown.overview(Overview(verdict="clean", rows=[samples.row(long, long)] * 100)),
    ):
        assert len(page.encode()) <= COMMENT_LIMIT
        assert "more cut to fit" in page
